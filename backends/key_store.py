"""Keys and values for rows of tokens with a shared start, and the attention that reads them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

ATTENTION = "prompt_atelier"
_SPARE_TOKENS = 128
_stepping: ContextVar["KeyStore"] = ContextVar("stepping")


def attention(
    layer: Any, q: Tensor, k: Tensor, v: Tensor, mask: Any, scaling: float, **others: Any
) -> tuple[Tensor, None]:
    """As transformers calls it: from [1, heads, tokens, width] to [1, tokens, heads, width]."""
    return _stepping.get().attend(layer.layer_idx, q[0] * scaling, k[0], v[0])[None], None


class KeyStore:
    def __init__(self, model: Any, shifts: Sequence[int], shared: Tensor | None = None) -> None:
        """`shared` is the start of every row, as [layers, 2, heads, tokens, width]."""
        config = model.config.get_text_config()
        width = (
            getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        )
        shape = config.num_hidden_layers, 2, len(shifts), config.num_key_value_heads, 0, width
        self._own = torch.zeros(shape, dtype=model.dtype, device=model.device)
        self.shared = self._own[:, :, 0] if shared is None else shared
        self._shifts, self._lengths = list(shifts), [0] * len(shifts)

    def states(self, row: int) -> Tensor:
        """Those after the shared start."""
        return self._own[:, :, row, :, : self._lengths[row]]

    def put(self, row: int, states: Tensor) -> None:
        self.reserve(states.shape[-2])
        self._lengths[row] = states.shape[-2]
        self.states(row).copy_(states)

    def reserve(self, tokens: int) -> None:
        """With room to spare, so that the store is seldom copied."""
        if (lacking := tokens - self._own.shape[-2]) > 0:
            spare = max(_SPARE_TOKENS, self._own.shape[-2] // 4)
            self._own = torch.nn.functional.pad(self._own, (0, 0, 0, lacking + spare))

    def select(self, rows: list[int]) -> None:
        self._own = self._own[:, :, rows]
        self._shifts = [self._shifts[row] for row in rows]
        self._lengths = [self._lengths[row] for row in rows]

    @contextmanager
    def step(self, counts: Sequence[int]) -> Iterator[Tensor]:
        """Around a call of the model on `counts` new tokens for each row. Gives their positions."""
        device, before = self._own.device, torch.tensor(self._lengths)
        self._lengths = [length + new for length, new in zip(self._lengths, counts, strict=True)]
        self.reserve(max(self._lengths))
        rows = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
        columns = torch.cat([torch.arange(count) for count in counts])
        places = before[rows] + columns
        self._rows, self._columns, self._places = (x.to(device) for x in (rows, columns, places))
        last_seen = before[:, None] + torch.arange(max(counts))
        is_hidden = torch.arange(max(self._lengths)) > last_seen[..., None]
        self._is_hidden = is_hidden[None, :, None].to(device)
        earlier = _stepping.set(self)
        try:
            yield (self.shared.shape[-2] + places + torch.tensor(self._shifts)[rows]).to(device)
        finally:
            _stepping.reset(earlier)

    def attend(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """Each is [heads, new tokens, width]. Several heads of `q` share one of `k` and `v`."""
        _, rows, _, columns, longest = self._is_hidden.shape
        heads, _, width = k.shape
        self._own[layer, :, self._rows, :, self._places] = torch.stack([k, v]).permute(2, 0, 1, 3)
        own_keys, own_values = self._own[layer, ..., :longest, :]
        shared_keys, shared_values = self.shared[layer]

        grid = q.new_zeros(heads, rows, len(q) // heads, columns, width)
        grid[:, self._rows, :, self._columns] = q.unflatten(0, (heads, -1)).permute(2, 0, 1, 3)
        # All rows meet the shared start in one product, so it is read from memory once.
        on_shared = (grid.flatten(1, 3) @ shared_keys.mT).view(
            *grid.shape[:4], shared_keys.shape[1]
        )
        by_row = grid.transpose(0, 1).flatten(2, 3)
        on_own = (by_row @ own_keys.mT).unflatten(2, (-1, columns)).transpose(0, 1)
        scores = torch.cat([on_shared, on_own.masked_fill_(self._is_hidden, -torch.inf)], dim=-1)
        to_shared, to_own = scores.softmax(-1).split([on_shared.shape[-1], longest], dim=-1)

        mixed = (to_shared.flatten(1, 3) @ shared_values).view_as(grid)
        from_own = to_own.transpose(0, 1).flatten(2, 3) @ own_values
        mixed += from_own.unflatten(2, (-1, columns)).transpose(0, 1)
        return mixed[:, self._rows, :, self._columns].flatten(1, 2)
