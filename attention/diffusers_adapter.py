"""Consistent self-attention for a diffusers UNet."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from ..core.pictures import RenderJob
from .consistent import SharedStep
from .plan import job_sources
from .settings import AttentionSettings


class _Processor:
    """Stands in for one layer's processor, and hands the plain steps back to it."""

    def __init__(self, plain: Any, current: Callable[[], SharedStep | None]) -> None:
        self._plain, self._current = plain, current

    def __call__(self, layer: Any, hidden_states: Tensor, **options: Any) -> Tensor:
        shared = self._current()
        if not (shared and shared.shares):
            return self._plain(layer, hidden_states, **options)

        def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
            q, k, v = (x.unflatten(-1, (layer.heads, -1)).transpose(1, 2) for x in (q, k, v))
            return scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)

        q, k, v = (project(hidden_states) for project in (layer.to_q, layer.to_k, layer.to_v))
        return layer.to_out[0](shared.attend(q, k, v, attention))


@contextmanager
def consistent_attention(
    pipeline: Any, settings: AttentionSettings, jobs: Sequence[RenderJob]
) -> Iterator[None]:
    """Patch `pipeline.unet` while it renders `jobs` as one batch, references included."""
    unet, sources, names = pipeline.unet, job_sources(jobs), [job.seed for job in jobs]
    shared: SharedStep | None = None

    def note_step(module: Any, arguments: tuple[Tensor, Tensor]) -> None:
        nonlocal shared
        # Some schedulers list a timestep twice, so the step is its place among the distinct ones.
        timesteps = pipeline.scheduler.timesteps.unique()
        step = int((timesteps > arguments[1]).sum())
        rate = settings.rate_at(step, len(timesteps))
        shared = SharedStep(sources, range(len(jobs)), rate, 0, step, names)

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
        with unet.register_forward_pre_hook(note_step):
            yield
    finally:
        unet.set_attn_processor(plain)
