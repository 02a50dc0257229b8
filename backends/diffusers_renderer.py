"""Renders batches of prompts with a diffusers SD1.5 or SDXL pipeline, for the commands."""

import copy
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import torch
from cachetools import LRUCache
from PIL import Image
from torchvision.transforms.functional import to_tensor

from ..attention.diffusers_adapter import consistent_attention, following, recorded
from ..attention.plan import job_sources, plan_batches
from ..attention.settings import AttentionSettings, SheetSettings
from ..attention.sheet_picture import fitted
from ..attention.sheets import LentSheet
from ..core.conditioning import stack_prompts
from ..core.errors import InputError, ModelError
from ..core.pictures import Picture, RenderJob, Sheet, with_references
from ..core.protocols import Runtime
from ..core.pruning import SKETCH_STEPS, check_sketchable
from ..core.render_settings import RenderSettings
from ..core.words import unescaped
from .devices import WORKING_BYTES
from .extras import needs_extra

_BATCH, _REMEMBERED_SHEETS = 4, 8
_PIPELINES = ("StableDiffusionPipeline", "StableDiffusionXLPipeline")
_DRAWS_NOISE = re.compile("ancestral|sde|lcm|tcd|ddpm", re.IGNORECASE)


class DiffusersRenderer:
    def __init__(self, name: str, settings: RenderSettings, runtime: Runtime) -> None:
        """`name` is a hub id or a folder in the diffusers layout."""
        if settings.width % 8 or settings.height % 8:
            raise InputError(
                f"The size {settings.width} x {settings.height} cannot be rendered. "
                "Give a width and a height that are multiples of 8."
            )
        self.name, self._settings = name, settings
        self.attention = AttentionSettings()
        """How jobs borrow from their references."""
        self.sheets = SheetSettings()
        self._lent: LRUCache[Sheet, LentSheet] = LRUCache(_REMEMBERED_SHEETS)
        with needs_extra("render", "Rendering"):
            from diffusers import DiffusionPipeline

        dtype = torch.float32 if runtime.device.type == "cpu" else torch.float16
        try:
            kind = DiffusionPipeline.load_config(name)["_class_name"]
            if kind not in _PIPELINES:
                raise ValueError(f"it is a {kind}")
            with warnings.catch_warnings():  # Older versions ignore the argument's new name.
                warnings.filterwarnings("ignore", "`torch_dtype` is deprecated")
                self.pipeline = DiffusionPipeline.from_pretrained(
                    name, torch_dtype=dtype, variant=_variant(Path(name))
                )
        except (OSError, ValueError) as error:
            raise ModelError(
                f"The diffusion model {name} cannot be loaded: {error}\n"
                "Give the hub id or the folder of an SD1.5 or SDXL model in the diffusers layout."
            ) from error
        self.pipeline.set_progress_bar_config(disable=True)
        parts = [p for p in self.pipeline.components.values() if isinstance(p, torch.nn.Module)]
        self._placement = runtime.place(torch.nn.ModuleList(parts))
        if self._placement.device != runtime.device:  # Too large for the GPU.
            self.pipeline.to(dtype=torch.float32)
        self.pipeline.vae.enable_slicing()
        self._runtime = runtime
        self._is_xl = kind == "StableDiffusionXLPipeline"

    def render(self, jobs: Sequence[RenderJob]) -> list[Picture]:
        """A job's references are painted again beside it."""
        images: dict[RenderJob, Image.Image] = {}
        for batch in self._batches(jobs):
            with self._patch(batch):
                images.update(zip(batch, self._render_together(batch), strict=True))
        own = self._settings
        described = {"Negative prompt": own.negative, "Steps": own.steps, "CFG scale": own.cfg}
        described["Sampler"] = type(self.pipeline.scheduler).__name__
        return [Picture(images[job], job, described) for job in jobs]

    def for_sketches(self) -> "DiffusersRenderer":
        from diffusers import EulerDiscreteScheduler

        scheduler = self.pipeline.scheduler
        name = f"{type(scheduler).__name__} {scheduler.config.get('algorithm_type', '')}".strip()
        check_sketchable(self._settings.steps, name, bool(_DRAWS_NOISE.search(name)))
        twin = copy.copy(self)
        twin._settings = self._settings.model_copy(update={"steps": SKETCH_STEPS})
        # Spaced in the usual way, so few steps would start well below the full noise.
        euler = EulerDiscreteScheduler.from_config(scheduler.config, timestep_spacing="trailing")
        twin.pipeline = copy.copy(self.pipeline)
        twin.pipeline.scheduler = euler
        return twin

    def _patch(self, batch: list[RenderJob]) -> AbstractContextManager[None]:
        if not (batch[0].sheets and self.sheets.likeness):
            return consistent_attention(self.pipeline, self.attention, batch)
        if self.sheets.sheet_route == "reference pictures":
            raise InputError("SD1.5 and SDXL take no reference pictures. Leave --sheet-route out.")
        self._placement.load(WORKING_BYTES)
        lent = [self._lent.get(sheet) or self._recorded(sheet) for sheet in batch[0].sheets]
        return following(self.pipeline, lent, self.sheets.likeness, len(batch))

    @torch.no_grad()
    def _recorded(self, sheet: Sheet) -> LentSheet:
        pipeline, vae = self.pipeline, self.pipeline.vae
        usual = pipeline.unet.config.sample_size * pipeline.vae_scale_factor
        width, height = self._settings.width or usual, self._settings.height or usual
        picture, mask = fitted(sheet, (width, height))
        pixels = to_tensor(picture)[None].to(vae.device) * 2 - 1
        # SDXL's VAE overflows in half precision.
        latent = vae.float().encode(pixels).latent_dist.mode() * vae.config.scaling_factor
        if pipeline.unet.dtype == torch.float16:
            vae.half()
        tokens, pooled = self._encode(sheet.prompt)
        text: dict[str, Any] = {"encoder_hidden_states": tokens}
        if self._is_xl:
            sizes = tokens.new_tensor([[height, width, 0, 0, height, width]])
            text["added_cond_kwargs"] = {"text_embeds": pooled, "time_ids": sizes}
        lent = self._lent[sheet] = recorded(pipeline, latent.to(tokens), mask, **text)
        return lent

    def _batches(self, jobs: Sequence[RenderJob]) -> Iterator[list[RenderJob]]:
        every = with_references(jobs)
        sources = job_sources(every)
        borrows = any(sources)
        # Independent prompts share a batch only with those of their own length.
        groups: dict[tuple[int, tuple[Sheet, ...]], list[int]] = {}
        for job in dict.fromkeys(jobs):
            length = 0 if borrows and not job.sheets else self._length(job.prompt)
            groups.setdefault((length, job.sheets), []).append(every.index(job))
        for group in groups.values():
            for places in plan_batches(sources, group, self.attention.batch if borrows else _BATCH):
                yield [every[place] for place in places]

    def _length(self, prompt: str) -> int:
        longest = self.pipeline.text_encoder.config.max_position_embeddings
        return len(_token_runs(self.pipeline.tokenizer, unescaped(prompt), longest))

    @torch.no_grad()
    def _render_together(self, jobs: Sequence[RenderJob]) -> list[Image.Image]:
        settings, count = self._settings, len(jobs)
        prompts = [job.prompt for job in jobs]
        self._placement.load(min(count, 2 * _BATCH) * WORKING_BYTES)
        tokens, pooled = zip(*map(self._encode, [*prompts, settings.negative]), strict=True)
        batch = stack_prompts(tokens)
        text = {
            "prompt_embeds": batch[:-1],
            "negative_prompt_embeds": batch[-1:].repeat(count, 1, 1),
        }
        if self._is_xl:
            text["pooled_prompt_embeds"] = torch.cat(pooled[:-1])
            text["negative_pooled_prompt_embeds"] = pooled[-1].repeat(count, 1)

        def on_step(pipeline: Any, step: int, timestep: Any, tensors: Any) -> Any:
            self._runtime.progress("Painting", step + 1, pipeline.num_timesteps)
            return tensors

        output = self.pipeline(
            **text,
            width=settings.width or None,
            height=settings.height or None,
            num_inference_steps=settings.steps,
            guidance_scale=settings.cfg,
            generator=[torch.Generator().manual_seed(job.seed) for job in jobs],
            callback_on_step_end=on_step,
        )
        for index, flagged in enumerate(getattr(output, "nsfw_content_detected", None) or ()):
            if flagged:
                raise InputError(
                    f"The model's safety checker blacked out the picture of {prompts[index]!r}. "
                    "Try another seed or wording."
                )
        return output.images

    def _encode(self, prompt: str) -> tuple[torch.Tensor, torch.Tensor]:
        """diffusers cuts a prompt at 77 tokens. This encodes all of it, in runs of that length."""
        pipeline = self.pipeline
        encoders = [(pipeline.tokenizer, pipeline.text_encoder)]
        if self._is_xl:
            encoders.append((pipeline.tokenizer_2, pipeline.text_encoder_2))
        states = []
        for tokenizer, encoder in encoders:
            runs = _token_runs(tokenizer, unescaped(prompt), encoder.config.max_position_embeddings)
            output = encoder(runs.to(encoder.device), output_hidden_states=True)
            hidden = output.hidden_states[-2] if self._is_xl else output.last_hidden_state
            states.append(hidden.flatten(0, 1)[None])
        return torch.cat(states, dim=-1), output[0][:1]


def _variant(folder: Path) -> str | None:
    """Many people download only the half-precision files, such as model.fp16.safetensors."""
    weights = list(folder.glob("unet/diffusion_pytorch_model*"))
    return "fp16" if weights and all(".fp16" in file.name for file in weights) else None


def _token_runs(tokenizer: Any, prompt: str, length: int) -> torch.Tensor:
    ids = tokenizer(
        prompt, add_special_tokens=False, split_special_tokens=True, verbose=False
    ).input_ids
    runs = [
        [tokenizer.bos_token_id, *ids[start : start + length - 2], tokenizer.eos_token_id]
        for start in range(0, len(ids) or 1, length - 2)
    ]
    return torch.tensor([run + [tokenizer.pad_token_id] * (length - len(run)) for run in runs])
