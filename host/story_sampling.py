"""The patch's wrappers around the host's sampler, from a whole run to one call of the model."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from comfy.ldm.modules.attention import optimized_attention
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ..attention.comfy_dit import JointCall
from ..attention.comfy_unet import unet_options
from ..attention.consistent import SharedStep
from ..attention.plan import Sources, plan_batches, plan_sources
from ..attention.rerolls import check_rerolls
from ..attention.settings import AttentionSettings
from ..core.errors import InputError
from ..core.seeds import derive_seed
from .faults import faults_of
from .other_patches import check_other_patches, switch_off_compiling
from .panels import PANELS, Slicer, panels_in
from .runtime import tell

# Both go through the transformer options, which the host copies for each run.
_RUN, _STEP = "atelier_run", "atelier_step"


@dataclass(frozen=True)
class _Run:
    """One run of the sampler. Image `count + n` is the new take of the reference `n`."""

    sources: Sources
    wanted: Sequence[int]
    retaken: list[int]
    earlier: deque[tuple[float, Tensor]]
    """For each call of the model, its sigma and the retaken references' earlier latents."""
    is_recording: bool = False
    slicer: Slicer = field(default_factory=Slicer)
    patched_calls: list[bool] = field(default_factory=list)
    """For each call that was to share tokens, whether the model really reached our attention."""

    def images(self, x: Tensor, sigma: float) -> Tensor:
        if self.is_recording:
            self.earlier.append((sigma, x[self.retaken]))
        if self.is_recording or not self.retaken:
            return x
        if not self.earlier or self.earlier[0][0] != sigma:
            raise InputError(
                "This sampler picks its own steps, so a reference cannot be rerolled with it. "
                "Choose another sampler."
            )
        both = torch.cat([x, x])
        both[self.retaken] = self.earlier.popleft()[1]
        return both


