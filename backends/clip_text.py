"""open_clip's text tower on just the tokens that there are.

The tower is causal and reads its result at the end token, so the padding up to 77 tokens
changes neither that result nor its gradient.
"""

import copy
from collections.abc import Callable
from contextlib import nullcontext
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from .cpu_linear import speed_up

_Reshape = Callable[[Tensor], Tensor]


def encode_tokens(model: Any, tokens: Tensor) -> Tensor:
    """Unit vectors for [texts, length] token ids, padded with zeros."""
    return _encode(model, model.token_embedding(tokens), tokens.argmax(1))


def _encode(
    model: Any, embedded: Tensor, ends: Tensor | None = None, shared: Tensor | None = None
) -> Tensor:
    length, dtype = embedded.shape[1], model.ln_final.weight.dtype
    pack, unpack = _packing(shared, length)
    x = pack((embedded + model.positional_embedding[:length]).to(dtype))
    *blocks, last = model.transformer.resblocks
    for block in blocks:
        x = x + block.attn.out_proj(pack(_attend(block.attn, block.ln_1(x), unpack)))
        x = x + block.mlp(block.ln_2(x))
    # Past the last attention, the end token alone counts.
    rows = torch.arange(len(embedded), device=x.device)
    end = (slice(None), -1) if ends is None else (rows, ends)
    x = unpack(x)[end] + last.attn.out_proj(_attend(last.attn, last.ln_1(x), unpack)[end])
    x = model.ln_final(x + last.mlp(last.ln_2(x)))
    return nn.functional.normalize((x @ model.text_projection).float(), dim=-1)


def _packing(shared: Tensor | None, length: int) -> tuple[_Reshape, _Reshape]:
    """Between [texts, length, width] and the states that differ from the first text's.

    Each text starts with `shared` tokens of the first, whose states are then the same too.
    """
    if shared is None:
        return lambda x: x, lambda x: x
    places = torch.arange(length, device=shared.device)
    is_own = places >= shared[:, None]
    is_own[0] = True
    own = is_own.nonzero(as_tuple=True)
    grid = (is_own.flatten().cumsum(0) - 1).view_as(is_own).where(is_own, places)
    return lambda x: x[own], lambda x: nn.functional.embedding(grid, x)


def _attend(layer: Any, x: Tensor, unpack: _Reshape) -> Tensor:
    """open_clip's own layer projects three times, and its CPU kernel is slow on so few tokens."""
    if isinstance(layer, _OwnAttention):
        projected = unpack(layer.in_proj(x))
    else:
        projected = unpack(nn.functional.linear(x, layer.in_proj_weight, layer.in_proj_bias))
    q, k, v = projected.unflatten(-1, (3, layer.num_heads, -1)).permute(2, 0, 3, 1, 4)
    with sdpa_kernel(SDPBackend.MATH) if x.is_cpu else nullcontext():
        mixed = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    return mixed.transpose(1, 2).flatten(2)


class _OwnAttention(nn.Module):
    """The weights of torch's attention layer as two plain linear layers."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.num_heads, self.out_proj = layer.num_heads, layer.out_proj
        self.in_proj = nn.Linear(1, 1, device="meta")
        self.in_proj.weight, self.in_proj.bias = layer.in_proj_weight, layer.in_proj_bias


class OpenClipTower:
    """Holds its own copy of the weights: ones made in inference mode cannot carry a gradient."""

    def __init__(
        self, model: Any, tokenizer: Any, dtype: torch.dtype, cuda_graphs: bool = True
    ) -> None:
        self._parts = nn.Module()
        for name in ("transformer", "ln_final", "text_projection"):
            setattr(self._parts, name, _copied(getattr(model, name), dtype))
        transformer: Any = self._parts.transformer
        for block in transformer.resblocks:
            block.attn = _OwnAttention(block.attn)
        speed_up(transformer, with_gradients=True)
        self._parts.positional_embedding = model.positional_embedding.clone()
        self._tokenizer, self.dtype, self.cuda_graphs = tokenizer, dtype, cuda_graphs
        table = model.token_embedding.weight
        self.embeddings = table[: tokenizer.sot_token_id].clone()
        self._start, self._end = table[[tokenizer.sot_token_id, tokenizer.eot_token_id]].clone()
        self.spellings = _spellings(tokenizer)
        self.weights = sum(weight.numel() for weight in model.transformer.parameters())
        self.max_tokens = model.context_length - 2

    def tokenize(self, text: str) -> list[int]:
        return [token for token in self._tokenizer.encode(text) if token < len(self.embeddings)]

    def product_with(self, table: Tensor) -> Callable[[Tensor], Tensor]:
        layer = nn.Linear(1, 1, bias=False, device="meta")
        layer.weight = nn.Parameter(table, requires_grad=False)
        speed_up(holder := nn.Sequential(layer))
        return holder

    def encode(self, embeddings: Tensor, shared: Tensor | None = None) -> Tensor:
        start, end = (token.expand(len(embeddings), 1, -1) for token in (self._start, self._end))
        whole = torch.cat([start, embeddings, end], dim=1)
        return _encode(self._parts, whole, shared=None if shared is None else shared + 1)


def _copied(part: nn.Module | nn.Parameter, dtype: torch.dtype) -> Any:
    """Weights are cast as they are copied, so that no second float32 copy is ever held."""
    weights = part.parameters() if isinstance(part, nn.Module) else [part]
    cast = {id(w): nn.Parameter(w.to(dtype, copy=True), requires_grad=False) for w in weights}
    return copy.deepcopy(part, cast)


@lru_cache(maxsize=1)
def _spellings(tokenizer: Any) -> tuple[str, ...]:
    return tuple(tokenizer.decode([token]) for token in range(tokenizer.sot_token_id))
