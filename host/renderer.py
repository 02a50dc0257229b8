"""Renders prompts with the user's MODEL, CLIP and VAE, through the host's own sampler."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import comfy.model_management as memory
import comfy.sample
import torch
from PIL.Image import Image

from ..core import limits
from .images import to_pillow
from .prompts import literal_tokens, stack_conditioning
from .runtime import ComfyRuntime

_LARGEST_BATCH = 8

Job = tuple[str, int]
"""A prompt and its seed."""


@dataclass(frozen=True)
class Sampling:
    width: int
    height: int
    steps: int
    cfg: float
    sampler_name: str
    scheduler: str
    guidance: float
    negative: str


class ComfyRenderer:
    """Keeps its latest pictures, so that a node which runs again renders only what is new."""

    def __init__(self, model: Any, clip: Any, vae: Any, sampling: Sampling) -> None:
        self.name = type(model.model.model_config).__name__
        self._model, self._clip, self._vae, self._sampling = model, clip, vae, sampling
        self._kept: dict[Job, Image] = {}

    def render(self, prompts: Sequence[str], seeds: Sequence[int]) -> list[Image]:
        jobs = list(zip(prompts, seeds, strict=True))
        pixels = self._sampling.width * self._sampling.height
        remedy = "Ask for fewer or smaller pictures."
        limits.check_limit(len(jobs) * pixels, limits.RENDERED_PIXELS, "pixels to render", remedy)
        try:
            if missing := [job for job in dict.fromkeys(jobs) if job not in self._kept]:
                self._render(missing)
            # Taken out and put back, which marks them as the newest.
            self._kept |= {job: self._kept.pop(job) for job in dict.fromkeys(jobs)}
            return [self._kept[job] for job in jobs]
        finally:
            self._kept = dict(list(self._kept.items())[-(limits.RENDERED_PIXELS // pixels) :])

    def _render(self, jobs: list[Job]) -> None:
        """All text first and all decoding last, so that each model is loaded once."""
        runtime, sampling = ComfyRuntime(), self._sampling
        encoded = {}
        for prompt in dict.fromkeys(prompt for prompt, _ in jobs):
            runtime.check_cancel()
            encoded[prompt] = self._encode(literal_tokens(self._clip, prompt))
        negative = self._encode(self._clip.tokenize(sampling.negative))

        latents: dict[Job, torch.Tensor] = {}
        size, waiting = self._batch_size(), jobs
        while waiting:
            # Prompts of unequal length cannot share a batch: padding would change the picture.
            form = _form(encoded[waiting[0][0]])
            alike = [job for job in waiting if _form(encoded[job[0]]) == form]
            batch = alike[: size if form else 1]

            def on_step(step: int, *others: Any, count: int = len(batch)) -> None:
                done = len(latents) * sampling.steps + count * (step + 1)
                runtime.progress("Rendering", done, len(jobs) * sampling.steps)

            try:
                positive = stack_conditioning([encoded[prompt] for prompt, _ in batch])
                sampled = self._sample(positive, negative, [seed for _, seed in batch], on_step)
            except memory.OOM_EXCEPTION as error:
                if len(batch) == 1 or "out of memory" not in str(error):
                    raise
                size = len(batch) // 2
                continue
            latents.update(zip(batch, sampled.split(1), strict=True))
            waiting = [job for job in waiting if job not in latents]

        for job, latent in latents.items():
            runtime.check_cancel()
            # A video model's VAE gives a clip of one frame.
            self._kept[job] = to_pillow([self._vae.decode(latent).flatten(0, -4)])[0].convert("RGB")

    def _encode(self, tokens: Any) -> list[Any]:
        guidance = {"guidance": self._sampling.guidance}
        return self._clip.encode_from_tokens_scheduled(tokens, add_dict=guidance)

    def _sample(
        self, positive: Any, negative: Any, seeds: list[int], on_step: Callable[..., None]
    ) -> torch.Tensor:
        empty, sampling = self._empty_latent(), self._sampling
        noise = torch.cat([comfy.sample.prepare_noise(empty, seed) for seed in seeds])
        return comfy.sample.sample(
            self._model,
            noise,
            sampling.steps,
            sampling.cfg,
            sampling.sampler_name,
            sampling.scheduler,
            positive,
            negative,
            torch.zeros_like(noise),
            callback=on_step,
            disable_pbar=True,
            seed=seeds[0],
        )

    def _empty_latent(self) -> torch.Tensor:
        form = self._model.get_model_object("latent_format")
        scale = self._vae.spacial_compression_encode()
        frames = [1] * (form.latent_dimensions - 2)
        size = self._sampling.height // scale, self._sampling.width // scale
        return torch.zeros(1, form.latent_channels, *frames, *size)

    def _batch_size(self) -> int:
        """By the host's own estimate for a conditional and an unconditional pass."""
        each = self._model.memory_required([2, *self._empty_latent().shape[1:]])
        room = memory.get_total_memory(self._model.load_device) - self._model.model_size()
        return int(max(1, min(_LARGEST_BATCH, (room - memory.minimum_inference_memory()) // each)))


def _tensors(conditioning: list[Any]) -> Iterator[tuple[str, torch.Tensor]]:
    for tokens, extras in conditioning:
        yield "tokens", tokens
        yield from ((k, v) for k, v in extras.items() if isinstance(v, torch.Tensor))


def _form(conditioning: list[Any]) -> list[tuple[str, torch.Size]]:
    """What must agree within a batch. Empty where the conditioning has no batch dimension."""
    shapes = [(name, tensor.shape) for name, tensor in _tensors(conditioning)]
    return shapes if all(len(shape) > 1 and shape[0] == 1 for _, shape in shapes) else []
