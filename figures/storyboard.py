"""Lays out panels and their verses as pages."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from PIL import Image, ImageDraw

from ..core import limits
from ..core.errors import InputError
from .pictures import paste_fitted
from .settings import PageSettings
from .text import Style, TextBlock, measure
from .themes import THEMES


@dataclass(frozen=True)
class _Cell:
    number: TextBlock
    caption: TextBlock
    picture: Image.Image | TextBlock | None


def draw_storyboard(
    captions: Sequence[str],
    images: Sequence[Image.Image] = (),
    prompts: Sequence[str] = (),
    title: str = "",
    settings: PageSettings | None = None,
) -> list[Image.Image]:
    """Pages of captioned panels. Without images, each panel shows its prompt instead.

    A second line in `title` is set smaller, for the poet's name.
    """
    settings = settings or PageSettings()
    _check(captions, images, prompts, title)
    pages = math.ceil(len(captions) / settings.panels_per_page)
    ends = [math.ceil(len(captions) * page / pages) for page in range(pages + 1)]
    layout = _Layout(settings, settings.columns or _best_columns(ends[1]), ends[1], captions)
    pictures: Sequence[Image.Image | TextBlock | None] = images
    pictures = pictures or [layout.prompt(prompt) for prompt in prompts] or [None] * len(captions)
    cells = [layout.cell(i + 1, captions[i], pictures[i]) for i in range(len(captions))]
    return [
        layout.page(cells[start:end], title, f"{number} / {pages}" if pages > 1 else "")
        for number, (start, end) in enumerate(pairwise(ends), 1)
    ]


def _check(
    captions: Sequence[str], images: Sequence[Image.Image], prompts: Sequence[str], title: str
) -> None:
    if not captions:
        raise InputError("The storyboard has no captions. Give one for each panel.")
    limits.check_limit(len(captions), limits.PANELS, "panels", "Split the story.")
    limits.check_limit(
        len(title), limits.TITLE_CHARACTERS, "characters in the title", "Shorten it."
    )
    for kind, given in (("images", images), ("prompts", prompts)):
        if given and len(given) != len(captions):
            raise InputError(
                f"The storyboard has {len(captions)} captions but {len(given)} {kind}. "
                "Give one for each caption."
            )
    limits.check_limit(
        sum(map(len, captions)) + (0 if images else sum(map(len, prompts))),
        limits.STORYBOARD_CHARACTERS,
        "characters on the storyboard",
        "Split the story.",
    )


def _best_columns(panels: int) -> int:
    if panels <= 4:
        return 2 if panels == 4 else panels
    return min((3, 4), key=lambda columns: -panels % columns)


class _Layout:
    """Every measure is a multiple of `unit`, so a page looks the same at any panel width."""

    def __init__(
        self, settings: PageSettings, columns: int, most_panels: int, captions: Sequence[str]
    ) -> None:
        self._theme = THEMES[settings.theme]
        self._columns = min(columns, most_panels)
        self._panel = settings.panel_width
        self._unit = unit = round(settings.panel_width / 24)
        self._gutter, self._margin, self._number_width = 2 * unit, 3 * unit, round(1.7 * unit)
        self._inner = self._columns * (self._panel + self._gutter) - self._gutter
        self._verse = self._verse_style(captions)

    def prompt(self, text: str) -> TextBlock:
        style = Style(round(0.8 * self._unit), self._theme.faint, italic=True)
        return TextBlock(text, style, self._panel - 2 * self._unit)

    def cell(self, number: int, caption: str, picture: Image.Image | TextBlock | None) -> _Cell:
        figures = replace(self._verse, colour=self._theme.accent, italic=True)
        width = self._panel - self._number_width
        return _Cell(
            TextBlock(str(number), figures, self._panel),
            TextBlock(caption.strip(), self._verse, width, hanging=self._is_verse(caption)),
            picture,
        )

    def page(self, cells: Sequence[_Cell], title: str, folio: str) -> Image.Image:
        unit, margin = self._unit, self._margin
        heading = self._heading(title)
        rows = [cells[i : i + self._columns] for i in range(0, len(cells), self._columns)]
        tops = [margin + sum(block.height for block in heading) + (3 * unit if heading else 0)]
        for row in rows:
            caption = max(max(cell.caption.height, cell.number.height) for cell in row)
            tops.append(tops[-1] + self._picture_height(row) + unit + caption + self._gutter)
        size = self._inner + 2 * margin, tops[-1] - self._gutter + margin
        remedy = "Lower panel_width or panels_per_page."
        limits.check_limit(math.prod(size), limits.PAGE_PIXELS, "pixels on one page", remedy)

        page = Image.new("RGB", size, self._theme.paper)
        canvas = ImageDraw.Draw(page)
        y = margin
        for block in heading:
            block.draw(canvas, margin, y)
            y += block.height
        if heading:
            rule = (size[0] / 2 - 2 * unit, y + unit, size[0] / 2 + 2 * unit, y + unit)
            canvas.line(rule, self._theme.accent, max(1, unit // 12))
        for row, top in zip(rows, tops, strict=False):
            self._draw_row(page, row, top)
        small = Style(round(0.7 * unit), self._theme.faint, align="centre")
        TextBlock(folio, small, self._inner).draw(canvas, margin, size[1] - 2 * unit)
        return page

    def _draw_row(self, page: Image.Image, row: Sequence[_Cell], top: int) -> None:
        canvas, height = ImageDraw.Draw(page), self._picture_height(row)
        pitch = self._panel + self._gutter
        first = self._margin + (self._columns - len(row)) * pitch // 2
        for place, cell in enumerate(row):
            left = first + place * pitch
            frame = (left, top, left + self._panel - 1, top + height - 1)
            if cell.picture is not None:
                canvas.rectangle(frame, self._theme.card)
            if isinstance(cell.picture, TextBlock):
                cell.picture.draw(canvas, left + self._unit, top + self._unit)
            elif cell.picture is not None:
                paste_fitted(page, cell.picture, (left, top), (self._panel, height))
            cell.number.draw(canvas, left, top + height + self._unit)
            cell.caption.draw(canvas, left + self._number_width, top + height + self._unit)

    def _picture_height(self, row: Sequence[_Cell]) -> int:
        def height(picture: Image.Image | TextBlock | None) -> int:
            if isinstance(picture, Image.Image):
                return max(1, round(self._panel * min(picture.height / picture.width, 3)))
            return 0 if picture is None else picture.height + 2 * self._unit

        return max(height(cell.picture) for cell in row)

    def _heading(self, title: str) -> list[TextBlock]:
        name, _, byline = title.strip().partition("\n")
        large = Style(
            round(self._unit * min(1.4 + 0.4 * self._columns, 3)), self._theme.ink, align="centre"
        )
        small = Style(round(1.1 * self._unit), self._theme.faint, italic=True, align="centre")
        parts = [(name, large), (byline.strip(), small)]
        return [TextBlock(text, style, self._inner) for text, style in parts if text]

    def _verse_style(self, captions: Sequence[str]) -> Style:
        """The type shrinks by up to a fifth where that spares lines of verse from wrapping."""
        style = Style(self._unit, self._theme.ink)
        lines = [line for text in captions if self._is_verse(text) for line in text.splitlines()]
        room = 0.98 * (self._panel - self._number_width)
        scales = [room / max(room, measure(line, style)) for line in lines]
        scale = min((s for s in scales if s >= 0.8), default=1.0)
        return replace(style, size=math.floor(self._unit * scale))

    @staticmethod
    def _is_verse(caption: str) -> bool:
        return "\n" in caption.strip().replace("\n\n", " ")
