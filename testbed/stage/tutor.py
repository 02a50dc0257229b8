"""A second loss, for training alone: a painter's last features must say what is in each cell.

A hat is a few pixels, so from the pixels' error alone it takes hours to learn what one is.
"""

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from .world import CELLS, KINDS, SIZES, TRAITS

_PARTS = [(size, x, y) for size, (w, h) in SIZES.items() for x in range(w) for y in range(h)]
_CLASSES = [1 + len(_PARTS), len(KINDS), *map(len, TRAITS.values())]
_NO_FIGURE = -100


def labels_of(figures):
    """For each cell: which part of a figure it is, if any, and that figure's kind and traits."""
    labels = np.full((CELLS, CELLS, len(_CLASSES)), _NO_FIGURE)
    labels[..., 0] = len(_PARTS)
    for figure in figures:
        look = map(list.index, TRAITS.values(), figure.look)
        own = [KINDS.index(figure.kind), *look]
        for part, (size, x, y) in enumerate(_PARTS):
            if size == figure.size:
                labels[figure.row + y, figure.column + x] = [part, *own]
    return labels


class Tutor(torch.nn.Module):
    def __init__(self, denoiser):
        super().__init__()
        is_unet = hasattr(denoiser, "out")
        width = denoiser.model_channels if is_unet else denoiser.hidden_size
        self.read = torch.nn.Sequential(
            torch.nn.LayerNorm(width), torch.nn.Linear(width, sum(_CLASSES))
        )

        def note(layer, inputs):
            self.features = inputs[0].movedim(1, -1) if is_unet else inputs[0]

        (denoiser.out if is_unet else denoiser.final_layer).register_forward_pre_hook(note)

    def loss(self, labels):
        logits = self.read(self.features.flatten(0, -2).float()).split(_CLASSES, dim=-1)
        parts, *others = map(cross_entropy, logits, labels.flatten(0, -2).unbind(-1))
        return parts + sum(others) / 2
