"""Renders jobs with the user's MODEL, CLIP and VAE, through the host's own sampler."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import comfy.model_management as memory
from cachetools import LRUCache
from PIL.Image import Image
from torch import Tensor

from ..attention.plan import job_sources
from ..attention.settings import AttentionSettings
from ..core import limits
from ..core.pictures import Picture, RenderJob, with_references
from .images import to_pillow
from .prompts import can_share_a_batch, literal_tokens, panel_conditioning, stack_conditioning
from .runtime import ComfyRuntime
from .sampling import Sampling
from .shared_sampling import KEY, Plan, SharedSampling, Trail, family_of, unpatched

_LARGEST_BATCH = 8
_REMEMBERED_TRAILS = 16

_Key = tuple[RenderJob, AttentionSettings | None]


class ComfyRenderer:
    """Keeps its latest pictures, so that a node which runs again renders only what is new."""

    def __init__(self, model: Any, clip: Any, vae: Any, sampling: Sampling) -> None:
        self.name = type(model.model.model_config).__name__
        self.settings = sampling.described()
        # With our patch on it, the pictures of a batch would depend on each other.
        is_patched = any(KEY in own for own in model.wrappers.values())
        self.model = unpatched(model) if is_patched else model
        self.clip, self.vae, self.sampling = clip, vae, sampling
        self.attention = AttentionSettings()
        self.start = sampling.start(model, vae)
        self._pixels = self.start.shape[-2:].numel() * vae.spacial_compression_encode() ** 2
        self._kept: LRUCache[_Key, Image] = LRUCache(max(1, limits.RENDERED_PIXELS // self._pixels))
        self._trails: LRUCache[_Key, Trail] = LRUCache(_REMEMBERED_TRAILS)

    def with_attention(self, attention: AttentionSettings) -> "ComfyRenderer":
        """The same renderer, whose jobs borrow from their references in another way."""
        twin = copy.copy(self)
        twin.attention = attention
        return twin

    def render(self, jobs: Sequence[RenderJob]) -> list[Picture]:
        pixels, remedy = len(jobs) * self._pixels, "Ask for fewer or smaller pictures."
        limits.check_limit(pixels, limits.RENDERED_PIXELS, "pixels to render", remedy)
        images = {job: self._kept[self._key(job)] for job in jobs if self._key(job) in self._kept}
        if missing := [job for job in dict.fromkeys(jobs) if job not in images]:
            latents, runtime = self._sample(missing), ComfyRuntime()
            for job in missing:  # All decoding comes last, so that each model is loaded once.
                runtime.check_cancel()
                # A video model's VAE gives a clip of one frame.
                [image] = to_pillow([self.vae.decode(latents[job]).flatten(0, -4)])
                images[job] = self._kept[self._key(job)] = image.convert("RGB")
        return [Picture(images[job], job, self.settings) for job in jobs]

    def _key(self, job: RenderJob) -> _Key:
        return job, self.attention if job.references else None

    def _sample(self, jobs: list[RenderJob]) -> dict[RenderJob, Tensor]:
        lenders = with_references(each for job in jobs for each in job.references)
        known = {
            job: self._trails[self._key(job)] for job in lenders if self._key(job) in self._trails
        }
        run = _Run(self, jobs, lenders, known)
        run.finish()
        self._trails.update({self._key(job): trail for job, trail in run.trails.items()})
        return run.latents


class _Run:
    """Samples jobs in batches. A reference is sampled first and recorded, and then replayed."""

    def __init__(
        self,
        renderer: ComfyRenderer,
        jobs: list[RenderJob],
        lenders: list[RenderJob],
        trails: dict[RenderJob, Trail],
    ) -> None:
        self.latents: dict[RenderJob, Tensor] = {}
        self.trails = trails
        self._renderer, self._lenders, self._runtime = renderer, set(lenders), ComfyRuntime()
        self._jobs = list(dict.fromkeys([*(job for job in lenders if job not in trails), *jobs]))
        self._encoded: dict[str, list[Any]] = {}
        for prompt in dict.fromkeys(job.prompt for job in [*lenders, *jobs]):
            self._runtime.check_cancel()
            self._encoded[prompt] = self._encode(literal_tokens(renderer.clip, prompt))
        negative = renderer.clip.tokenize(renderer.sampling.negative)
        self._negative, self._encoders = self._encode(negative), list(negative)

    def finish(self) -> None:
        size = self._batch_size()
        while waiting := [job for job in self._jobs if job not in self.latents]:
            first = waiting[0]
            batch = [first, *(job for job in waiting[1:] if self._goes_with(first, job))][:size]
            try:
                sampled = self._sample(batch)
            except memory.OOM_EXCEPTION as error:
                if len(batch) == 1 or "out of memory" not in str(error):
                    raise
                size = len(batch) // 2
            else:
                self.latents.update(zip(batch, sampled.split(1), strict=True))

    def _goes_with(self, first: RenderJob, job: RenderJob) -> bool:
        if self._is_plain(first) or self._is_plain(job):
            prompts = self._encoded[first.prompt], self._encoded[job.prompt]
            return self._is_plain(first) and self._is_plain(job) and can_share_a_batch(*prompts)
        return all(each in self.trails for each in job.references)

    def _is_plain(self, job: RenderJob) -> bool:
        return not job.references and job not in self._lenders

    def _sample(self, batch: list[RenderJob]) -> Tensor:
        renderer, seeds = self._renderer, [job.seed for job in batch]

        def sample(model: Any, positive: list[Any]) -> Tensor:
            prompts, on_step = (positive, self._negative), self._progress(len(batch))
            return renderer.sampling.run(model, renderer.start, prompts, seeds, on_step)

        if self._is_plain(batch[0]):
            return sample(
                renderer.model, stack_conditioning([self._encoded[j.prompt] for j in batch])
            )

        lenders = with_references(each for job in batch for each in job.references)
        images = [*batch, *lenders]
        recorded: dict[int, Trail] = {n: [] for n, job in enumerate(batch) if job in self._lenders}
        plan = Plan(
            job_sources(images),
            wanted=range(len(batch)),
            rows=range(len(images)),
            names=[job.seed for job in images],
            replayed=[self.trails[job] for job in lenders],
            recorded=recorded,
        )
        sharing = SharedSampling(renderer.attention, 0, family_of(renderer.model))
        prompts = [self._encoded[job.prompt] for job in images]
        positive = panel_conditioning(prompts, self._encoders, (frozenset(),) * len(images))
        sampled = sample(sharing.patched(renderer.model, partial(sharing.run, plan)), positive)
        self.trails |= {batch[n]: trail for n, trail in recorded.items()}
        return sampled

    def _progress(self, pictures: int) -> Callable[..., None]:
        steps = self._renderer.sampling.step_count

        def on_step(step: int, *others: Any) -> None:
            done = len(self.latents) * steps + pictures * min(step + 1, steps)
            self._runtime.progress("Rendering", done, len(self._jobs) * steps)

        return on_step

    def _encode(self, tokens: Any) -> list[Any]:
        guidance = {"guidance": self._renderer.sampling.guidance}
        return self._renderer.clip.encode_from_tokens_scheduled(tokens, add_dict=guidance)

    def _batch_size(self) -> int:
        """By the host's own estimate for a conditional and an unconditional pass."""
        model = self._renderer.model
        if not self._renderer.sampling.may_batch:
            return 1
        each = model.memory_required([2, *self._renderer.start.shape[1:]])
        room = memory.get_total_memory(model.load_device) - model.model_size()
        return int(max(1, min(_LARGEST_BATCH, (room - memory.minimum_inference_memory()) // each)))
