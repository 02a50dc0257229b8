"""Wrappers around the host's sampler that let images borrow from each other, a batch at a time.

The sampler sees all of its latents, which are small, and the model sees a few. So the batch size
changes nothing in the pictures, with any sampler.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from comfy.ldm.modules.attention import optimized_attention
from comfy.ldm.modules.diffusionmodules.openaimodel import UNetModel
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ..attention.comfy_dit import FAMILIES
from ..attention.comfy_unet import unet_options
from ..attention.consistent import SharedStep, Sharing
from ..attention.plan import Sources, plan_batches
from ..attention.settings import AttentionSettings
from ..core.errors import InputError
from .other_patches import check_other_patches, switch_off_compiling
from .panels import PANELS, Panels, Slicer

KEY = "atelier_consistent_attention"
SUPPORTED = "SD1.5, SDXL, SD3, Flux, Flux.2, Qwen-Image or Z-Image"
NEVER_REACHED = (
    "Consistent Self-Attention was never reached, so nothing was shared. Another node has "
    "compiled or replaced the model's attention. Bypass that node."
)
# Both go through the transformer options, which the host copies for each run.
_PLAN, _STEP = "atelier_plan", "atelier_step"

Trail = list[tuple[float, Tensor]]
"""How one image came about: for each call of the model, its sigma and the image's latent."""


@dataclass
class Plan:
    """One run of the sampler.

    The images are the sampler's own, and after them those `replayed` from an earlier run, which
    only lend. `sources`, `rows` and `names` have an entry for each.
    """

    sources: Sources
    wanted: Sequence[int]
    rows: Sequence[int]
    """Each image's row in the conditioning."""
    names: Sequence[int]
    """What decides which of its tokens each image lends."""
    replayed: Sequence[Trail] = ()
    recorded: dict[int, Trail] = field(default_factory=dict)
    """Filled during the run, for the images that are its keys."""
    slicer: Slicer = field(default_factory=Slicer)
    calls: int = 0
    reached: list[bool] = field(default_factory=list)
    """For each batch that was to share tokens, whether the model really reached our attention."""

    def images(self, x: Tensor, sigma: float) -> Tensor:
        """The latents of all images, for the next call of the model."""
        for image, trail in self.recorded.items():
            trail.append((sigma, x[image].to("cpu", copy=True)))
        earlier = [trail[self.calls] for trail in self.replayed if self.calls < len(trail)]
        if [at for at, _ in earlier] != [sigma] * len(self.replayed):
            raise InputError(
                "This sampler picks its own steps, so a picture cannot borrow from one that was "
                "painted earlier. Choose another sampler."
            )
        self.calls += 1
        return torch.cat([x, *(latent[None].to(x) for _, latent in earlier)])


def family_of(model: Any) -> str:
    """The name of the host's config for `model`, if the attention supports it."""
    config = model.model.model_config
    family, is_video = type(config).__name__, config.unet_config.get("use_temporal_attention")
    if family in FAMILIES or (isinstance(model.model.diffusion_model, UNetModel) and not is_video):
        return family
    raise InputError(
        f"Consistent Self-Attention does not support {family} models. Connect {SUPPORTED}, or "
        "where a story is painted, set its rate and likeness to 0."
    )


