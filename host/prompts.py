"""From prompts to the host's conditioning: as plain text, and several to a batch."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..core import limits
from ..core.conditioning import pad_prompts, stack_prompts
from ..core.errors import InputError
from ..core.words import unescaped
from .panel_tokens import PanelTokens
from .panels import PANELS, Panels, PanelsCond

_CLIP_ENCODERS = {"l", "g", "h"}
_SYNTAX = (("(", r"\("), (")", r"\)"), ("embedding:", "embedding :"), ("<|", "< |"))


def literal_text(prompt: str) -> str:
    """The host reads no weights, embedding files or control tokens into this."""
    limits.check_limit(
        len(prompt), limits.PROMPT_CHARACTERS, "characters in a prompt", "Shorten it."
    )
    prompt = unescaped(prompt)
    for syntax, text in _SYNTAX:
        prompt = prompt.replace(syntax, text)
    return prompt


def literal_tokens(clip: Any, prompt: str) -> dict[str, Any]:
    if clip is None:
        raise InputError("The checkpoint holds no text encoder. Connect a CLIP loader to clip.")
    return clip.tokenize(literal_text(prompt))


def stack_conditioning(
    prompts: Sequence[list[Any]],
    join: Callable[[Sequence[torch.Tensor]], torch.Tensor] = stack_prompts,
) -> list[Any]:
    """One row for each encoded prompt. A CLIP with scheduled hooks gives each several entries."""
    stacked = []
    for entries in zip(*prompts, strict=True):
        tokens, extras = zip(*entries, strict=True)
        names = dict.fromkeys(name for each in extras for name in each)
        merged = {name: _stacked(name, [each.get(name) for each in extras]) for name in names}
        stacked.append([join(tokens), merged])
    return stacked


def panel_conditioning(
    prompts: Sequence[list[Any]], encoders: Sequence[str], casts: tuple[frozenset[str], ...]
) -> list[Any]:
    """The same for prompts of any lengths, with what the attention must know of them."""
    lengths = [entries[0][0].shape[1] for entries in prompts]
    is_padded = len(set(lengths)) > 1 and not set(encoders) <= _CLIP_ENCODERS
    if is_padded:
        prompts = [[_without_mask(entry, encoders) for entry in entries] for entries in prompts]

    def join(rows: Sequence[torch.Tensor]) -> torch.Tensor:
        # Padding stays where `Panels` says it is, so later tokens go after it.
        return PanelTokens.of(pad_prompts(rows).split(1) if is_padded else rows)

    conditioning = stack_conditioning(prompts, join)
    panels = Panels(casts, tuple(lengths) if is_padded else (), max(lengths))
    for _, extras in conditioning:
        extras["model_conds"] = {PANELS: PanelsCond(panels)}
    return conditioning


def can_share_a_batch(one: list[Any], other: list[Any]) -> bool:
    """Whether two encoded prompts stack as they are. Padding would change the pictures."""

    def agree(a: Any, b: Any) -> bool:
        if isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor):
            return a.shape == b.shape and a.ndim > 1 and len(a) == 1
        return _is_same(a, b)

    return len(one) == len(other) and all(
        agree(a, b) and all(agree(x.get(name), y.get(name)) for name in x | y)
        for (a, x), (b, y) in zip(one, other, strict=True)
    )


def _stacked(name: str, values: list[Any]) -> Any:
    if all(_is_same(values[0], each) for each in values) and not torch.is_tensor(values[0]):
        return values[0]
    if all(map(torch.is_tensor, values)):
        return torch.cat(values) if values[1:] else values[0]
    raise InputError(
        f"This text encoder gives each prompt its own {name}, so they cannot share a batch. "
        "Paint the panels with Story Board, at rate 0."
    )


def _is_same(one: Any, other: Any) -> bool:
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_is_same, one, other))
    return one is other or (isinstance(one, str | int | float) and one == other)


def _without_mask(entry: list[Any], encoders: Sequence[str]) -> list[Any]:
    tokens, extras = entry[0], dict(entry[1])
    if not extras.pop("attention_mask", torch.ones(1)).all():
        raise InputError(
            f"This text encoder ({', '.join(encoders)}) cannot put prompts of unequal length in a "
            "batch. Use SD1.5, SDXL, SD3, Flux, Flux.2, Qwen-Image or Z-Image."
        )
    return [tokens, extras]
