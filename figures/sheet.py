"""A contact sheet that shows a set of pictures before and after."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw

from .pictures import paste_fitted
from .text import Style, TextBlock
from .themes import THEMES

_WIDTH, _MARGIN, _GAP = 2000, 70, 20
_INNER = _WIDTH - 2 * _MARGIN
_THEME = THEMES["paper"]

Measured = tuple[str, Sequence[Image.Image]]
"""A line of measures, and the pictures that they are of."""


@dataclass(frozen=True)
class _Section:
    heading: str
    note: str
    images: Sequence[Image.Image]
    captions: Sequence[str] = ()
    """One for each image, or none. They are numbered from 1."""


class _Flow:
    """Collects what goes where, so that the page's height is known before it is drawn."""

    def __init__(self) -> None:
        self.y = _MARGIN
        self.texts: list[tuple[TextBlock, int, int]] = []
        self.pictures: list[tuple[Image.Image, tuple[int, int], tuple[int, int]]] = []

    def line(self, text: str, style: Style) -> None:
        block = TextBlock(text, style, _INNER)
        self.texts.append((block, _MARGIN, self.y))
        self.y += block.height

    def grid(self, section: _Section) -> None:
        count = len(section.images)
        columns = max(5, math.ceil(math.sqrt(count)))
        width = (_INNER + _GAP) // columns - _GAP
        height = round(
            width * min(1.5, max(image.height / image.width for image in section.images))
        )
        style = Style(max(13, width // 17), _THEME.ink)
        for start in range(0, count, columns):
            self.y += _GAP
            below = 0
            for index in range(start, min(start + columns, count)):
                left = _MARGIN + (index - start) * (width + _GAP)
                self.pictures.append((section.images[index], (left, self.y), (width, height)))
                if section.captions:
                    block = TextBlock(f"{index + 1} · {section.captions[index]}", style, width)
                    self.texts.append((block, left, self.y + height + _GAP // 2))
                    below = max(below, block.height + _GAP // 2)
            self.y += height + below


def draw_comparison(
    title: str, before: Measured, after: Measured, captions: Sequence[str]
) -> Image.Image:
    """`captions` belong to the pictures of `after`."""
    sections = [_Section("Before", *before), _Section("After", *after, captions)]
    flow = _Flow()
    flow.line(title, Style(52 if len(title) < 150 else 30, _THEME.ink, italic=True))
    for section in sections:
        flow.y += 2 * _GAP
        flow.line(section.heading, Style(40, _THEME.accent))
        flow.line(section.note, Style(26, _THEME.faint))
        flow.grid(section)
    page = Image.new("RGB", (_WIDTH, flow.y + _MARGIN), _THEME.paper)
    for picture, corner, size in flow.pictures:
        paste_fitted(page, picture, corner, size)
    for block, left, top in flow.texts:
        block.draw(ImageDraw.Draw(page), left, top)
    return page
