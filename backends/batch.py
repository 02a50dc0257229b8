"""A causal language model's cache, for rows of tokens that advance together, in any
architecture. `PackedBatch` is faster, for those that it knows.
"""

import inspect
from functools import cached_property
from typing import Any

import torch

from ..core.protocols import Runtime
from .packed import common_length

# Prompts are read in pieces of about this many tokens, so that Cancel is noticed in between.
_PREFILL_TOKENS = 512


class Batch:
    def __init__(self, model: Any, runtime: Runtime) -> None:
        self._model = model
        self._runtime = runtime
        # transformers 5 renames this argument and the matching output.
        takes_cache = "cache" in inspect.signature(model.forward).parameters
        self._cache_name = "cache" if takes_cache else "past_key_values"
        self._cache: Any = None
        self._mask = torch.ones(1, 0, dtype=torch.long, device=model.device)

    def start(self, prompts: list[list[int]]) -> torch.Tensor:
        """Read whole prompts, and return the logits after each."""
        shared = 0
        if len(prompts) > 1 and self.skips_padding:
            shared = common_length([prompt[:-1] for prompt in prompts])
        if shared:
            self.read([prompts[0][:shared]])
        self.select([0] * len(prompts))
        return self.read([prompt[shared:] for prompt in prompts])

    def select(self, rows: list[int]) -> None:
        index = torch.tensor(rows, device=self._mask.device)
        self._mask = self._mask[index]
        if self._cache is not None:
            self._cache.reorder_cache(index)

    def read(self, tokens: list[list[int]]) -> torch.Tensor:
        """Feed each row its next tokens, padded on the left. Returns logits [rows, vocabulary]."""
        width = max(map(len, tokens))
        padded = [[-1] * (width - len(row)) + row for row in tokens]
        step = max(1, _PREFILL_TOKENS // len(tokens))
        for piece in torch.tensor(padded, device=self._mask.device).split(step, dim=1):
            self._runtime.check_cancel()
            self._mask = torch.cat([self._mask, (piece >= 0).long()], dim=1)
            output = self._model(
                input_ids=piece.clamp(min=0),
                attention_mask=self._mask,
                position_ids=(self._mask.cumsum(1) - 1).clamp(min=0)[:, -piece.shape[1] :],
                use_cache=True,
                logits_to_keep=1,
                **{self._cache_name: self._cache},
            )
            self._cache = output[self._cache_name]
        return output.logits[:, -1]

    def read_on(self, tokens: torch.Tensor) -> torch.Tensor:
        """Feed the last tokens [rows, width], padded on the right. Returns all their logits."""
        self._runtime.check_cancel()
        return self._model(input_ids=tokens, **{self._cache_name: self._cache}).logits

    @cached_property
    def skips_padding(self) -> bool:
        """Padding after a shared start is invisible to full attention alone."""
        config = self._model.config.get_text_config()
        layers = getattr(config, "layer_types", None)
        if layers:
            return set(layers) == {"full_attention"}
        return not getattr(config, "sliding_window", None)
