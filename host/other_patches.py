"""What other nodes may have done to a model, as far as it matters to sampling in batches."""

from collections.abc import Iterator
from typing import Any

from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ..core.errors import InputError
from .runtime import running_node, tell

_COMPILE_KEY = "torch.compile"
# By the name of the class in which the host defines each patch.
_NODE_NAMES = {
    "SelfAttentionGuidance": "Self-Attention Guidance",
    "TomePatchModel": "ToMe (TomePatchModel)",
    "HyperTile": "HyperTile",
}


def switch_off_compiling(options: dict[str, Any]) -> None:
    """A compiled model keeps the attention that it first saw.

    `options` are one run's own transformer options, so the model stays compiled for other runs.
    """
    wrappers = options.get("wrappers", {}).get(WrappersMP.APPLY_MODEL, {})
    if wrappers.pop(_COMPILE_KEY, None) is not None:
        tell(running_node(), "Torch Compile Model is left out: it would bypass the attention.")


def check_other_patches(options: dict[str, Any]) -> None:
    """Refuse those that keep or draw something for the whole story, which a batch would misread."""
    for name in _needing_one_batch(options):
        raise InputError(
            f"{name} needs all panels in one batch. On Consistent Self-Attention, raise batch "
            "to the number of panels, and reroll no reference."
        )


def _needing_one_batch(options: dict[str, Any]) -> Iterator[str]:
    if type(options.get("easycache")).__name__ == "EasyCacheHolder":
        yield "EasyCache"
    patches = [patch for own in options.get("patches", {}).values() for patch in own]
    for hint in (getattr(patch, "image", None) for patch in patches):
        if isinstance(hint, Tensor) and len(hint) > 1:
            yield "A model patch with a picture for each panel"
    # Another pack's self-attention patch cannot be inspected, so it is held to the same rule.
    replacements = options.get("patches_replace", {}).get("attn1", {}).values()
    for patch in [*options.get("patches", {}).get("attn1_patch", ()), *replacements]:
        owner = getattr(patch, "__qualname__", type(patch).__name__).partition(".")[0]
        yield _NODE_NAMES.get(owner, f"The self-attention patch {owner}")
