"""Many pictures as small ones on a sheet, each with a short label."""

import math
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from ..core.errors import InputError
from ..core.image_files import read_image
from ..core.images import on_all_cores
from .themes import THEMES

PER_SHEET = 100
_SIDE, _GAP, _LABEL = 256, 12, 30
_FONT = Path(__file__).parent / "typefaces" / "Vollkorn-Regular.ttf"


def contact_sheet(pictures: Sequence[tuple[str, Path]]) -> Image.Image:
    theme, columns = THEMES["night"], math.ceil(math.sqrt(len(pictures)))
    width, height = _SIDE + _GAP, _SIDE + _LABEL + _GAP
    size = _GAP + columns * width, _GAP + math.ceil(len(pictures) / columns) * height
    sheet, font = Image.new("RGB", size, theme.paper), ImageFont.truetype(_FONT, 20)
    small = on_all_cores(_thumbnail, [path for _, path in pictures])
    for place, ((label, _), image) in enumerate(zip(pictures, small, strict=True)):
        left, top = _GAP + place % columns * width, _GAP + place // columns * height
        if image:
            sheet.paste(image, (left + (_SIDE - image.width) // 2, top + _SIDE - image.height))
        text = label if image else f"{label}: unreadable"
        ImageDraw.Draw(sheet).text((left, top + _SIDE + 4), text, theme.ink, font)
    return sheet


def _thumbnail(path: Path) -> Image.Image | None:
    try:
        image = read_image(path)
    except InputError:
        return None
    image.thumbnail((_SIDE, _SIDE))
    return ImageOps.contain(image, (_SIDE, _SIDE))
