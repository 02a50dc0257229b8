"""A world of small figures on a stage of 32 x 32 pixels, drawn from a description.

A figure is of one kind and has four traits. It stands on a grid of 4 pixels, in one of two sizes.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image

SIDE, CELL = 32, 4
CELLS = SIDE // CELL
SIZES = {"tiny": (2, 3), "huge": (3, 4)}
"""Width and height in cells."""
BACKGROUNDS = {
    "night": (15, 15, 50),
    "snow": (225, 230, 240),
    "forest": (25, 80, 40),
    "desert": (190, 165, 120),
    "ocean": (35, 100, 135),
    "plain": (128, 128, 128),
}
COLOURS = {
    "red": (235, 30, 30),
    "orange": (255, 135, 0),
    "yellow": (250, 240, 30),
    "green": (30, 215, 60),
    "blue": (40, 70, 255),
    "purple": (165, 40, 220),
}
# Each part is rows of 8 pixels. From the top, a figure is its hat, its body and its shoes.
BODIES = {
    "fox": "##....## ###..### ######## .######. ..####.. ..####.. ...##...",
    "owl": "..####.. .######. ######## ######## ######## .######. ..####..",
    "robot": "######## #..##..# #..##..# ######## ######## ##....## ##....##",
    "frog": "...##... ...##... ..####.. ..####.. .######. ######## ########",
}
HATS = {
    "crown": ("#..##..# ######## ########", (255, 200, 0)),
    "cap": ("..####.. ..####.. ########", (255, 40, 150)),
    "bow": ("###..### ######## ###..###", (0, 235, 235)),
}
SHOES = {
    "boots": ("###..### ###..###", (255, 60, 0)),
    "skates": (".##..##. ########", (90, 160, 255)),
    "slippers": ("######## .######.", (170, 255, 90)),
}
COATS = {"smooth": None, "belted": (0, 0, 0), "bibbed": (255, 255, 255)}
"""The colour of a band across the body."""
TRAITS = {"colour": list(COLOURS), "hat": list(HATS), "coat": list(COATS), "shoes": list(SHOES)}
KINDS = list(BODIES)
PLACES = ["left", "right", "top", "bottom"]


@dataclass(frozen=True)
class Figure:
    kind: str
    look: tuple[str, ...]
    """A value for each of TRAITS."""
    size: str
    column: int
    row: int

    @property
    def box(self):
        """Left, top, right and bottom, in pixels."""
        width, height = SIZES[self.size]
        cells = self.column, self.row, self.column + width, self.row + height
        return tuple(CELL * each for each in cells)

    @property
    def centre(self):
        left, top, right, bottom = self.box
        return (left + right) / 2, (top + bottom) / 2

    def is_at(self, place):
        x, y = self.centre
        past_middle = {"left": -x, "right": x - SIDE, "top": -y, "bottom": y - SIDE}[place]
        return past_middle + SIDE / 2 >= CELL

    def overlaps(self, other):
        a, b = self.box, other.box
        return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def _pixels(rows):
    return np.array([[mark == "#" for mark in row] for row in rows.split()])


@cache
def sprite(kind, look, size):
    """[height, width, 4] in 0..1: the colours already multiplied by the cover, then the cover."""
    colour, hat, coat, shoes = look
    parts = []
    for rows, paint in (HATS[hat], (BODIES[kind], COLOURS[colour]), SHOES[shoes]):
        parts.append(_pixels(rows)[..., None] * np.array([*paint, 255]))
    if COATS[coat]:
        parts[1][3:5] = _pixels(BODIES[kind])[3:5, :, None] * np.array([*COATS[coat], 255])
    channels = np.concatenate(parts).astype(np.float32).transpose(2, 0, 1) / 255
    pixels = tuple(CELL * cells for cells in SIZES[size])
    resized = [Image.fromarray(each).resize(pixels, Image.Resampling.NEAREST) for each in channels]
    return np.stack(resized, axis=-1)


def draw(figures, background):
    """[SIDE, SIDE, 3] in 0..1."""
    stage = np.empty((SIDE, SIDE, 3), np.float32)
    stage[:] = np.array(BACKGROUNDS[background]) / 255
    for figure in figures:
        left, top, right, bottom = figure.box
        own, behind = sprite(figure.kind, figure.look, figure.size), stage[top:bottom, left:right]
        behind[:] = behind * (1 - own[..., 3:]) + own[..., :3]
    return stage


def picture(figures, background, side=2 * SIDE):
    small = Image.fromarray((draw(figures, background) * 255).round().astype(np.uint8))
    return small.resize((side, side), Image.Resampling.NEAREST)
