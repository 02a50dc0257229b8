"""Reads the command's input files, and saves its results."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from ..core import limits
from ..core.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

    from ..core.pictures import Picture

_LONGEST_TEXT = max(limits.POEM_CHARACTERS, limits.PROFILE_CHARACTERS)
_ENCODINGS, _WIDEST_CHARACTER = ["utf_16", "cp1252"], 4
# Pillow has a reader for these, but they are no pictures.
_NOT_PICTURES = {".pdf", ".h5", ".hdf", ".mpg", ".mpeg", ".ps", ".eps"}
# No embedder or sheet needs more, and a folder of camera files would otherwise fill the memory.
_LONGEST_SIDE = 1536


def read_text(path: Path, longest: int = _LONGEST_TEXT) -> str:
    too_long = InputError(f"The file has over {longest:,} characters. Split it.")
    try:
        if path.stat().st_size > _WIDEST_CHARACTER * longest:
            raise too_long
        text = _decoded(path.read_bytes())
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror}. Check the path.") from None
    if text is None:
        raise InputError("The file is not UTF-8, UTF-16 or Western text. Save it again as UTF-8.")
    if len(text) > longest:
        raise too_long
    return text


def _decoded(data: bytes) -> str | None:
    """Valid UTF-8 is never left to a guess, which takes a short text's € or ☾ for a fault."""
    from charset_normalizer import from_bytes

    if b"\0" not in data:
        with suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")
    guess = from_bytes(data, cp_isolation=_ENCODINGS).best()
    return None if guess is None else str(guess)


def read_optional(path: Path | None, check: Callable[[str], object]) -> str:
    """The text of a file named by a flag, which `check` accepts; empty without the flag."""
    try:
        text = read_text(path) if path else ""
        check(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return text


def read_images(paths: Sequence[Path]) -> list[Image]:
    """The given files, and the pictures directly inside the given folders."""
    from ..core.images import on_all_cores

    files = [file for path in paths for file in (_pictures_in(path) if path.is_dir() else [path])]
    limits.check_limit(len(files), limits.IMAGES, "pictures", "Give a sample of them.")
    return on_all_cores(read_image, files)


def check_writable(folder: Path) -> None:
    """Before the work whose results are to go there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Nothing can be saved in {folder}: {error.strerror}. Give another --out."
        ) from None


def new_folder(parent: Path, name: str) -> Path:
    """Earlier results, and inputs of the same name, are never overwritten."""
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    folder = next(parent / name for name in names if not (parent / name).exists())
    folder.mkdir(parents=True)
    return folder


def save_pages(pages: Sequence[Image], folder: Path, texts: Mapping[str, str]) -> list[str]:
    from ..core.images import on_all_cores
    from ..core.pictures import save_png

    paths = _numbered(folder, "page", len(pages))
    on_all_cores(lambda page, path: save_png(page, path, texts), pages, paths)
    return [str(path) for path in paths]


def save_pictures(pictures: Sequence[Picture], folder: Path, kind: str) -> list[str]:
    from ..core.images import on_all_cores

    paths = _numbered(folder, kind, len(pictures))
    on_all_cores(lambda picture, path: picture.save(path), pictures, paths)
    return [str(path) for path in paths]


def _numbered(folder: Path, kind: str, count: int) -> list[Path]:
    return [folder / f"{kind}-{number:02}.png" for number in range(1, count + 1)]


def _pictures_in(folder: Path) -> list[Path]:
    suffixes = _pillow().registered_extensions().keys() - _NOT_PICTURES
    files = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    pictures = [path for path in files if path.suffix.lower() in suffixes]
    if not pictures:
        raise InputError(f"The folder {folder} holds no pictures. Give PNG, JPEG or WebP files.")
    if others := [path.name for path in files if path.suffix.lower() not in suffixes]:
        listed = ", ".join(others[:5]) + (f" and {len(others) - 5} more" if others[5:] else "")
        print(f"prompt-atelier: not read as pictures in {folder}: {listed}", file=sys.stderr)
    return pictures


@cache
def _pillow() -> ModuleType:
    """With a reader for the HEIC files that phones take."""
    from pi_heif import register_heif_opener
    from PIL import Image

    register_heif_opener()
    return Image


def read_image(path: Path, whole: bool = False) -> Image:
    """Upright and in RGB. A large picture is reduced, unless it is wanted `whole`."""
    from PIL import Image, ImageOps

    from ..core.images import flattened

    try:
        with _pillow().open(path) as file:
            bounds = (max(file.size) if whole else _LONGEST_SIDE,) * 2
            file.draft(None, None if whole else bounds)
            image = flattened(ImageOps.exif_transpose(file))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as a picture ({error}). Check the file.") from None
    image.thumbnail(bounds)
    return image
