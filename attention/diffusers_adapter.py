"""Consistent self-attention and character sheets for a diffusers UNet."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from ..core.pictures import RenderJob
from .consistent import SharedStep, Sharing
from .plan import job_sources
from .settings import AttentionSettings
from .sheets import SHEET_NOISE, Following, LentSheet


class _Processor:
    """Stands in for one layer's processor, and hands the plain steps back to it."""

    def __init__(self, plain: Any, current: Callable[[], Sharing | None]) -> None:
        self._plain, self._current = plain, current

    def __call__(self, layer: Any, hidden_states: Tensor, **options: Any) -> Tensor:
        if not (shared := self._current()):
            return self._plain(layer, hidden_states, **options)

        def attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None = None) -> Tensor:
            q, k, v = (x.unflatten(-1, (layer.heads, -1)).transpose(1, 2) for x in (q, k, v))
            mask = None if bias is None else bias[:, None]
            return scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)

        q, k, v = (project(hidden_states) for project in (layer.to_q, layer.to_k, layer.to_v))
        return layer.to_out[0](shared.attend(q, k, v, attention))


@contextmanager
def _replaced(unet: Any, for_call: Callable[[Tensor, Tensor], Sharing | None]) -> Iterator[None]:
    """`for_call` gets the latents and timestep of each call, and gives the up blocks' attention."""
    shared: Sharing | None = None

    def note_call(module: Any, arguments: tuple[Tensor, Tensor]) -> None:
        nonlocal shared
        shared = for_call(*arguments[:2])

    plain = unet.attn_processors
    unet.set_attn_processor(
        {
            name: _Processor(processor, lambda: shared)
            if name.startswith("up_blocks") and name.endswith("attn1.processor")
            else processor
            for name, processor in plain.items()
        }
    )
    try:
        with unet.register_forward_pre_hook(note_call):
            yield
    finally:
        unet.set_attn_processor(plain)


def consistent_attention(
    pipeline: Any, settings: AttentionSettings, jobs: Sequence[RenderJob]
) -> AbstractContextManager[None]:
    """Patch `pipeline.unet` while it renders `jobs` as one batch, references included."""
    sources, names = job_sources(jobs), [job.seed for job in jobs]

    def for_call(latents: Tensor, timestep: Tensor) -> Sharing | None:
        # Some schedulers list a timestep twice, so the step is its place among the distinct ones.
        timesteps = pipeline.scheduler.timesteps.unique()
        step = int((timesteps > timestep).sum())
        rate = settings.rate_at(step, len(timesteps))
        shared = SharedStep(sources, range(len(jobs)), rate, 0, step, names)
        return shared if shared.shares else None

    return _replaced(pipeline.unet, for_call)


def recorded(pipeline: Any, latent: Tensor, mask: Tensor, **conditioning: Any) -> LentSheet:
    """One pass of the UNet over the nearly clean sheet."""
    lent, ratios = LentSheet(mask, (latent.shape[-2], latent.shape[-1])), _noise_ratios(pipeline)
    timestep = (ratios - SHEET_NOISE).abs().argmin()
    noise = torch.randn(latent.shape, generator=torch.Generator().manual_seed(0)).to(latent)
    noised = (latent + SHEET_NOISE * noise) / (1 + SHEET_NOISE**2) ** 0.5
    with _replaced(pipeline.unet, lambda *call: lent):
        pipeline.unet(noised, timestep.to(latent.device), **conditioning)
    return lent


def following(
    pipeline: Any, sheets: Sequence[LentSheet], likeness: float, panels: int
) -> AbstractContextManager[None]:
    """Patch `pipeline.unet` while it renders a batch of `panels` that have these sheets."""
    attention, ratios = Following(sheets, likeness, pipeline.device), _noise_ratios(pipeline)

    def for_call(latents: Tensor, timestep: Tensor) -> Sharing:
        has_prompt = [False, True] if len(latents) > panels else [True]
        attention.begin_call(has_prompt, float(ratios[min(int(timestep), len(ratios) - 1)]))
        return attention

    return _replaced(pipeline.unet, for_call)


def _noise_ratios(pipeline: Any) -> Tensor:
    kept = pipeline.scheduler.alphas_cumprod
    return ((1 - kept) / kept).sqrt()
