"""Panels that follow character sheets through self-attention.

A sheet passes through the model once, nearly clean, and its character's keys and values are kept.
Once a panel's layout has formed, the tokens around each character attend to those too. Only the
pass with the prompt does, so guidance pushes towards the sheet. See docs/story.md.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, interpolate, normalize

from ..core.errors import InputError
from .consistent import Attention, Layout
from .locating import Grid, Locator, coarse_grid, features

# Both are ratios of noise to picture.
SHEET_NOISE, LAYOUT_HAS_FORMED = 0.4, 3.0
# How much a character's keys count. In a UNet that is for all together, against all the panel's.
# With RoPE it is for each, since they are then laid right over the character.
_WEIGHT_OF_ALL, _WEIGHT_OF_EACH = 2.0, 1.5
_HIDDEN = -1e4


@dataclass(frozen=True)
class LentLayer:
    keys: Tensor
    values: Tensor
    features: Tensor
    """Of unit length, for locating the character."""
    coarse: Grid


@dataclass
class LentSheet:
    """What one sheet lends, on the CPU. It is also the attention of the pass that records it."""

    mask: Tensor
    """Of the character, in the picture's pixels."""
    latent_grid: Grid
    layers: list[LentLayer] = field(default_factory=list)
    frame: int = 0
    _tokens: dict[Grid, Tensor] = field(default_factory=dict)

    @property
    def coarse(self) -> Grid:
        """On which its character is located. Layers with fewer tokens take no part in that."""
        return max(layer.coarse for layer in self.layers)

    @property
    def bytes(self) -> int:
        return sum(2 * layer.keys.nbytes + layer.features.nbytes for layer in self.layers)

    def tokens(self, grid: Grid) -> Tensor:
        """[rows, columns]: which tokens show the character."""
        if grid not in self._tokens:
            covered = adaptive_avg_pool2d(self.mask[None], grid)[0]
            self._tokens[grid] = covered >= min(0.1, float(covered.max()))
        return self._tokens[grid]

    def attend(
        self, q: Tensor, k: Tensor, v: Tensor, attention: Attention, layout: Layout | None = None
    ) -> Tensor:
        layout = layout or Layout(range(k.shape[-2]))
        grid = layout.grid or _grid_of(len(layout.image), self.latent_grid)
        keys, values = (x[:1, ..., layout.image.start : layout.image.stop, :] for x in (k, v))
        own, coarse = self.tokens(grid).flatten().to(k.device), coarse_grid(grid)
        located = features(values, grid, coarse)[0].cpu()[self.tokens(coarse).flatten()]
        keys, values = keys[..., own, :].cpu(), values[..., own, :].cpu()
        self.layers.append(LentLayer(keys, values, normalize(located, dim=-1).half(), coarse))
        self.frame = layout.frames[0]
        return attention(q, k, v)


class Following:
    """The attention of a batch of panels with the same sheets, over one run of the sampler."""

    def __init__(self, sheets: Sequence[LentSheet], likeness: float, device: torch.device) -> None:
        self._sheets, self._likeness = sheets, likeness
        self._locator = Locator([each.tokens(each.coarse).to(device) for each in sheets])
        self.begin_call([], math.inf)

    def begin_call(self, has_prompt: Sequence[bool], noise: float) -> None:
        """Before each call of the model. `has_prompt` has an entry for each pass in its batch."""
        self._has_prompt, self._layer = has_prompt, 0
        self._offsets = self._locator.offsets() if noise <= LAYOUT_HAS_FORMED else None
        self._log_regions = [
            self._locator.region(place, offsets).log().clamp(min=_HIDDEN)
            for place, offsets in enumerate(self._offsets or ())
        ]

    def attend(
        self, q: Tensor, k: Tensor, v: Tensor, attention: Attention, layout: Layout | None = None
    ) -> Tensor:
        """Each tensor is [passes * panels, ..., tokens, channels], already projected."""
        layout = layout or Layout(range(k.shape[-2]))
        lent = [sheet.layers[self._layer] for sheet in self._sheets]
        self._layer += 1
        grid = layout.grid or _grid_of(len(layout.image), self._sheets[0].latent_grid)
        passes = list(zip(*(x.chunk(len(self._has_prompt)) for x in (q, k, v)), strict=True))
        if lent[0].coarse == self._locator.grid:
            characters = [each.features.to(v.device, torch.float32) for each in lent]
            image = slice(layout.image.start, layout.image.stop)
            values = passes[self._has_prompt.index(True)][2][..., image, :]
            self._locator.note(features(values, grid, self._locator.grid), characters)
        if self._offsets is None:
            return attention(q, k, v)
        outputs = []
        for (q, k, v), has_prompt in zip(passes, self._has_prompt, strict=True):
            joined = self._joined(q, k, v, lent, layout, grid) if has_prompt else (k, v)
            outputs.append(attention(q, *joined))
        return torch.cat(outputs)

    def _joined(
        self, q: Tensor, k: Tensor, v: Tensor, lent: list[LentLayer], layout: Layout, grid: Grid
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The keys and values with the sheets', and a bias [panels, queries, keys]."""
        assert self._offsets
        keys, values = [k], [v]
        biases = [q.new_zeros(len(q), q.shape[-2], 1).expand(-1, -1, k.shape[-2])]
        scale = torch.tensor(grid) / torch.tensor(self._locator.grid)
        for place, (layer, offsets) in enumerate(zip(lent, self._offsets, strict=True)):
            key, value = (x.to(k).expand(len(k), *x.shape[1:]) for x in (layer.keys, layer.values))
            count = key.shape[-2]
            weight = _WEIGHT_OF_ALL * math.prod(grid) / count
            if layout.move:
                frames = layout.frames[0] - self._sheets[place].frame
                key = layout.move(key, frames, offsets * scale.to(offsets.device))
                weight = _WEIGHT_OF_EACH
            bias = q.new_full((len(q), q.shape[-2]), math.log(self._likeness * weight))
            nearness = interpolate(self._log_regions[place], grid).flatten(1)
            bias[:, layout.image.start : layout.image.stop] += nearness
            keys.append(key)
            values.append(value)
            biases.append(bias[..., None].expand(-1, -1, count))
        return torch.cat(keys, -2), torch.cat(values, -2), torch.cat(biases, -1)


def _grid_of(tokens: int, latent: Grid) -> Grid:
    """A UNet halves the latent at each level, and rounds up."""
    for halvings in range(5):
        rows, columns = (-(-side // 2**halvings) for side in latent)
        if rows * columns == tokens:
            return rows, columns
    raise InputError(
        "A patch on this model, such as ToMe or Deep Shrink, changes how many tokens it attends "
        "to, so character sheets cannot be laid over them. Bypass it, or set likeness to 0."
    )
