"""A picture book as one PDF for a printer."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

import typst
from PIL.Image import Image

from ..core import limits
from ..core.errors import InputError
from ..core.images import flattened
from .settings import BookSettings
from .storyboard import check_panels, evenly
from .themes import THEMES
from .trim import INCH, Frame, Trim
from .typeset import Layout, check_drawable, layout, passage

PRINT_DPI = 300
_SMALLEST_TEXT = 6
_GRID_PANELS, _GRID_GAP = 6, 14


@dataclass(frozen=True)
class Design:
    trim: Trim
    settings: BookSettings
    theme: str
    font: str


@dataclass(frozen=True)
class Sharpness:
    """Of one picture as it is printed."""

    dots_per_inch: int
    pixels: tuple[int, int]
    pixels_for_300_dpi: tuple[int, int]


@dataclass(frozen=True)
class Book:
    pdf: bytes
    pages: list[Image]
    pictures: list[Sharpness]


@dataclass
class _Page:
    pictures: list[dict[str, Any]] = field(default_factory=list)
    texts: list[dict[str, Any]] = field(default_factory=list)

    def write(self, text: str, frame: Frame, role: str, at: str, name: str) -> None:
        self.texts.append(
            {"passage": passage(text), "frame": asdict(frame), "role": role, "at": at, "name": name}
        )

    def show(self, panel: int, frame: Frame, fit: str) -> None:
        self.pictures.append({"file": f"{panel}.png", "frame": asdict(frame), "fit": fit})


def check_book(captions: Sequence[str], title: str, design: Design) -> None:
    """All that can go wrong with the text, so that it shows before anything is painted."""
    with _laid_out(captions, (), title, design) as (book, _):
        book.pdf()


def make_book(captions: Sequence[str], images: Sequence[Image], title: str, design: Design) -> Book:
    """The pictures go into the PDF pixel for pixel. Without any, their frames stay empty."""
    with _laid_out(captions, images, title, design) as (book, pages):
        placed = [picture for page in pages for picture in page.pictures]
        drawn = [page.convert("RGB") for page in book.pages(design.settings.page_dpi)]
        return Book(book.pdf(), drawn, list(map(_sharpness, images, placed)))


@contextmanager
def _laid_out(
    captions: Sequence[str], images: Sequence[Image], title: str, design: Design
) -> Iterator[tuple[Layout, list[_Page]]]:
    check_panels(captions, images, (), title)
    check_drawable([title, *captions], design.font)
    trim, settings = design.trim, design.settings
    pages = [_title_page(title, trim), *_LAYOUTS[settings.layout](captions, trim)]
    if len(pages) % 2:  # A sheet has two sides.
        pages.append(_Page())
    pixels = len(pages) * trim.width * trim.height * (settings.page_dpi / INCH) ** 2
    limits.check_limit(
        int(pixels), limits.RENDERED_PIXELS, "pixels on the pages", "Lower page_dpi."
    )
    size = settings.text_size * (0.6 if settings.layout == "grid" else 1)
    data = {
        **asdict(trim.page),
        "pages": [{"texts": p.texts, "pictures": p.pictures if images else []} for p in pages],
        "sizes": {"title": trim.width / 16, "byline": trim.width / 36, "verse": size, "number": 9},
        "smallest": _SMALLEST_TEXT,
        "title": title.partition("\n")[0],
        "theme": asdict(THEMES[design.theme]),
        "font": design.font,
    }
    try:
        with layout("book", data, {f"{n}.png": flattened(i) for n, i in enumerate(images)}) as book:
            yield book, pages
    except typst.TypstError as error:
        if "too long: " not in error.message:
            raise
        raise InputError(
            f"{error.message.partition('too long: ')[2]} does not fit its page, even in the "
            "smallest letters. Split it, or choose the layout facing_page or a larger size."
        ) from None


def _title_page(heading: str, trim: Trim) -> _Page:
    page, area = _Page(), trim.safe_area(1)
    title, _, byline = heading.partition("\n")
    page.write(title, area.band(0.1, 0.48), "title", "bottom", "The title")
    page.write(byline, area.band(0.52, 0.8), "byline", "top", "The byline")
    return page


def _verse_beneath(captions: Sequence[str], trim: Trim) -> Iterator[_Page]:
    for n, caption in enumerate(captions):
        page, area = _Page(), trim.safe_area(n + 2)
        page.show(n, area.band(0, 0.7), "contain")
        page.write(caption, area.band(0.73, 1), "verse", "middle", _caption_name(n))
        yield page


def _facing_page(captions: Sequence[str], trim: Trim) -> Iterator[_Page]:
    for n, caption in enumerate(captions):
        left, right = _Page(), _Page()
        left.write(caption, trim.safe_area(2), "verse", "middle", _caption_name(n))
        right.show(n, trim.page, "cover")
        yield from (left, right)


def _grid(captions: Sequence[str], trim: Trim) -> Iterator[_Page]:
    columns = 3 if trim.width >= trim.height else 2
    for number, panels in enumerate(evenly(len(captions), _GRID_PANELS), 2):
        page, cells = (
            _Page(),
            trim.safe_area(number).cells(columns, _GRID_PANELS // columns, _GRID_GAP),
        )
        for n, cell in zip(panels, cells, strict=False):
            page.show(n, cell.band(0, 0.55), "contain")
            page.write(str(n + 1), cell.band(0.56, 0.68), "number", "top", "A panel's number")
            page.write(captions[n], cell.band(0.63, 1), "verse", "top", _caption_name(n))
        yield page


def _caption_name(place: int) -> str:
    return f"The caption of panel {place + 1}"


def _sharpness(image: Image, placed: dict[str, Any]) -> Sharpness:
    frame = placed["frame"]
    across, down = image.width / frame["width"], image.height / frame["height"]
    dots = INCH * (min(across, down) if placed["fit"] == "cover" else max(across, down))
    width, height = (math.ceil(round(side * PRINT_DPI / dots, 3)) for side in image.size)
    return Sharpness(math.floor(round(dots, 3)), image.size, (width, height))


_LAYOUTS = {"verse_beneath": _verse_beneath, "facing_page": _facing_page, "grid": _grid}
