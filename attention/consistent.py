"""Consistent self-attention: Eq. 1-3 of PoemTale Diffusion."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from ..core.seeds import derive_seed
from .plan import Sources


class Attention(Protocol):
    """Eq. 1 as the host computes it. Tokens are the last dimension but one, in and out."""

    def __call__(self, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None = None) -> Tensor:
        """`bias` is [images, queries, keys], and is added to the scores."""


def sample_tokens(seed: int, step: int, reference: int, tokens: int, rate: float) -> Tensor:
    """RandSample of Eq. 2: which of one reference's `tokens` are shared at `step`."""
    generator = torch.Generator().manual_seed(derive_seed(seed, step, reference, tokens))
    return torch.randperm(tokens, generator=generator)[: round(rate * tokens)].sort().values


@dataclass(frozen=True)
class Layout:
    """Where the tokens stand in a layer that joins text and image."""

    image: range
    padding: Sequence[range] = ()
    """For each image of the batch, the tokens that only fill its prompt up to the longest."""
    grid: tuple[int, int] | None = None
    """The image's rows and columns of tokens."""
    move: Callable[[Tensor, int, Tensor], Tensor] | None = None
    """With RoPE: moves keys by a number of frames, and by rows and columns [1 or images, 2]."""
    frames: Sequence[int] = (0,)
    """The number of each image's frame, or one for all."""

    def beside(self, keys: Tensor, lender: int, borrower: int) -> Tensor:
        """A borrowed key would have the very position of one of the borrower's tokens, and RoPE
        would make that token copy it. So it is moved one image to the right.
        """
        if not (self.move and self.grid):
            return keys
        frames = self.frames[borrower] - self.frames[lender] if self.frames[1:] else 0
        return self.move(keys, frames, torch.tensor([[0, self.grid[1]]]))


class Sharing(Protocol):
    """What takes the place of a model's self-attention."""

    def attend(
        self, q: Tensor, k: Tensor, v: Tensor, attention: Attention, layout: Layout | None = None
    ) -> Tensor: ...


class SharedStep:
    """Consistent self-attention for one call of the denoiser on a `batch` of a story's images.

    Layers of one size share the same tokens, as do the conditional and unconditional passes,
    so it makes no difference whether the host joins those passes or runs them apart.
    """

    def __init__(
        self,
        sources: Sources,
        batch: Sequence[int],
        rate: float,
        seed: int,
        step: int,
        names: Sequence[int] = (),
    ) -> None:
        """Which tokens an image lends depends on its number, or on its entry in `names`."""
        self._rate, self._seed, self._step, self._batch = rate, seed, step, batch
        self._names = [names[image] for image in batch] if names else batch
        self._lenders = [[batch.index(s) for s in sources[image] if rate] for image in batch]
        self._indices: dict[tuple[int, range], Tensor] = {}
        self.has_run = False

    @property
    def shares(self) -> bool:
        return any(self._lenders)

    def attend(
        self, q: Tensor, k: Tensor, v: Tensor, attention: Attention, layout: Layout | None = None
    ) -> Tensor:
        """Eq. 3. Each tensor is [passes * images, ..., tokens, channels], already projected.

        Projection works token by token, so gathering projected tokens gives K_P and V_P. One
        image is attended at a time, so the joined keys of the whole batch never exist at once.
        """
        self.has_run = True
        layout = layout or Layout(range(k.shape[-2]))
        q, k, v = (x.unflatten(0, (-1, len(self._batch))) for x in (q, k, v))
        lent = {
            lender: [
                x[:, lender].index_select(-2, self._sampled(lender, layout, x)) for x in (k, v)
            ]
            for lender in set().union(*self._lenders)
        }
        outputs = []
        for own, lenders in enumerate(self._lenders):
            gap = layout.padding[own] if layout.padding else range(0)
            keys, values = (
                [x[:, own, ..., : gap.start, :], x[:, own, ..., gap.stop :, :]] for x in (k, v)
            )
            for lender in lenders:
                key, value = lent[lender]
                keys.append(layout.beside(key, lender, own))
                values.append(value)
            outputs.append(attention(q[:, own], torch.cat(keys, -2), torch.cat(values, -2)))
        return torch.stack(outputs, dim=1).flatten(0, 1)

    def _sampled(self, lender: int, layout: Layout, like: Tensor) -> Tensor:
        """The indices of S in Eq. 2."""
        key, image = (lender, layout.image), layout.image
        if key not in self._indices:
            drawn = sample_tokens(
                self._seed, self._step, self._names[lender], len(image), self._rate
            )
            self._indices[key] = (image.start + drawn).to(like.device)
        return self._indices[key]
