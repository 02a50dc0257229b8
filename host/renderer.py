"""Renders jobs with the user's MODEL, CLIP and VAE, through the host's own sampler."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cachetools import LRUCache
from PIL.Image import Image
from torch import Tensor

from ..attention.settings import AttentionSettings, SheetSettings
from ..core import limits
from ..core.pictures import Picture, RenderJob, with_references
from .images import to_pillow
from .render_run import Easel, RenderRun
from .runtime import ComfyRuntime
from .sampling import Sampling
from .shared_sampling import KEY, Trail, unpatched

_REMEMBERED_TRAILS = 16

_Key = tuple[RenderJob, AttentionSettings | SheetSettings | None]


class ComfyRenderer:
    """Keeps its latest pictures, so that a node which runs again renders only what is new."""

    def __init__(
        self, model: Any, clip: Any, vae: Any, sampling: Sampling, sketch_vae: Any = None
    ) -> None:
        self.name = type(model.model.model_config).__name__
        self.settings = sampling.described()
        # With our patch on it, the pictures of a batch would depend on each other.
        is_patched = any(KEY in own for own in model.wrappers.values())
        model = unpatched(model) if is_patched else model
        self._easel = Easel(model, clip, vae, sampling, sampling.start(model, vae))
        self._sketch_vae = sketch_vae or vae
        self._pixels = self._easel.start.shape[-2:].numel() * vae.spacial_compression_encode() ** 2
        self._kept: LRUCache[_Key, Image] = LRUCache(max(1, limits.RENDERED_PIXELS // self._pixels))
        self._trails: LRUCache[_Key, Trail] = LRUCache(_REMEMBERED_TRAILS)
        self._sketches: LRUCache[_Key, Image] = LRUCache(self._kept.maxsize)

    def with_attention(
        self, attention: AttentionSettings, sheets: SheetSettings
    ) -> "ComfyRenderer":
        """The same renderer, whose jobs follow their references and sheets in another way."""
        twin = copy.copy(self)
        twin._easel = replace(self._easel, attention=attention, sheets=sheets)
        return twin

    def render(self, jobs: Sequence[RenderJob]) -> list[Picture]:
        self._check_size(jobs)
        images = {job: self._kept[self._key(job)] for job in jobs if self._key(job) in self._kept}
        if missing := [job for job in dict.fromkeys(jobs) if job not in images]:
            latents = self._sample(missing)
            for job in missing:  # All decoding comes last, so that each model is loaded once.
                images[job] = self._kept[self._key(job)] = _decoded(self._easel.vae, latents[job])
        return [Picture(images[job], job, self.settings) for job in jobs]

    def for_sketches(self) -> "ComfyRenderer":
        """For jobs without references or sheets."""
        twin, sampling = copy.copy(self), self._easel.sampling.for_sketches(self._easel.model)
        twin._easel = replace(
            self._easel, vae=self._sketch_vae, sampling=sampling, task="Sketching"
        )
        twin._kept, twin.settings = self._sketches, sampling.described()
        return twin

    def _check_size(self, jobs: Sequence[RenderJob]) -> None:
        pixels, remedy = len(jobs) * self._pixels, "Ask for fewer or smaller pictures."
        limits.check_limit(pixels, limits.RENDERED_PIXELS, "pixels to render", remedy)

    def _key(self, job: RenderJob) -> _Key:
        if job.sheets:
            return job, self._easel.sheets
        return job, self._easel.attention if job.references else None

    def _sample(self, jobs: list[RenderJob]) -> dict[RenderJob, Tensor]:
        lenders = with_references(each for job in jobs for each in job.references)
        known = {
            job: self._trails[self._key(job)] for job in lenders if self._key(job) in self._trails
        }
        run = RenderRun(self._easel, jobs, known)
        run.finish()
        self._trails.update({self._key(job): trail for job, trail in run.trails.items()})
        return run.latents


def _decoded(vae: Any, latent: Tensor) -> Image:
    ComfyRuntime().check_cancel()
    # A video model's VAE gives a clip of one frame.
    [image] = to_pillow([vae.decode(latent).flatten(0, -4)])
    return image.convert("RGB")
