"""Reads the command's input files, and saves its results."""

from __future__ import annotations

import locale
import re
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from ..core import limits
from ..core.errors import InputError
from ..core.image_files import pictures_in, read_image

if TYPE_CHECKING:
    from PIL.Image import Image

    from ..core.pictures import Picture

_LONGEST_TEXT = max(limits.POEM_CHARACTERS, limits.PROFILE_CHARACTERS)
_ENCODINGS, _WIDEST_CHARACTER = ["utf_16", "cp1252"], 4
_SIGN_IN_A_WORD = re.compile("[a-z][³¹¿¾¼£¥±][a-z]")
# What Excel saves a CSV file in, outside the West.
_REGIONAL = [
    f"cp{page}" for page in (874, 932, 949, 950, 1250, 1251, 1253, 1254, 1255, 1256, 1257)
] + ["gb18030"]


def read_text(path: Path, longest: int = _LONGEST_TEXT, any_region: bool = False) -> str:
    too_long = InputError(f"The file has over {longest:,} characters. Split it.")
    try:
        if path.stat().st_size > _WIDEST_CHARACTER * longest:
            raise too_long
        text = _decoded(path.read_bytes(), _ENCODINGS + (_REGIONAL if any_region else []))
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror}. Check the path.") from None
    if text is None:
        raise InputError("The file is not UTF-8, UTF-16 or Western text. Save it again as UTF-8.")
    if len(text) > longest:
        raise too_long
    return text


def _decoded(data: bytes, encodings: list[str]) -> str | None:
    """Valid UTF-8 is never left to a guess, which takes a short text's € or ☾ for a fault."""
    from charset_normalizer import from_bytes

    if 20 * data.count(b"\0") <= len(data):  # Many would be UTF-16, which is often valid UTF-8 too.
        with suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")
    guesses = [
        guess
        for guess in from_bytes(data, cp_isolation=encodings)
        if encodings == _ENCODINGS or not _SIGN_IN_A_WORD.search(str(guess))
    ]
    if not guesses:
        return None
    # A few accents fit several code pages. Then it is this computer's own, or else the Western one.
    best, cleanest = guesses[0], [each for each in guesses if each.chaos <= guesses[0].chaos]
    for usual in ("cp1252", locale.getpreferredencoding(False)):
        best = next((each for each in cleanest if usual in each.could_be_from_charset), best)
    is_doubtful = "cp1252" in best.could_be_from_charset and re.search("[ýþð]", str(best))
    if is_doubtful and encodings != _ENCODINGS:  # It may as well be Turkish, Czech or Baltic.
        return None
    word = re.search(r"\w*[^\W\x00-\x7f]\w*", str(best))
    if word and encodings != _ENCODINGS and "utf" not in best.encoding:
        advice = "If that is misspelt, save the table as CSV UTF-8."
        print(f"prompt-atelier: read {word[0][:30]!r} in the table. {advice}", file=sys.stderr)
    return str(best)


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

    files = [file for path in paths for file in (pictures_in(path) if path.is_dir() else [path])]
    limits.check_limit(len(files), limits.IMAGES, "pictures", "Give a sample of them.")
    return on_all_cores(read_image, files)


def check_writable(folder: Path, flag: str = "--out") -> None:
    """Before the work whose results are to go there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Nothing can be saved in {folder}: {error.strerror}. Give another {flag}."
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
