"""A contact sheet that shows a set of pictures before and after."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image

from .pictures import paste_fitted
from .themes import THEMES
from .typeset import text_image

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
        self.texts: list[tuple[Image.Image, int, int]] = []
        self.pictures: list[tuple[Image.Image, tuple[int, int], tuple[int, int]]] = []

    def line(self, text: str, size: int, colour: str, italic: bool = False) -> None:
        block = text_image(text, size, colour, _INNER, italic)
        self.texts.append((block, _MARGIN, self.y))
        self.y += block.height

    def grid(self, section: _Section) -> None:
        count = len(section.images)
        columns = max(5, math.ceil(math.sqrt(count)))
        width = (_INNER + _GAP) // columns - _GAP
        height = round(
            width * min(1.5, max(image.height / image.width for image in section.images))
        )
        size = max(13, width // 17)
        for start in range(0, count, columns):
            self.y += _GAP
            below = 0
            for index in range(start, min(start + columns, count)):
                left = _MARGIN + (index - start) * (width + _GAP)
                self.pictures.append((section.images[index], (left, self.y), (width, height)))
                if section.captions:
                    caption = f"{index + 1} · {section.captions[index]}"
                    block = text_image(caption, size, _THEME.ink, width)
                    self.texts.append((block, left, self.y + height + _GAP // 2))
                    below = max(below, block.height + _GAP // 2)
            self.y += height + below


def draw_comparison(
    title: str, before: Measured, after: Measured, captions: Sequence[str]
) -> Image.Image:
    """`captions` belong to the pictures of `after`."""
    sections = [_Section("Before", *before), _Section("After", *after, captions)]
    flow = _Flow()
    flow.line(title, 52 if len(title) < 150 else 30, _THEME.ink, italic=True)
    for section in sections:
        flow.y += 2 * _GAP
        flow.line(section.heading, 40, _THEME.accent)
        flow.line(section.note, 26, _THEME.faint)
        flow.grid(section)
    page = Image.new("RGB", (_WIDTH, flow.y + _MARGIN), _THEME.paper)
    for picture, corner, size in flow.pictures:
        paste_fitted(page, picture, corner, size)
    for block, left, top in flow.texts:
        page.paste(block, (left, top), block)
    return page