@dataclass(frozen=True)
class SharedSampling:
    settings: AttentionSettings
    seed: int
    family: str

    def patched(self, model: Any, sample: Callable[..., Tensor]) -> Any:
        """A clone of `model`. `sample` wraps its whole run, and must call `run` with a plan."""
        wrappers = {
            WrappersMP.OUTER_SAMPLE: sample,
            WrappersMP.PREPARE_SAMPLING: self._prepare,
            WrappersMP.CALC_COND_BATCH: self._in_batches,
            WrappersMP.APPLY_MODEL: self._apply_model,
        }
        patched = unpatched(model)  # A second patch replaces the first.
        for kind, wrapper in wrappers.items():
            patched.add_wrapper_with_key(kind, KEY, wrapper)
        return patched

    def run(self, plan: Plan, sample: Any, *arguments: Any, **named: Any) -> Tensor:
        options = sample.class_obj.model_options["transformer_options"]
        switch_off_compiling(options)
        if plan.replayed or len(self._batches(plan)) > 1:
            check_other_patches(options)
        options[_PLAN] = plan
        sampled = sample(*arguments, **named)
        if plan.reached and not any(plan.reached):
            raise InputError(NEVER_REACHED)
        return sampled

    def _batches(self, plan: Plan) -> list[list[int]]:
        return plan_batches(plan.sources, plan.wanted, self.settings.batch)

    def _prepare(self, prepare: Any, model: Any, shape: Any, *rest: Any, **named: Any) -> Any:
        """The host would otherwise clear memory for the whole story at once."""
        largest = max(map(len, self._batches(named["model_options"]["transformer_options"][_PLAN])))
        return prepare(model, (largest, *shape[1:]), *rest, **named)

    def _in_batches(
        self, denoise: Any, model: Any, conds: Any, x: Tensor, sigma: Tensor, options: Any
    ) -> list[Tensor]:
        shared_options = options["transformer_options"]
        plan: Plan = shared_options[_PLAN]
        step, steps = _step_of(sigma, shared_options["sample_sigmas"])
        rate = self.settings.rate_at(step, steps)
        sources = plan.sources if rate else [()] * len(plan.sources)
        # The sampler's own references are denoised in the plain steps too, to be there later.
        needed = sorted({n for batch in self._batches(plan) for n in batch if n < len(x)})
        images, outputs = plan.images(x, float(sigma[0])), [x.clone() for _ in conds]
        for batch in plan_batches(sources, needed, self.settings.batch):
            shared = SharedStep(sources, batch, rate, self.seed, step, plan.names)
            own = {**options, "transformer_options": {**shared_options, _STEP: shared}}
            rows = [plan.rows[image] for image in batch]
            sliced = [each and [plan.slicer.entry(entry, rows) for entry in each] for each in conds]
            sigmas = sigma.expand(len(x))[[image % len(x) for image in batch]]
            results = denoise(model, sliced, images[batch], sigmas, own)
            if shared.shares:
                plan.reached.append(shared.has_run)
            sampled = [image for image in batch if image < len(x)]  # They come first in a batch.
            for output, result in zip(outputs, results, strict=True):
                output[sampled] = result[: len(sampled)]
        return outputs

    def _apply_model(
        self,
        apply_model: Any,
        x: Tensor,
        sigma: Tensor,
        concat: Any,
        context: Any,
        control: Any,
        options: dict[str, Any],
        **extras: Any,
    ) -> Tensor:
        if _STEP not in options:
            raise InputError(
                "This sampler calls the model in its own way, which Consistent Self-Attention "
                "cannot follow. Use KSampler or SamplerCustom."
            )
        shared, panels = options[_STEP], extras.pop(PANELS, None)
        given = x, sigma, concat, context, control, options
        if not (shared.shares or (panels and panels.lengths)):
            return apply_model(*given, **extras)
        return apply_sharing(self.family, shared, panels, apply_model, *given, **extras)


def apply_sharing(
    family: str,
    shared: Sharing,
    panels: Panels | None,
    apply_model: Any,
    x: Tensor,
    sigma: Tensor,
    concat: Any,
    context: Any,
    control: Any,
    options: dict[str, Any],
    **extras: Any,
) -> Tensor:
    """One call of the model, with `shared` in place of its self-attention."""
    model = apply_model.class_obj.diffusion_model
    if family not in FAMILIES:
        patched = unet_options(options, shared, model, optimized_attention)
        return apply_model(x, sigma, concat, context, control, patched, **extras)
    if (mask := extras.get("attention_mask")) is not None and (mask == 1).all():
        del extras["attention_mask"]  # It hides nothing, and would not fit the joined keys.
    lengths, padded = (panels.lengths, panels.padded) if panels else ((), 0)
    call = FAMILIES[family](model, x, context, lengths, padded)
    with call.options(options, shared) as patched:
        return apply_model(x, sigma, concat, call.context, control, patched, **extras)


def unpatched(model: Any) -> Any:
    """A clone of `model` without our wrappers."""
    clone = model.clone()
    for kind in list(clone.wrappers):
        clone.remove_wrappers_with_key(kind, KEY)
    return clone


def _step_of(sigma: Tensor, schedule: Tensor) -> tuple[int, int]:
    """Samplers may call the model between two scheduled sigmas, or several times at one."""
    steps = len(schedule) - 1
    reached = int((schedule >= sigma[0] * (1 - 1e-4)).sum())
    return min(max(reached - 1, 0), steps - 1), steps
