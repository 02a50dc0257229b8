"""Reads picture files as cameras, phones and paint programs save them."""

from __future__ import annotations

import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from .errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

# No embedder or sheet needs more, and a folder of camera files would otherwise fill the memory.
_LONGEST_SIDE = 1536
# Pillow has a reader for these, but they are no pictures.
_NOT_PICTURES = {".pdf", ".h5", ".hdf", ".mpg", ".mpeg", ".ps", ".eps"}


@cache
def pillow() -> ModuleType:
    """With a reader for the HEIC files that phones take."""
    from pi_heif import register_heif_opener
    from PIL import Image

    register_heif_opener()
    return Image


def read_image(path: Path, whole: bool = False, keep_alpha: bool = False) -> Image:
    """Upright and in RGB. A large picture is reduced, unless it is wanted `whole`."""
    from PIL import Image, ImageOps

    from .images import flattened

    try:
        with pillow().open(path) as file:
            bounds = (max(file.size) if whole else _LONGEST_SIDE,) * 2
            file.draft(None, None if whole else bounds)
            upright = ImageOps.exif_transpose(file)
            is_cut_out = keep_alpha and upright.has_transparency_data
            image = upright.convert("RGBA") if is_cut_out else flattened(upright)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as a picture ({error}). Check the file.") from None
    image.thumbnail(bounds)
    return image


def pictures_in(folder: Path) -> list[Path]:
    suffixes = pillow().registered_extensions().keys() - _NOT_PICTURES
    files = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    pictures = [path for path in files if path.suffix.lower() in suffixes]
    if not pictures:
        raise InputError(f"The folder {folder} holds no pictures. Give PNG, JPEG or WebP files.")
    if others := [path.name for path in files if path.suffix.lower() not in suffixes]:
        listed = ", ".join(others[:5]) + (f" and {len(others) - 5} more" if others[5:] else "")
        print(f"prompt-atelier: not read as pictures in {folder}: {listed}", file=sys.stderr)
    return pictures


def path_inside(folder: Path, name: str) -> Path:
    """A workflow may come from anyone, so the files that it names must be in `folder`."""
    written = Path(name.replace("\\", "/").replace("\0", ""))
    if written.anchor or ".." in written.parts:
        raise InputError(f"{name!r} is not inside {folder}. Put it there, and give its name alone.")
    return folder / written
