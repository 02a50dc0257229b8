"""Finds where in a panel each character is taking shape, from the values of its attention.

Values carry no position. So a sheet's are slid over the panel's, and where they agree best is where
its character stands. The evidence adds up over all layers and steps.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, max_pool2d

Grid = tuple[int, int]
"""Rows and columns of tokens."""

_LONGEST_SIDE = 40
# How much a place counts against one character when it fits another.
_RIVALRY = 0.6
# How far around the sheet's outline its character may reach, as a share of the picture's side.
_MARGIN = 1 / 8
# At full weight, the margin would show as a halo.
_WEIGHT_IN_THE_MARGIN = 0.25


def coarse_grid(grid: Grid) -> Grid:
    """On which characters are located, whatever the picture's size."""
    while max(grid) > _LONGEST_SIDE:
        grid = -(-grid[0] // 2), -(-grid[1] // 2)
    return grid


def features(values: Tensor, grid: Grid, coarse: Grid) -> Tensor:
    """From [pictures, ..., tokens, channels] to centred [pictures, coarse tokens, channels]."""
    planes = values.movedim(-2, -1).flatten(1, -2).unflatten(-1, grid)
    # Apple's devices pool only to sizes that divide the input's.
    if planes.is_mps and (grid[0] % coarse[0] or grid[1] % coarse[1]):
        planes = planes.cpu()
    pooled = adaptive_avg_pool2d(planes, coarse).flatten(2).mT.to(values.device, torch.float32)
    return pooled - pooled.mean(1, keepdim=True)


class Locator:
    """For one batch of panels that have the same characters."""

    def __init__(self, masks: Sequence[Tensor]) -> None:
        """`masks` are those of the sheets' characters, on the coarse grid."""
        self.grid = masks[0].shape[0], masks[0].shape[1]
        rows, columns = self.grid
        places = torch.cartesian_prod(*(torch.arange(n, device=masks[0].device) for n in self.grid))
        self._own = [places[mask.flatten()] for mask in masks]
        self._span = 2 * columns - 1
        # For each token of a character and each of the panel, the number of the move between them.
        self._moves = [
            (
                (places[:, 0] - own[:, :1] + rows - 1) * self._span
                + places[:, 1]
                - own[:, 1:]
                + columns
                - 1
            ).flatten()
            for own in self._own
        ]
        self._fits: list[Tensor | int] = [0] * len(masks)

    def note(self, panels: Tensor, characters: Sequence[Tensor]) -> None:
        """One layer's features: the panels', and unit ones of each character's own tokens."""
        self._fits = [
            earlier + own @ panels.mT for earlier, own in zip(self._fits, characters, strict=True)
        ]

    def offsets(self) -> list[Tensor] | None:
        """For each character, [panels, 2]: the rows and columns from its place on the sheet."""
        fits = [each for each in self._fits if isinstance(each, Tensor)]
        if not fits:
            return None
        claims, offsets = [each.amax(1).clamp(min=0) for each in fits], []
        for place, (fit, moves) in enumerate(zip(fits, self._moves, strict=True)):
            if rivals := claims[:place] + claims[place + 1 :]:
                fit = fit - _RIVALRY * torch.stack(rivals).amax(0)[:, None]
            scores = fit.new_zeros(len(fit), (2 * self.grid[0] - 1) * self._span)
            best = scores.index_add_(1, moves, fit.flatten(1)).argmax(1)
            centre = best.new_tensor(self.grid) - 1
            offsets.append(torch.stack([best // self._span, best % self._span], dim=1) - centre)
        return offsets

    def region(self, character: int, offsets: Tensor) -> Tensor:
        """[panels, 1, rows, columns]: 1 where the character is, and fading to 0 around it."""
        rows, columns = self.grid
        moved = self._own[character] + offsets[:, None] + offsets.new_tensor(self.grid)
        wide = torch.zeros(len(offsets), 3 * rows, 3 * columns, device=offsets.device)
        wide[
            torch.arange(len(offsets), device=offsets.device)[:, None], moved[..., 0], moved[..., 1]
        ] = 1
        margin = max(1, round(_MARGIN * max(self.grid)))
        weights = grown = wide[:, None]
        for step in range(margin):
            grown = max_pool2d(grown, 3, stride=1, padding=1)
            weights = weights.maximum(grown * _WEIGHT_IN_THE_MARGIN * (1 - step / margin))
        return weights[..., rows : 2 * rows, columns : 2 * columns]