@dataclass(frozen=True)
class StorySampling:
    """The sampler sees all panels' latents, which are small. The model sees a batch at a time.

    So the batch size changes nothing in the pictures, with any sampler.
    """

    settings: AttentionSettings
    seed: int
    rerolls: dict[int, int]
    family: type[JointCall] | None
    """None for a UNet."""
    node_id: str

    @property
    def wrappers(self) -> dict[str, Callable[..., Any]]:
        return {
            WrappersMP.OUTER_SAMPLE: self._sample,
            WrappersMP.PREPARE_SAMPLING: self._prepare,
            WrappersMP.CALC_COND_BATCH: self._in_batches,
            WrappersMP.APPLY_MODEL: self._apply_model,
        }

    def _sample(self, *arguments: Any, **named: Any) -> Tensor:
        with faults_of(self.node_id):
            return self._sample_story(*arguments, **named)

    def _sample_story(
        self, sample: Any, noise: Tensor, latent: Tensor, *rest: Any, **named: Any
    ) -> Tensor:
        guider, count = sample.class_obj, len(noise)
        conds, sources = guider.conds, self._sources(guider.conds, count)
        options = guider.model_options["transformer_options"]
        if switch_off_compiling(options):
            tell(self.node_id, "Torch Compile Model is left out: it would bypass this patch.")

        def run(noise: Tensor, plan: _Run) -> Tensor:
            batches = plan_batches(plan.sources, plan.wanted, self.settings.batch)
            if plan.retaken or len(batches) > 1:
                check_other_patches(options)
            guider.conds = {name: [each.copy() for each in own] for name, own in conds.items()}
            options[_RUN] = plan
            sampled = sample(noise, latent, *rest, **named)
            if plan.patched_calls and not any(plan.patched_calls):
                raise InputError(
                    "Consistent Self-Attention was never reached, so nothing was shared. Another "
                    "node has compiled or replaced the model's attention. Bypass that node."
                )
            return sampled

        check_rerolls(self.rerolls, count)
        # A sampler that is told to add no noise is going on with pictures that have theirs.
        rerolled, seeds = noise.clone(), self.rerolls if noise.any() else {}
        for panel, seed in seeds.items():
            generator = torch.Generator().manual_seed(derive_seed(seed, "panel", panel))
            rerolled[panel] = torch.randn(noise.shape[1:], generator=generator)

        # The others keep borrowing from a rerolled reference as it was, so a first run paints the
        # references alone and notes its latents. The new take borrows from the old one too.
        retaken = sorted(seeds.keys() & {source for own in sources for source in own})
        earlier: deque[tuple[float, Tensor]] = deque()
        if retaken:
            run(noise, _Run(sources, retaken, retaken, earlier, is_recording=True))
        extended = [*sources, *([*own, panel] for panel, own in enumerate(sources))]
        wanted = [count + panel if panel in retaken else panel for panel in range(count)]
        return run(rerolled, _Run(extended, wanted, retaken, earlier))

    def _sources(self, conds: dict[str, Any], count: int) -> Sources:
        for panels in (each for own in conds.values() for each in panels_in(own)):
            panels.check(count)
        story = panels_in(conds.get("positive"))
        if count == 1 and self.settings.rate:
            if not story:
                raise InputError(
                    "Consistent Self-Attention got one image, so there is no other to share with. "
                    "Pass the prompts through Encode Panel Prompts, and its count to batch_size."
                )
            tell(self.node_id, "The story has one panel, so there is nothing to share.")
        if not self.settings.rate:
            return [()] * count
        sources = plan_sources(story[0].casts if story else [()] * count, self.settings.references)
        if count > 1 and not any(sources):
            tell(self.node_id, "No character is in two panels, so there is nothing to share.")
        return sources

    def _prepare(self, prepare: Any, model: Any, shape: Any, *rest: Any, **named: Any) -> Any:
        """The host would otherwise clear memory for the whole story at once."""
        run = named["model_options"]["transformer_options"][_RUN]
        largest = max(map(len, plan_batches(run.sources, run.wanted, self.settings.batch)))
        return prepare(model, (largest, *shape[1:]), *rest, **named)

    def _in_batches(
        self, denoise: Any, model: Any, conds: Any, x: Tensor, sigma: Tensor, options: Any
    ) -> list[Tensor]:
        shared_options = options["transformer_options"]
        run, (step, steps) = shared_options[_RUN], _step_of(sigma, shared_options["sample_sigmas"])
        rate = self.settings.rate_at(step, steps)
        sources = run.sources if rate else [()] * len(run.sources)
        # References are denoised in the plain steps too, since later steps borrow from them.
        needed = {n for batch in plan_batches(run.sources, run.wanted, 1) for n in batch}
        images, outputs = run.images(x, float(sigma[0])), [x.clone() for _ in conds]
        for batch in plan_batches(sources, sorted(needed), self.settings.batch):
            shared = SharedStep(sources, batch, rate, self.seed, step)
            own = {**options, "transformer_options": {**shared_options, _STEP: shared}}
            sliced = [each and [run.slicer.entry(entry, batch) for entry in each] for each in conds]
            panels = [image % len(x) for image in batch]
            results = denoise(model, sliced, images[batch], sigma.expand(len(x))[panels], own)
            if shared.shares:
                run.patched_calls.append(shared.has_run)
            kept = [
                n for n, image in enumerate(batch) if run.is_recording or image not in run.retaken
            ]
            for output, result in zip(outputs, results, strict=True):
                output[[panels[n] for n in kept]] = result[kept]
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
        def call(options: dict[str, Any]) -> Tensor:
            return apply_model(x, sigma, concat, context, control, options, **extras)

        if _STEP not in options:
            raise InputError(
                "This sampler calls the model in its own way, which Consistent Self-Attention "
                "cannot follow. Use KSampler or SamplerCustom."
            )
        shared, model = options[_STEP], apply_model.class_obj.diffusion_model
        panels = extras.pop(PANELS, None)
        lengths, padded = (panels.lengths, panels.padded) if panels else ((), 0)
        if not (shared.shares or lengths):
            return call(options)
        if self.family is None:
            return call(unet_options(options, shared, model, optimized_attention))
        if (mask := extras.get("attention_mask")) is not None and (mask == 1).all():
            del extras["attention_mask"]  # It hides nothing, and would not fit the joined keys.
        with self.family(model, x, context, lengths, padded).options(options, shared) as patched:
            return call(patched)


def _step_of(sigma: Tensor, schedule: Tensor) -> tuple[int, int]:
    """Samplers may call the model between two scheduled sigmas, or several times at one."""
    steps = len(schedule) - 1
    reached = int((schedule >= sigma[0] * (1 - 1e-4)).sum())
    return min(max(reached - 1, 0), steps - 1), steps
