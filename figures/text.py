"""Sets text in a given width. Lines wrap, and nothing is ever left out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import regex
from PIL import ImageDraw, ImageFont, features

from ..core.errors import InputError
from .fonts import Face, bundled_face, sized, system_face

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
# A line may break after a space or a dash, and between CJK characters unless punctuation follows.
_BREAK = regex.compile(rf"(?<=[ —，。、；！？])(?![ ”’」』）])|(?<={_UNSPACED})(?={_UNSPACED})")
_UNDRAWN = regex.compile(r"[[\p{Cc}\p{Default_Ignorable_Code_Point}]--[\u200c\u200d]]", regex.V1)
_RIGHT_TO_LEFT = regex.compile(r"[\p{Arabic}\p{Hebrew}]")
_SHAPED = regex.compile(r"[\u0590-\u08ff\u0900-\u0dff\u1000-\u109f\u1780-\u17ff]")
_LINE_HEIGHT = 1.42


@dataclass(frozen=True)
class Style:
    size: int
    colour: str
    italic: bool = False
    align: Literal["left", "centre"] = "left"


@dataclass(frozen=True)
class SetLine:
    text: str
    x: float


class TextBlock:
    """`text` wrapped to `width` pixels. The rest of a long verse line is indented."""

    def __init__(self, text: str, style: Style, width: int, hanging: bool = False) -> None:
        if _SHAPED.search(text) and not features.check("raqm"):
            raise InputError(
                f"The script of {text[:40]!r} needs text shaping, which this Pillow lacks. "
                "Install the FriBiDi library, so that Pillow can use Raqm."
            )
        self._style, self._width = style, width
        self._indent = style.size * hanging
        self.lines = [line for written in text.splitlines() for line in self._set(written)]
        self.height = round(len(self.lines) * style.size * _LINE_HEIGHT)

    def draw(self, canvas: ImageDraw.ImageDraw, left: float, top: float) -> None:
        for number, line in enumerate(self.lines):
            x, baseline = left + line.x, top + (number * _LINE_HEIGHT + 1) * self._style.size
            runs = list(_runs(line.text, self._style))
            for text, font in reversed(runs) if _RIGHT_TO_LEFT.search(line.text) else runs:
                canvas.text((x, baseline), text, self._style.colour, font, anchor="ls")
                x += font.getlength(text)

    def _set(self, written: str) -> Iterator[SetLine]:
        for number, text in enumerate(self._wrap(_drawable(written))):
            indent = self._indent if number else 0
            if self._style.align == "centre":
                yield SetLine(text, (self._width - measure(text, self._style)) / 2)
            elif _RIGHT_TO_LEFT.search(text):
                yield SetLine(text, self._width - indent - measure(text, self._style))
            else:
                yield SetLine(text, indent)

    def _wrap(self, written: str) -> Iterator[str]:
        if measure(written, self._style) <= self._width:
            yield written
            return
        line, room = "", self._width
        for word in _BREAK.split(written):
            too_long = measure(word.rstrip(), self._style) > self._width - self._indent
            for piece in regex.findall(r"\X", word) if too_long else [word]:
                if line and measure((line + piece).rstrip(), self._style) > room:
                    yield line.rstrip()
                    line, room = "", self._width - self._indent
                line += piece
        yield line


def measure(text: str, style: Style) -> float:
    """The width of one line in pixels."""
    return sum(font.getlength(run) for run, font in _runs(_drawable(text), style))


def _drawable(text: str) -> str:
    return _UNDRAWN.sub("", " ".join(text.split()))


def _runs(text: str, style: Style) -> Iterator[tuple[str, ImageFont.FreeTypeFont]]:
    """Split a line where the font changes. Spaces and punctuation stay in the font before them."""
    main = bundled_face(style.italic)
    face: Face = main
    run = ""
    for character in [text] if main.has(text) else regex.findall(r"\X", text):
        visible = character.replace("\u200c", "").replace("\u200d", "")
        if face.has(visible) and not (visible.isalnum() and main.has(visible)):
            wanted = face
        else:
            wanted = main if main.has(visible) else system_face(visible)
        if wanted is not face and run:
            yield run, sized(face, style.size)
            run = ""
        face, run = wanted, run + character
    if run:
        yield run, sized(face, style.size)
