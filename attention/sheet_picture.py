"""A character sheet at the size of a panel, and which part of it is the character."""

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from ..core.errors import InputError
from ..core.images import flattened
from ..core.pictures import Sheet

_WORKING_SIDE = 256
# A ground is plain if this share of the border is this near to its colour, in levels of 255.
_PLAIN_SHARE, _NEAR = 0.7, 28


def fitted(sheet: Sheet, size: tuple[int, int]) -> tuple[Image.Image, Tensor]:
    """The whole sheet in a frame of `size`, and a mask [height, width] of its character in 0..1.

    The character is what is opaque in a cut-out, or what differs from a plain ground. In any other
    picture it is all of it.
    """
    image = sheet.opened()
    small = ImageOps.contain(image.convert("RGBA"), (_WORKING_SIDE, _WORKING_SIDE))
    pixels, is_opaque = np.asarray(flattened(small), int), np.asarray(small)[..., 3] > 127
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    ground = np.median(border, axis=0)
    is_character = is_opaque
    if is_opaque.all() and (np.abs(border - ground).max(-1) < _NEAR).mean() >= _PLAIN_SHARE:
        is_character = _filled(np.abs(pixels - ground).max(-1) >= _NEAR)
    if not is_character.any():
        raise InputError(f"The sheet of {sheet.name} is blank. Give or paint another.")
    mask = ImageOps.pad(Image.fromarray(is_character).convert("L"), size, Image.Resampling.BOX)
    picture = ImageOps.pad(flattened(image), size, color=tuple(int(each) for each in ground))
    return picture, torch.from_numpy(np.array(mask)) / 255


def _filled(mask: np.ndarray) -> np.ndarray:
    """With what has the character on all four sides, such as a white shirt on a white ground."""
    filled = np.ones_like(mask)
    for axis in (0, 1):
        filled &= np.maximum.accumulate(mask, axis)
        filled &= np.flip(np.maximum.accumulate(np.flip(mask, axis), axis), axis)
    return filled
