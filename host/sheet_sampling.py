"""Wrappers around the host's model that let panels follow character sheets through attention."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import comfy.model_sampling
import comfy.sample
import comfy.samplers
import torch
from comfy.ldm.modules.attention import attention_pytorch
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ..attention.comfy_dit import OVERRIDE
from ..attention.sheet_picture import fitted
from ..attention.sheets import SHEET_NOISE, Following, LentSheet
from ..core.errors import InputError
from ..core.pictures import Sheet
from .images import to_batch
from .other_patches import switch_off_compiling
from .shared_sampling import KEY, NEVER_REACHED, apply_sharing, family_of

_WITH_THE_PROMPT = 0


def encoded_sheet(sheet: Sheet, vae: Any, start: Tensor) -> tuple[Tensor, Tensor]:
    """Its latent, of the same size as `start`, and the mask of its character."""
    height, width = (side * vae.spacial_compression_encode() for side in start.shape[-2:])
    picture, mask = fitted(sheet, (width, height))
    return vae.encode(to_batch(picture)), mask


def recorded(model: Any, latent: Tensor, mask: Tensor, prompt: list[Any]) -> LentSheet:
    """One step of the host's sampler on the nearly clean sheet."""
    lent, family = LentSheet(mask, (latent.shape[-2], latent.shape[-1])), family_of(model)
    patched = _patched(
        model, lambda *call, **extras: apply_sharing(family, lent, None, *call, **extras)
    )
    sigma = SHEET_NOISE / (1 + SHEET_NOISE) if _is_flow(model) else SHEET_NOISE
    sampler, sigmas = comfy.samplers.sampler_object("euler"), torch.tensor([sigma, 0])
    noise = comfy.sample.prepare_noise(latent, 0)
    comfy.sample.sample_custom(
        patched, noise, 1, sampler, sigmas, prompt, prompt, latent, disable_pbar=True, seed=0
    )
    if not lent.layers:
        raise InputError(NEVER_REACHED)
    return lent


def following(model: Any, sheets: Sequence[LentSheet], likeness: float) -> Any:
    """A clone of `model`, for one run of the sampler."""
    family, is_flow = family_of(model), _is_flow(model)
    attention = Following(sheets, likeness, model.load_device)

    def follow(apply_model: Any, x: Tensor, sigma: Tensor, *given: Any, **extras: Any) -> Tensor:
        has_prompt = [each == _WITH_THE_PROMPT for each in given[-1]["cond_or_uncond"]]
        if not any(has_prompt):
            return apply_model(x, sigma, *given, **extras)
        level = float(sigma[0])
        attention.begin_call(has_prompt, level / max(1 - level, 1e-6) if is_flow else level)
        return apply_sharing(family, attention, None, apply_model, x, sigma, *given, **extras)

    return _patched(model, follow)


def _patched(model: Any, around_model: Callable[..., Tensor]) -> Any:
    def uncompiled(sample: Any, *arguments: Any, **named: Any) -> Tensor:
        options = sample.class_obj.model_options["transformer_options"]
        switch_off_compiling(options)
        options[OVERRIDE] = partial(_with_bias, options.get(OVERRIDE))
        return sample(*arguments, **named)

    clone = model.clone()
    clone.add_wrapper_with_key(WrappersMP.OUTER_SAMPLE, KEY, uncompiled)
    clone.add_wrapper_with_key(WrappersMP.APPLY_MODEL, KEY, around_model)
    return clone


def _with_bias(earlier: Any, usual: Any, *given: Any, **named: Any) -> Tensor:
    """Sage attention, and others like it, may ignore a bias. torch's own does not."""
    if (given[4] if given[4:] else named.get("mask")) is not None:
        return attention_pytorch(*given, **named)
    return earlier(usual, *given, **named) if earlier else usual(*given, **named)


def _is_flow(model: Any) -> bool:
    """Then a sigma is the share of noise, and not its ratio to the picture."""
    return isinstance(model.get_model_object("model_sampling"), comfy.model_sampling.CONST)
