"""Stops the host's sampler part of the way, and later goes on exactly where it stopped.

A sampler's state, such as its earlier steps or its noise, cannot be saved. So the model's outputs
are: to go on, the sampler starts again and is handed those, which costs next to nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from .other_patches import keeps_state

_KEY = "atelier_sketch"
# With fewer steps, the first estimate that says anything comes too late to save work.
_LEAST_STEPS = 16


class Paused(Exception):
    """Ends a run of the sampler."""


@dataclass
class Beginning:
    """One picture's sampling so far."""

    outputs: list[list[Tensor]] = field(default_factory=list)
    """For each call of the model, its output under each prompt."""
    estimates: dict[int, Tensor] = field(default_factory=dict)
    """The expected latent, by the number of steps."""

    @property
    def bytes(self) -> int:
        return sum(each.nbytes for call in self.outputs for each in call)


def can_sketch(model: Any, steps: int) -> bool:
    return steps >= _LEAST_STEPS and not keeps_state(model)


def resuming(model: Any, beginnings: Sequence[Beginning], records: bool) -> Any:
    """A clone of `model` for one run on a batch. All `beginnings` must be equally long."""
    calls = 0

    def recalled(denoise: Any, inner: Any, conds: Any, x: Tensor, *rest: Any) -> list[Tensor]:
        nonlocal calls
        calls += 1
        if calls <= len(beginnings[0].outputs):
            by_prompt = zip(*(each.outputs[calls - 1] for each in beginnings), strict=True)
            return [torch.stack(own).to(x.device) for own in by_prompt]
        outputs = denoise(inner, conds, x, *rest)
        for row, beginning in enumerate(beginnings if records else ()):
            beginning.outputs.append([each[row].to("cpu", copy=True) for each in outputs])
        return outputs

    clone = model.clone()
    clone.add_wrapper_with_key(WrappersMP.CALC_COND_BATCH, _KEY, recalled)
    return clone
