"""Reads a picture of the stage back into its figures, from the pixels alone."""

import itertools
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image

from .world import BACKGROUNDS, CELL, KINDS, SIDE, SIZES, TRAITS, Figure, sprite

# A figure must explain this share of what differs from the background in its box.
_LEAST_FIT = 0.5
_LEAST_CONTRAST = 0.03


@dataclass(frozen=True)
class Seen:
    background: str
    figures: list[Figure]
    """The clearest first."""

    def of_kind(self, kind):
        return [figure for figure in self.figures if figure.kind == kind]


@cache
def _drawings(background, size):
    """Every figure that there is, as its difference from the background."""
    every = list(itertools.product(KINDS, itertools.product(*TRAITS.values())))
    sprites = np.stack([sprite(kind, look, size) for kind, look in every])
    behind = np.array(BACKGROUNDS[background], np.float32) / 255
    return every, (sprites[..., :3] - behind * sprites[..., 3:]).reshape(len(every), -1)


def _without_background(image):
    small = image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BOX)
    pixels = np.asarray(small, np.float32) / 255
    distances = {
        name: np.linalg.norm(pixels - np.array(colour) / 255, axis=-1).clip(max=0.4).sum()
        for name, colour in BACKGROUNDS.items()
    }
    background = min(distances, key=distances.get)
    return background, pixels - np.array(BACKGROUNDS[background], np.float32) / 255


def read(image):
    background, rest = _without_background(image)
    candidates = [each for size in SIZES for each in _candidates(rest, background, size)]
    figures = []
    for _, figure in sorted(candidates, key=lambda each: -each[0]):
        if not any(figure.overlaps(other) for other in figures):
            figures.append(figure)
    return Seen(background, figures)


def likeliest_figure(image):
    """With the background. It is the best guess at any contrast, so also for a faint sketch."""
    background, rest = _without_background(image)
    guesses = []
    for size in SIZES:
        every, drawn = _drawings(background, size)
        fits = _boxes(rest, size) @ drawn.T / np.linalg.norm(drawn, axis=1)
        row, column, best = np.unravel_index(fits.argmax(), fits.shape)
        guesses.append((fits.max(), Figure(*every[best], size, int(column), int(row))))
    return background, max(guesses, key=lambda each: each[0])[1]


def _boxes(rest, size):
    """[rows, columns, values]: the pixels under a figure of `size` at each place."""
    width, height = (CELL * cells for cells in SIZES[size])
    windows = np.lib.stride_tricks.sliding_window_view(rest, (height, width, 3))[::CELL, ::CELL]
    return windows.reshape(*windows.shape[:2], -1)


def _candidates(rest, background, size):
    """For each place that holds something, the nearest figure and how much it explains."""
    every, drawn = _drawings(background, size)
    boxes = _boxes(rest, size)
    explained = 2 * boxes @ drawn.T - np.square(drawn).sum(1)
    for row, column in np.ndindex(boxes.shape[:2]):
        best, whole = explained[row, column].argmax(), np.square(boxes[row, column]).sum()
        gain = explained[row, column, best]
        if gain > max(_LEAST_FIT * whole, _LEAST_CONTRAST * boxes.shape[-1]):
            yield gain, Figure(*every[best], size, column, row)
