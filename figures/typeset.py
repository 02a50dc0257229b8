"""Sets text with Typst, which breaks lines, finds fonts, shapes scripts and orders directions."""

import io
import json
import shutil
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import regex
import typst
from PIL import Image

from ..core.errors import InputError
from ..core.images import on_all_cores
from .settings import BUNDLED_FONT
from .trim import INCH

_HERE = Path(__file__).parent
_UNDRAWN = regex.compile(r"[\p{Cc}\p{Cs}]")


def passage(text: str) -> dict[str, Any]:
    """What the layouts take for a text. As in a browser, its first letter decides its direction."""
    lines = [_UNDRAWN.sub("", " ".join(line.split())) for line in text.strip().splitlines()]
    sides = (unicodedata.bidirectional(character) for character in text)
    is_rtl = next((side != "L" for side in sides if side in ("L", "R", "AL")), False)
    scripts = {"ja": r"[\p{Hiragana}\p{Katakana}]", "ko": r"\p{Hangul}", "zh": r"\p{Han}"}
    language = next((name for name, sign in scripts.items() if regex.search(sign, text)), "en")
    return {"lines": lines, "rtl": is_rtl, "lang": language}


class Layout:
    """One layout with its data. The PDF and the PNG pages come from the same one."""

    def __init__(self, file: Path, data: Mapping[str, Any]) -> None:
        inputs = {"data": json.dumps(data)}
        self._compiler: Any = typst.Compiler(file, file.parent, _fonts(), sys_inputs=inputs)

    def pdf(self, **options: Any) -> bytes:
        return self._compiler.compile(format="pdf", **options)

    def pages(self, dots_per_inch: float = INCH) -> list[Image.Image]:
        """By default, a point is a pixel."""
        files = self._compiler.compile(format="png", ppi=dots_per_inch)
        return [
            Image.open(io.BytesIO(each)) for each in (files if isinstance(files, list) else [files])
        ]


@contextmanager
def layout(
    name: str, data: Mapping[str, Any], images: Mapping[str, Image.Image] | None = None
) -> Iterator[Layout]:
    """`images` are the files that `data` names. The layout can read no others."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, files = (
            Path(shutil.copytree(_HERE / "layouts", Path(scratch, "layouts"))),
            images or {},
        )
        on_all_cores(lambda file: files[file].copy().save(folder / file, compress_level=0), files)
        yield Layout(folder / f"{name}.typ", data)


def text_image(
    text: str, size: int, colour: str, width: int, italic: bool = False, one_line: bool = False
) -> Image.Image:
    """In RGBA, and as tall as it needs. With `one_line`, it shrinks and does not wrap."""
    with layout(
        "block", _block(text, BUNDLED_FONT, size, colour, width, italic, one_line)
    ) as block:
        return block.pages()[0].convert("RGBA")


def check_drawable(texts: Iterable[str], font: str) -> None:
    """Refuse an unknown font, and a character that no font has, which would come out as a box."""
    families = _fonts().families()
    if font.casefold() not in map(str.casefold, families):
        known = ", ".join(dict.fromkeys([BUNDLED_FONT, *families[:12]]))
        raise InputError(
            f"There is no font {font!r}. Install it and restart, or choose from: {known}."
        )
    clusters = sorted({each for text in texts for each in regex.findall(r"\X", text)})
    # Latin letters are in the fonts that come with the pack.
    suspects = [each for each in clusters if not each.isascii()]
    while suspects and not _can_draw(suspects, font):
        if len(suspects) == 1:
            raise InputError(
                f"No installed font can draw {suspects[0]!r} (U+{ord(suspects[0][0]):04X}). "
                "Install one that can, such as a Noto font, and restart. Or take it out."
            )
        half = suspects[: len(suspects) // 2]
        suspects = suspects[len(half) :] if _can_draw(half, font) else half


def _can_draw(clusters: list[str], font: str) -> bool:
    """The PDF/A standard forbids a missing glyph, so Typst reports one there."""
    with layout("block", _block(" ".join(clusters), font, 10, "#000000", 500)) as block:
        try:
            block.pdf(pdf_standards="a-2b", timestamp=0)
        except typst.TypstError as error:
            return "could not be displayed" not in error.message
    return True


def _block(
    text: str,
    font: str,
    size: int,
    colour: str,
    width: int,
    italic: bool = False,
    one_line: bool = False,
) -> dict[str, Any]:
    style = {
        "font": font,
        "size": size,
        "colour": colour,
        "style": "italic" if italic else "normal",
    }
    return {"passage": passage(text), "width": width, "one_line": one_line, **style}


@cache
def _fonts() -> typst.Fonts:
    return typst.Fonts(font_paths=[_HERE / "typefaces"])
