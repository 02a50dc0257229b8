"""The Renderer's settings, and one run of the host's sampler with them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import comfy.sample
import comfy.samplers
import torch
from torch import Tensor

from ..core.errors import InputError
from ..core.pruning import SKETCH_STEPS, check_sketchable

# These draw no noise after the start. Others draw it for the whole batch from one seed, so with
# them each picture is sampled alone.
_BATCHABLE = {
    "euler",
    "euler_cfg_pp",
    "heun",
    "dpm_2",
    "lms",
    "dpmpp_2m",
    "dpmpp_2m_cfg_pp",
    "ddim",
}
_BATCHABLE |= {"ipndm", "ipndm_v", "deis", "res_multistep", "gradient_estimation", "uni_pc"}
# What a text encoder adds to its tokens, and so belongs to the prompt.
_OF_THE_TEXT = {"pooled_output", "attention_mask", "conditioning_llama3", "model_conds"}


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
    denoise: float = 1.0
    sampler: Any = None
    sigmas: Tensor | None = None
    latent: dict[str, Any] | None = None
    conditioning: list[Any] | None = None
    negative_conditioning: list[Any] | None = None

    def __post_init__(self) -> None:
        if self.latent and len(self.latent["samples"]) > 1:
            raise InputError(
                f"The latent holds {len(self.latent['samples'])} pictures, but all start from "
                "the same one. Set its batch_size to 1."
            )

    @property
    def may_batch(self) -> bool:
        own_parts = self.sampler, self.latent, self.conditioning, self.negative_conditioning
        return self.sampler_name in _BATCHABLE and all(part is None for part in own_parts)

    @property
    def step_count(self) -> int:
        return self.steps if self.sigmas is None else max(1, len(self.sigmas) - 1)

    def described(self) -> dict[str, object]:
        """For `Picture.settings`."""
        return {
            "Negative prompt": self.negative,
            "Steps": self.step_count,
            "Sampler": self.sampler_name if self.sampler is None else "custom",
            "Schedule type": self.scheduler if self.sigmas is None else "custom",
            "CFG scale": self.cfg,
        }

    def start(self, model: Any, vae: Any) -> Tensor:
        """The latent that one picture starts from."""
        if self.latent:
            # A newer host notes the scale that an empty latent was made for.
            ratio = filter(None, [self.latent.get("downscale_ratio_spacial")])
            return comfy.sample.fix_empty_latent_channels(model, self.latent["samples"], *ratio)
        form, scale = model.get_model_object("latent_format"), vae.spacial_compression_encode()
        frames = [1] * (form.latent_dimensions - 2)
        size = self.height // scale, self.width // scale
        return torch.zeros(1, form.latent_channels, *frames, *size)

    def run(
        self,
        model: Any,
        start: Tensor,
        prompts: tuple[list[Any], list[Any]],
        seeds: Sequence[int],
        on_step: Callable[..., None],
    ) -> Tensor:
        """A latent for each seed. `prompts` are the encoded positive and negative ones."""
        noise = torch.cat([comfy.sample.prepare_noise(start, seed) for seed in seeds])
        return comfy.sample.sample_custom(
            model,
            noise,
            self.cfg,
            self._sampler,
            self._sigmas(model),
            _with_extras(prompts[0], self.conditioning),
            _with_extras(prompts[1], self.negative_conditioning),
            start.expand_as(noise),
            noise_mask=(self.latent or {}).get("noise_mask"),
            callback=on_step,
            disable_pbar=True,
            seed=seeds[0],
        )

    def for_sketches(self, model: Any) -> "Sampling":
        """Euler's method, on a few of the same noise levels."""
        function = getattr(self._sampler, "sampler_function", None)
        known = {comfy.samplers.sampler_object(each).sampler_function: each for each in _BATCHABLE}
        check_sketchable(self.step_count, str(self.described()["Sampler"]), function not in known)
        # CFG++ samplers take a much lower cfg.
        name = "euler_cfg_pp" if known[function].endswith("cfg_pp") else "euler"
        sigmas = self._sigmas(model)
        places = torch.linspace(0, len(sigmas) - 1, SKETCH_STEPS + 1).round().long()
        return replace(self, sampler=None, sampler_name=name, sigmas=sigmas[places])

    @property
    def _sampler(self) -> Any:
        return self.sampler or comfy.samplers.sampler_object(self.sampler_name)

    def _sigmas(self, model: Any) -> Tensor:
        if self.sigmas is not None:
            return self.sigmas
        return comfy.samplers.KSampler(
            model, self.steps, model.load_device, self.sampler_name, self.scheduler, self.denoise
        ).sigmas


def _with_extras(encoded: list[Any], extra: list[Any] | None) -> list[Any]:
    """Our prompt, with all that other nodes have added to `extra`, such as a ControlNet."""
    added = [{k: v for k, v in own.items() if k not in _OF_THE_TEXT} for _, own in extra or ()]
    return [[tokens, _joined(own, each)] for tokens, own in encoded for each in added or [{}]]


def _joined(own: dict[str, Any], added: dict[str, Any]) -> dict[str, Any]:
    """Our reference pictures come first, since the prompt calls them by their numbers."""
    pictures = [*own.get("reference_latents", ()), *added.get("reference_latents", ())]
    return own | added | ({"reference_latents": pictures} if pictures else {})
