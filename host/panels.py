"""What travels with a story's conditioning, and the part of it that a batch of panels needs."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from comfy.conds import CONDConstant

from ..core.errors import InputError

PANELS = "atelier_panels"


@dataclass(frozen=True)
class Panels:
    casts: tuple[frozenset[str], ...]
    lengths: tuple[int, ...]
    """Each prompt's tokens, if they have been padded with zeros. Otherwise empty."""
    padded: int

    def check(self, images: int) -> None:
        if images != len(self.casts):
            raise InputError(
                f"The number of prompts ({len(self.casts)}) differs from the latent's batch size "
                f"({images}). Connect the count output of Encode Panel Prompts to batch_size "
                "on the empty latent."
            )


class PanelsCond(CONDConstant):
    """Raises an error where the host would repeat or drop prompts, or read padding as words.

    Our patch handles padding itself, and puts a plain constant in this one's place.
    """

    def process_cond(self, batch_size: int, **others: Any) -> "PanelsCond":
        self.cond.check(batch_size)
        if self.cond.lengths:
            raise InputError(
                "These prompts differ in length, and on this model only Consistent Self-Attention "
                "can batch them exactly. Connect it before the sampler; rate 0 shares nothing."
            )
        return self


def panels_in(entries: Sequence[dict[str, Any]] | None) -> list[Panels]:
    conds = (entry.get("model_conds", {}) for entry in entries or ())
    return [each[PANELS].cond for each in conds if PANELS in each]


class Slicer:
    """Cuts the sampler's conditioning down to some of its images.

    Like the host, it repeats whatever has fewer rows than there are images.
    """

    def __init__(self) -> None:
        self._controls: dict[tuple[int, tuple[int, ...]], Any] = {}

    def entry(self, entry: dict[str, Any], batch: Sequence[int]) -> dict[str, Any]:
        own = {
            **entry,
            "model_conds": {k: _cond(c, batch) for k, c in entry["model_conds"].items()},
        }
        if entry.get("mask") is not None:
            own["mask"] = _rows(entry["mask"], batch)
        if entry.get("control") is not None:
            own["control"] = self._control(entry["control"], tuple(batch))
        return own

    def _control(self, control: Any, batch: tuple[int, ...]) -> Any:
        """A ControlNet keeps its prepared hint, so each batch has a copy for the whole run."""
        if control is None:
            return None
        key = id(control), batch
        if key not in self._controls:
            own = self._controls[key] = copy.copy(control)
            own.previous_controlnet = self._control(control.previous_controlnet, batch)
            own.cond_hint_original = _hint(control.cond_hint_original, batch)
            own.extra_concat_orig = [_hint(each, batch) for each in control.extra_concat_orig]
        return self._controls[key]


def _cond(cond: Any, batch: Sequence[int]) -> Any:
    value = cond.cond
    if isinstance(value, Panels):
        lengths = tuple(value.lengths[n % len(value.lengths)] for n in batch if value.lengths)
        return CONDConstant(replace(value, lengths=lengths))
    return cond if isinstance(cond, CONDConstant) else cond._copy_with(_rows(value, batch))


def _hint(hint: torch.Tensor, batch: Sequence[int]) -> torch.Tensor:
    return hint if len(hint) == 1 else _rows(hint, batch)


def _rows(value: Any, batch: Sequence[int]) -> Any:
    if isinstance(value, list):
        return [_rows(each, batch) for each in value]
    return value[[image % len(value) for image in batch]]
