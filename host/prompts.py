"""From prompts to the host's conditioning: as plain text, and several to a batch."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..core import limits
from ..core.conditioning import stack_prompts
from ..core.errors import InputError
from ..core.words import unescaped

_SYNTAX = (("(", r"\("), (")", r"\)"), ("embedding:", "embedding :"), ("<|", "< |"))


def literal_tokens(clip: Any, prompt: str) -> dict[str, Any]:
    """The host reads no weights, embedding files or control tokens into these."""
    if clip is None:
        raise InputError("The checkpoint holds no text encoder. Connect a CLIP loader to clip.")
    limits.check_limit(
        len(prompt), limits.PROMPT_CHARACTERS, "characters in a prompt", "Shorten it."
    )
    prompt = unescaped(prompt)
    for syntax, text in _SYNTAX:
        prompt = prompt.replace(syntax, text)
    return clip.tokenize(prompt)


def stack_conditioning(
    prompts: Sequence[list[Any]],
    join: Callable[[Sequence[torch.Tensor]], torch.Tensor] = stack_prompts,
) -> list[Any]:
    """One row for each encoded prompt. A CLIP with scheduled hooks gives each several entries."""

    def stack(values: list[Any]) -> Any:
        return torch.cat(values) if isinstance(values[0], torch.Tensor) else values[0]

    stacked = []
    for entries in zip(*prompts, strict=True):
        tokens, extras = zip(*entries, strict=True)
        merged = {name: stack([each[name] for each in extras]) for name in extras[0]}
        stacked.append([join(tokens), merged])
    return stacked
