"""The measures of a printed page, in points."""

import re
from dataclasses import dataclass

from ..core.errors import InputError

INCH = 72
BLEED = 0.125 * INCH
_MARGIN, _GUTTER = 0.5 * INCH, 0.75 * INCH
_UNITS = {"in": INCH, '"': INCH, "mm": INCH / 25.4, "cm": INCH / 2.54}
_NAMED = {"a4": "210x297mm", "a5": "148x210mm", "letter": "8.5x11in"}
_SIZE = re.compile(
    r'(\d+(?:[.,]\d+)?)(?:in|mm|cm|")?[x×](\d+(?:[.,]\d+)?)(in|mm|cm|")(?:ch(?:es)?)?'
)
_SMALLEST, _LARGEST = 3, 24


@dataclass(frozen=True)
class Frame:
    x: float
    y: float
    width: float
    height: float

    def band(self, top: float, bottom: float) -> "Frame":
        """The part between two shares of its height."""
        return Frame(self.x, self.y + top * self.height, self.width, (bottom - top) * self.height)

    def cells(self, columns: int, rows: int, gap: float) -> list["Frame"]:
        across, down = (self.width + gap) / columns, (self.height + gap) / rows
        return [
            Frame(self.x + column * across, self.y + row * down, across - gap, down - gap)
            for row in range(rows)
            for column in range(columns)
        ]


@dataclass(frozen=True)
class Trim:
    """The book's size once it is cut."""

    width: float
    height: float

    @property
    def page(self) -> Frame:
        """With bleed on the three outer edges. The spine has none."""
        return Frame(0, 0, self.width + BLEED, self.height + 2 * BLEED)

    def safe_area(self, page_number: int) -> Frame:
        """Clear of the cut and the gutter. An odd page has the spine on its left."""
        left = _GUTTER if page_number % 2 else BLEED + _MARGIN
        return Frame(
            left, BLEED + _MARGIN, self.width - _GUTTER - _MARGIN, self.height - 2 * _MARGIN
        )


def read_trim(text: str) -> Trim:
    plain = "".join(text.lower().split())
    if not (size := _SIZE.fullmatch(_NAMED.get(plain, plain))):
        raise InputError(
            f"The trim size {text[:40]!r} cannot be read. Write width, height and unit, as in "
            "8.5x8.5in or 210x297mm."
        )
    width, height = (float(side.replace(",", ".")) * _UNITS[size[3]] for side in size.group(1, 2))
    if not _SMALLEST * INCH <= min(width, height) <= max(width, height) <= _LARGEST * INCH:
        raise InputError(
            f"The trim size {text!r} is no book's. Give {_SMALLEST} to {_LARGEST} inches."
        )
    return Trim(width, height)
