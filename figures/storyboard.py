"""Lays out panels and their verses as pages for the screen."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from itertools import pairwise
from typing import Any

from PIL import Image

from ..core import limits
from ..core.errors import InputError
from ..core.images import on_all_cores
from .settings import PageSettings
from .themes import THEMES
from .trim import INCH
from .typeset import check_drawable, layout, passage

# Only to see how tall a page would be, before it is drawn.
_TRIAL_DOTS = 2
_TALLEST_PICTURE = 2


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
    check_panels(captions, images, prompts, title)
    prompts = () if images else prompts
    check_drawable([title, *captions, *prompts], settings.font)
    fitted = on_all_cores(lambda image: _fitted(image, settings.panel_width), images)
    cells: list[dict[str, Any]] = [
        {
            "number": passage(str(n + 1)),
            "caption": passage(caption),
            "prompt": passage(prompts[n]) if prompts else None,
            "image": _described(fitted[n], f"{n}.png") if images else None,
        }
        for n, caption in enumerate(captions)
    ]
    pages = evenly(len(cells), settings.panels_per_page)
    data = {
        "pages": [cells[page.start : page.stop] for page in pages],
        "columns": min(settings.columns or _best_columns(len(pages[0])), len(pages[0])),
        "heading": [passage(line) for line in title.strip().splitlines()],
        "theme": asdict(THEMES[settings.theme]),
        **settings.model_dump(include={"panel_width", "font"}),
    }
    with layout("storyboard", data, {f"{n}.png": each for n, each in enumerate(fitted)}) as board:
        largest = max(page.width * page.height for page in board.pages(_TRIAL_DOTS))
        pixels, remedy = (
            largest * (INCH // _TRIAL_DOTS) ** 2,
            "Lower panel_width or panels_per_page.",
        )
        limits.check_limit(pixels, limits.PAGE_PIXELS, "pixels on one page", remedy)
        return [page.convert("RGB") for page in board.pages()]


def evenly(panels: int, most_on_a_page: int) -> list[range]:
    pages = math.ceil(panels / most_on_a_page)
    return [
        range(a, b) for a, b in pairwise(math.ceil(panels * n / pages) for n in range(pages + 1))
    ]


def check_panels(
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


def _fitted(image: Image.Image, width: int) -> Image.Image:
    scale = min(width / image.width, _TALLEST_PICTURE * width / image.height)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.convert("RGBA").resize(size, Image.Resampling.LANCZOS, reducing_gap=2)


def _described(image: Image.Image, file: str) -> dict[str, Any]:
    return {"file": file, "width": image.width, "height": image.height}
