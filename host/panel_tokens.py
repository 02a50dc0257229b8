"""A batch of encoded prompts to which stock nodes can add tokens."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..core.conditioning import stack_prompts
from ..core.errors import InputError


class PanelTokens(Tensor):
    """[panels, tokens, width].

    Conditioning (Concat) and Apply Style Model append one row of tokens with `torch.cat`, which
    would fail on a batch. Here every panel gets that row. All other operations give plain tensors.
    """

    rows: list[Tensor]

    @classmethod
    def of(cls, rows: Sequence[Tensor]) -> "PanelTokens":
        """`rows` are the prompts, each [1, tokens, width]."""
        tokens = stack_prompts(rows).as_subclass(cls)
        tokens.rows = list(rows)
        return tokens

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is torch.cat and (args[1] if args[1:] else kwargs.get("dim")) == 1:
            return _appended(*args[0])
        with torch._C.DisableTorchFunctionSubclass():  # torch's documented way for a subclass.
            return func(*args, **kwargs)


def _appended(first: Tensor, *others: Tensor) -> Tensor:
    if not isinstance(first, PanelTokens):
        raise InputError(
            "Conditioning (Concat) keeps the settings of conditioning_to alone, so the panels "
            "would be lost. Connect Encode Panel Prompts to conditioning_to."
        )
    added = [_rows_to_add(each, len(first.rows)) for each in others]
    rows = [torch.cat(parts, dim=1) for parts in zip(first.rows, *added, strict=True)]
    return PanelTokens.of(rows)


def _rows_to_add(tokens: Tensor, panels: int) -> list[Tensor]:
    rows = tokens.rows if isinstance(tokens, PanelTokens) else list(tokens.split(1))
    if len(rows) not in (1, panels):
        raise InputError(
            f"Conditioning (Concat) cannot add {len(rows)} prompts to {panels} panels. "
            "Add one prompt, or one for each panel."
        )
    return rows * (panels // len(rows))
