"""Consistent self-attention: Eq. 1-3 of PoemTale Diffusion."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..core.seeds import derive_seed
from .settings import AttentionSettings

Attention = Callable[[Tensor, Tensor, Tensor], Tensor]
"""Eq. 1 as the host computes it, on queries, keys and values of [images, tokens, channels]."""


def sample_tokens(seed: int, step: int, reference: int, tokens: int, rate: float) -> Tensor:
    """RandSample of Eq. 2: which of one reference's `tokens` are shared at `step`."""
    generator = torch.Generator().manual_seed(derive_seed(seed, step, reference, tokens))
    return torch.randperm(tokens, generator=generator)[: round(rate * tokens)].sort().values


class SharedStep:
    """Consistent self-attention for one call of the denoiser.

    Layers of one size share the same tokens, as do the conditional and unconditional passes,
    so it makes no difference whether the host joins those passes or runs them apart.
    """

    def __init__(self, settings: AttentionSettings, seed: int, step: int, panels: int) -> None:
        self._rate, self._seed, self._step, self._panels = settings.rate, seed, step, panels
        self._references = min(settings.references or panels, panels)
        self._indices: dict[int, Tensor] = {}

    def attend(self, q: Tensor, k: Tensor, v: Tensor, attention: Attention) -> Tensor:
        """Eq. 3. Each tensor is [passes * panels, tokens, channels], already projected.

        Projection works token by token, so gathering projected tokens gives K_P and V_P.
        """
        q, k, v = (x.unflatten(0, (-1, self._panels)) for x in (q, k, v))
        shared_k, shared_v = self._sampled(k), self._sampled(v)
        count = self._references

        def attend_with(panels: slice, references: list[int]) -> Tensor:
            keys = _joined(k[:, panels], shared_k, references)
            values = _joined(v[:, panels], shared_v, references)
            return attention(q[:, panels].flatten(0, 1), keys, values).unflatten(0, (len(q), -1))

        # A reference borrows from the other references. The remaining panels borrow from all.
        everyone = list(range(count))
        outputs = [attend_with(slice(i, i + 1), everyone[:i] + everyone[i + 1 :]) for i in everyone]
        if count < self._panels:
            outputs.append(attend_with(slice(count, None), everyone))
        return torch.cat(outputs, dim=1).flatten(0, 1)

    def _sampled(self, x: Tensor) -> list[Tensor]:
        """S of Eq. 2: for each reference, [passes, 1, sampled tokens, channels]."""
        tokens = x.shape[2]
        if tokens not in self._indices:
            drawn = [
                sample_tokens(self._seed, self._step, reference, tokens, self._rate)
                for reference in range(self._references)
            ]
            self._indices[tokens] = torch.stack(drawn).to(x.device)
        return [
            x[:, i : i + 1].index_select(2, rows) for i, rows in enumerate(self._indices[tokens])
        ]


def _joined(own: Tensor, shared: list[Tensor], references: list[int]) -> Tensor:
    """P of Eq. 3: each panel's own tokens followed by the borrowed ones."""
    borrowed = [shared[i].expand(-1, own.shape[1], -1, -1) for i in references]
    return torch.cat([own, *borrowed], dim=2).flatten(0, 1)
