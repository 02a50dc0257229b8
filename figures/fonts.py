"""Finds a font for each character: the bundled Vollkorn first, then the system's."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from PIL import ImageFont

from ..core.errors import InputError

_BUNDLED = Path(__file__).parent / "typefaces"
_SUFFIXES = {".ttf", ".otf", ".ttc"}
# Colour bitmap fonts have fixed sizes, and last-resort fonts draw boxes.
_UNUSABLE = ("coloremoji", "color emoji", "lastresort", "adobeblank")
_STYLED = ("bold", "italic", "oblique", "light", "thin", "black", "mono", "condensed", "narrow")


@dataclass(frozen=True, eq=False)
class Face:
    path: Path
    characters: frozenset[int]

    def has(self, text: str) -> bool:
        return all(ord(character) in self.characters for character in text)


def bundled_face(italic: bool) -> Face:
    return _read_face(_BUNDLED / f"Vollkorn-{'Italic' if italic else 'Regular'}.ttf")


@lru_cache(maxsize=4096)
def system_face(text: str) -> Face:
    """The plainest installed font that can draw `text`, which is one visible character."""
    for face in _system_faces():
        if face.has(text):
            return face
    raise InputError(
        f"No installed font can draw {text!r} (U+{ord(text[0]):04X}). Install one that covers its "
        "script, such as a Noto font (for emoji, the monochrome Noto Emoji), "
        "or take the character out."
    )


@lru_cache(maxsize=64)
def sized(face: Face, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(face.path, size)


def _system_faces() -> Iterator[Face]:
    home, windows = Path.home(), Path(os.environ.get("WINDIR", "C:/Windows"))
    folders = [
        Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share") / "fonts",
        *(
            home / path
            for path in (".fonts", "Library/Fonts", "AppData/Local/Microsoft/Windows/Fonts")
        ),
        *map(
            Path,
            (
                "/usr/share/fonts",
                "/usr/local/share/fonts",
                "/System/Library/Fonts",
                "/Library/Fonts",
            ),
        ),
        windows / "Fonts",
    ]
    paths = [p for folder in folders for p in folder.rglob("*") if p.suffix.lower() in _SUFFIXES]
    for path in sorted(paths, key=_preference):
        if not any(word in path.name.lower() for word in _UNUSABLE):
            yield _read_face(path)


def _preference(path: Path) -> tuple[bool, bool, str]:
    name = path.stem.lower()
    return any(word in name for word in _STYLED), "serif" not in name, name


@cache
def _read_face(path: Path) -> Face:
    from fontTools.ttLib import TTFont, TTLibError

    try:
        with TTFont(path, fontNumber=0, lazy=True) as font:
            return Face(path, frozenset(font.getBestCmap() or ()))
    except (OSError, KeyError, TTLibError):
        return Face(path, frozenset())  # A damaged font on the system is of no use to us.
