"""Consistent self-attention in the up blocks of a ComfyUI UNet."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from ..core.errors import InputError
from .consistent import Sharing


def unet_options(
    options: dict[str, Any], shared: Sharing, unet: Any, host_attention: Callable[..., Tensor]
) -> dict[str, Any]:
    """The host's transformer options, patched for one call."""

    def replacement(q: Tensor, k: Tensor, v: Tensor, block: dict[str, Any]) -> Tensor:
        if len(q) != len(k):
            raise InputError(
                "HyperTile, or a patch like it, cuts pictures into tiles, which Consistent "
                "Self-Attention cannot share between panels. Keep one of the two."
            )

        def attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None = None) -> Tensor:
            heads, precision = block["n_heads"], block["attn_precision"]
            return host_attention(
                q, k, v, heads, mask=bias, attn_precision=precision, transformer_options=block
            )

        return shared.attend(q, k, v, attention)

    replaced = options.get("patches_replace", {})
    others = replaced.get("attn1", {})
    if any(block[0] == "output" for block in others):
        raise InputError(
            "Another patch on this model already replaces self-attention in the up blocks. "
            "Keep one of the two patches."
        )
    ours = {("output", block): replacement for block in range(len(unet.output_blocks))}
    return {**options, "patches_replace": {**replaced, "attn1": others | ours}}
