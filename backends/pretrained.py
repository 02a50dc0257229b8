"""Loads a transformers model from the model folders, under the runtime's memory manager."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ..core.protocols import Placement, Runtime
from .devices import WORKING_BYTES
from .load_errors import explained

_BATCH_TOKENS = 4096


@dataclass(frozen=True, repr=False)
class Pretrained:
    model: Any
    tokenizer: Any
    runtime: Runtime
    placement: Placement

    def batches(
        self, texts: Sequence[str], max_tokens: int
    ) -> Iterator[tuple[list[int], dict[str, torch.Tensor], list[bool]]]:
        """Tokenised texts of similar length: their indices, model inputs, and which were cut."""
        self.placement.load(WORKING_BYTES)
        # A text that spells out a special token must not act as one.
        options = {"split_special_tokens": True, "verbose": False}
        lengths = [len(ids) for ids in self.tokenizer(list(texts), **options).input_ids]
        waiting = sorted(range(len(texts)), key=lengths.__getitem__, reverse=True)
        while waiting:
            self.runtime.check_cancel()
            longest = min(lengths[waiting[0]], max_tokens)
            indices = [
                i for i in waiting[: _BATCH_TOKENS // longest or 1] if 2 * lengths[i] >= longest
            ]
            waiting = waiting[len(indices) :]
            inputs = self.tokenizer(
                [texts[i] for i in indices],
                padding=True,
                truncation=True,
                max_length=max_tokens,
                return_tensors="pt",
                **options,
            )
            cut = [lengths[i] > max_tokens for i in indices]
            yield indices, dict(inputs.to(self.placement.device)), cut

    @property
    def max_tokens(self) -> int:
        positions = getattr(self.model.config, "max_position_embeddings", 512)
        return min(self.tokenizer.model_max_length, positions)


def load_pretrained(
    model_class: Any, folder: Path, job: str, runtime: Runtime, **options: Any
) -> Pretrained:
    """A text model with its tokenizer. The arguments are those of `load_weights`."""
    from transformers import AutoTokenizer

    model = load_weights(model_class, folder, job, **options)
    with explained(folder, job):
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    return Pretrained(model, tokenizer, runtime, runtime.place(model))


def load_weights(
    model_class: Any,
    folder: Path,
    job: str,
    architecture: str = "",
    dtype: torch.dtype = torch.float32,
    **options: Any,
) -> Any:
    """Load the model in `folder`, which must have been saved as a class named `*architecture`.

    `job` completes "cannot serve as ...", and names the setting that chose the model.
    """
    from transformers import AutoConfig, __version__

    is_recent = tuple(map(int, __version__.split(".")[:2])) >= (4, 56)
    with explained(folder, job):
        json.loads((folder / "config.json").read_bytes(), object_hook=_without_remote_code)
        saved_as = AutoConfig.from_pretrained(folder, trust_remote_code=False).architectures
        if saved_as and not saved_as[0].endswith(architecture):
            raise ValueError(f"it is a {saved_as[0]}, not a model {architecture}")
        model, loading = model_class.from_pretrained(
            folder,
            trust_remote_code=False,
            output_loading_info=True,
            **{"dtype" if is_recent else "torch_dtype": dtype, **options},
        )
        # transformers fills missing weights at random, which would give noise for results.
        if missing := sorted(key for key in loading["missing_keys"] if "pooler" not in key):
            raise ValueError(f"it has no weights for {missing[0]}")
    return model.eval().requires_grad_(False)


def _without_remote_code(config: dict[str, Any]) -> dict[str, Any]:
    """Some transformers versions fetch and run a kernel that a config names by its hub id."""
    if any("implementation" in name and "/" in str(value) for name, value in config.items()):
        raise ValueError("its config names code to fetch from the hub")
    return config
