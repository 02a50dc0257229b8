"""Consistent self-attention for a ComfyUI UNet. It keeps no state between calls."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ..core.errors import InputError
from .consistent import SharedStep
from .settings import AttentionSettings


@dataclass(frozen=True)
class ComfyAttention:
    """A wrapper for the host's `apply_model`, which patches the up blocks for that one call."""

    settings: AttentionSettings
    seed: int
    up_blocks: int
    host_attention: Callable[..., Tensor]

    def __call__(
        self,
        apply_model: Callable[..., Tensor],
        x: Tensor,
        sigma: Tensor,
        concat: Any,
        context: Any,
        control: Any,
        options: dict[str, Any],
        **conditioning: Any,
    ) -> Tensor:
        panels = len(x) // len(options["cond_or_uncond"])
        step, steps = _current_step(options)
        if panels > 1 and self.settings.is_active(step, steps):
            options = self._patched(options, SharedStep(self.settings, self.seed, step, panels))
        return apply_model(x, sigma, concat, context, control, options, **conditioning)

    def _patched(self, options: dict[str, Any], shared: SharedStep) -> dict[str, Any]:
        def replacement(q: Tensor, k: Tensor, v: Tensor, block: dict[str, Any]) -> Tensor:
            def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
                return self.host_attention(
                    q,
                    k,
                    v,
                    block["n_heads"],
                    attn_precision=block["attn_precision"],
                    transformer_options=block,
                )

            return shared.attend(q, k, v, attention)

        replaced = options.get("patches_replace", {})
        others = replaced.get("attn1", {})
        if any(block[0] == "output" for block in others):
            raise InputError(
                "Another patch on this model already replaces self-attention in the up blocks. "
                "Keep one of the two patches."
            )
        ours = {("output", block): replacement for block in range(self.up_blocks)}
        return {**options, "patches_replace": {**replaced, "attn1": others | ours}}


def _current_step(options: dict[str, Any]) -> tuple[int, int]:
    """Samplers may call the model between two scheduled sigmas, or several times at one."""
    schedule = options["sample_sigmas"]
    steps = len(schedule) - 1
    reached = int((schedule >= options["sigmas"][0] * (1 - 1e-4)).sum())
    return min(max(reached - 1, 0), steps - 1), steps
