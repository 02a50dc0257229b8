"""Samples jobs in batches. A reference is sampled first and recorded, and then replayed."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import comfy.model_management as memory
from cachetools import LRUCache
from torch import Tensor

from ..attention.plan import job_sources
from ..attention.settings import AttentionSettings, SheetSettings
from ..attention.sheets import LentSheet
from ..core.pictures import RenderJob, Sheet, with_references
from .prompts import can_share_a_batch, literal_tokens, panel_conditioning, stack_conditioning
from .reference_pictures import ReferencePictures
from .runtime import ComfyRuntime
from .sampling import Sampling
from .shared_sampling import Plan, SharedSampling, Trail, family_of
from .sheet_sampling import encoded_sheet, following, recorded

_LARGEST_BATCH = 8
# On Flux at a megapixel, a character that fills its whole sheet takes 3.2 GB.
_REMEMBERED_SHEETS_BYTES = 4 << 30


@dataclass(frozen=True)
class Easel:
    """All that decides how a job is painted."""

    model: Any
    clip: Any
    vae: Any
    sampling: Sampling
    start: Tensor
    attention: AttentionSettings = field(default_factory=AttentionSettings)
    sheets: SheetSettings = field(default_factory=SheetSettings)
    task: str = "Rendering"
    """What the progress bar calls the work."""
    lent: LRUCache[Sheet, LentSheet] = field(
        default_factory=lambda: LRUCache(_REMEMBERED_SHEETS_BYTES, lambda sheet: sheet.bytes)
    )

    @cached_property
    def reference_pictures(self) -> ReferencePictures | None:
        """None where sheets go through attention."""
        family, route = type(self.model.model.model_config).__name__, self.sheets.sheet_route
        if route == "reference pictures" or (route == "automatic" and family == "Flux2"):
            return ReferencePictures(family, self.clip, self.vae)
        return None


class RenderRun:
    def __init__(
        self,
        easel: Easel,
        jobs: list[RenderJob],
        trails: Mapping[RenderJob, Trail] | None = None,
    ) -> None:
        self.latents: dict[RenderJob, Tensor] = {}
        self.trails = dict(trails or {})
        self._easel = easel
        self._runtime = ComfyRuntime()
        lenders = with_references(each for job in jobs for each in job.references)
        self._lenders = set(lenders)
        self._jobs = list(dict.fromkeys([*(j for j in lenders if j not in self.trails), *jobs]))
        self._encoded: dict[tuple[str, tuple[Sheet, ...]], list[Any]] = {}
        self._negatives: dict[tuple[Sheet, ...], list[Any]] = {}
        # All encoding comes first, so that each model is loaded once.
        for job in [*lenders, *jobs]:
            self._runtime.check_cancel()
            self._encode(job)
        self._encoders = list(easel.clip.tokenize(""))
        self._lent = self._lent_sheets([sheet for job in jobs for sheet in self._followed(job)])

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

    def _shown(self, job: RenderJob) -> tuple[Sheet, ...]:
        """The sheets that go into its conditioning."""
        return job.sheets if job.sheets and self._easel.reference_pictures else ()

    def _followed(self, job: RenderJob) -> tuple[Sheet, ...]:
        """The sheets that go through attention."""
        return job.sheets if self._easel.sheets.likeness and not self._shown(job) else ()

    def _lent_sheets(self, sheets: list[Sheet]) -> dict[Sheet, LentSheet]:
        easel, clip = self._easel, self._easel.clip
        lent = {sheet: easel.lent[sheet] for sheet in sheets if sheet in easel.lent}
        new = [sheet for sheet in dict.fromkeys(sheets) if sheet not in lent]
        prompts = [clip.encode_from_tokens_scheduled(literal_tokens(clip, s.prompt)) for s in new]
        latents = [encoded_sheet(sheet, easel.vae, easel.start) for sheet in new]
        for sheet, prompt, (latent, mask) in zip(new, prompts, latents, strict=True):
            lent[sheet] = recorded(easel.model, latent, mask, self._guided(prompt))
            with suppress(ValueError):  # It alone is more than the cache holds.
                easel.lent[sheet] = lent[sheet]
        return lent

    def _encode(self, job: RenderJob) -> None:
        clip, negative, shown = self._easel.clip, self._easel.sampling.negative, self._shown(job)
        pictures = self._easel.reference_pictures if shown else None
        if (job.prompt, shown) not in self._encoded:
            self._encoded[job.prompt, shown] = self._guided(
                pictures.encode_prompt(job.prompt, shown)
                if pictures
                else clip.encode_from_tokens_scheduled(literal_tokens(clip, job.prompt))
            )
        if shown not in self._negatives:
            self._negatives[shown] = self._guided(
                pictures.encode(negative, shown)
                if pictures
                else clip.encode_from_tokens_scheduled(clip.tokenize(negative))
            )

    def _guided(self, encoded: list[Any]) -> list[Any]:
        guidance = {"guidance": self._easel.sampling.guidance}
        return [[tokens, extras | guidance] for tokens, extras in encoded]

    def _positive(self, job: RenderJob) -> list[Any]:
        return self._encoded[job.prompt, self._shown(job)]

    def _has_references(self, job: RenderJob) -> bool:
        """Whether it borrows from other pictures, or lends to them."""
        return bool(job.references) or job in self._lenders

    def _goes_with(self, first: RenderJob, job: RenderJob) -> bool:
        if self._has_references(first) or self._has_references(job):
            is_ready = all(each in self.trails for each in job.references)
            return self._has_references(first) and self._has_references(job) and is_ready
        is_alike = first.sheets == job.sheets
        return is_alike and can_share_a_batch(self._positive(first), self._positive(job))

    def _sample(self, batch: list[RenderJob]) -> Tensor:
        if self._has_references(batch[0]):
            return self._sample_with_references(batch)
        model, positive = self._easel.model, stack_conditioning(list(map(self._positive, batch)))
        if sheets := [self._lent[sheet] for sheet in self._followed(batch[0])]:
            model = following(model, sheets, self._easel.sheets.likeness)
        return self._run(batch, model, positive)

    def _sample_with_references(self, batch: list[RenderJob]) -> Tensor:
        lenders = with_references(each for job in batch for each in job.references)
        images, model = [*batch, *lenders], self._easel.model
        trails: dict[int, Trail] = {n: [] for n, job in enumerate(batch) if job in self._lenders}
        plan = Plan(
            job_sources(images),
            wanted=range(len(batch)),
            rows=range(len(images)),
            names=[job.seed for job in images],
            replayed=[self.trails[job] for job in lenders],
            recorded=trails,
        )
        sharing = SharedSampling(self._easel.attention, 0, family_of(model))
        prompts = [self._positive(job) for job in images]
        positive = panel_conditioning(prompts, self._encoders, (frozenset(),) * len(images))
        sampled = self._run(batch, sharing.patched(model, partial(sharing.run, plan)), positive)
        self.trails |= {batch[n]: trail for n, trail in trails.items()}
        return sampled

    def _run(self, batch: list[RenderJob], model: Any, positive: list[Any]) -> Tensor:
        easel, steps = self._easel, self._easel.sampling.step_count

        def on_step(step: int, *others: Any) -> None:
            done = len(self.latents) * steps + len(batch) * min(step + 1, steps)
            self._runtime.progress(easel.task, done, len(self._jobs) * steps)

        prompts = positive, self._negatives[self._shown(batch[0])]
        return easel.sampling.run(model, easel.start, prompts, [j.seed for j in batch], on_step)

    def _batch_size(self) -> int:
        """By the host's own estimate for a conditional and an unconditional pass."""
        model = self._easel.model
        if not self._easel.sampling.may_batch:
            return 1
        each = model.memory_required([2, *self._easel.start.shape[1:]])
        room = memory.get_total_memory(model.load_device) - model.model_size()
        return int(max(1, min(_LARGEST_BATCH, (room - memory.minimum_inference_memory()) // each)))
