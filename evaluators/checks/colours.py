"""The colour of an object, from the pixels inside its outline."""

import numpy as np
from PIL import Image

NEUTRAL = ("black", "white", "grey")
# Where each ends on the colour wheel, in degrees.
_HUES = [(14, "red"), (42, "orange"), (70, "yellow"), (170, "green"), (258, "blue")]
_HUES += [(305, "purple"), (343, "pink"), (360, "red")]
_NAMES = {*NEUTRAL, "brown", *(name for _, name in _HUES)}
_ALSO_CALLED = {"gray": "grey", "violet": "purple"}
_SAMPLED_SIDE = 128
_LEAST_SHARE, _NEARLY = 0.2, 0.75


def colour_called(word: str) -> str:
    """Empty unless `word` is one of the eleven basic colours."""
    return word if word in _NAMES else _ALSO_CALLED.get(word, "")


def colours_of(image: Image.Image, mask: Image.Image) -> list[str]:
    """What the object could be called, the likeliest first.

    A red car has black tyres and grey windows, so a hue wins over a larger neutral part.
    """
    box, size = mask.getbbox(), (_SAMPLED_SIDE, _SAMPLED_SIDE)
    pixels, inside = (
        np.asarray(each.resize(size, Image.Resampling.NEAREST, box)) for each in (image, mask)
    )
    names, counts = np.unique(_names(pixels)[inside > 0], return_counts=True)
    shares = dict(zip(names.tolist(), counts / max(1, counts.sum()), strict=True))
    hues = {name: share for name, share in shares.items() if name not in NEUTRAL}
    found = []
    for group in (hues, shares):
        least = max(_LEAST_SHARE, _NEARLY * max(group.values(), default=0))
        found += [name for name in sorted(group, key=lambda n: -group[n]) if group[name] >= least]
    return list(dict.fromkeys(found))


def _names(pixels: np.ndarray) -> np.ndarray:
    hsv = np.asarray(Image.fromarray(pixels).convert("HSV")) / 255
    hue, saturation, value = 360 * hsv[..., 0], hsv[..., 1], hsv[..., 2]
    is_pale = saturation < 0.18
    rules = [
        ((value < 0.16) | ((value < 0.28) & (saturation < 0.45)), "black"),
        (is_pale & (value > 0.7), "white"),
        (is_pale, "grey"),
        ((hue > 10) & (hue <= 42) & ((value < 0.62) | (saturation < 0.5)), "brown"),
        (((hue <= 10) | (hue > 343)) & (saturation < 0.5) & (value > 0.65), "pink"),
        *((hue <= end, name) for end, name in _HUES),
    ]
    return np.select([where for where, _ in rules], [name for _, name in rules], "red")
