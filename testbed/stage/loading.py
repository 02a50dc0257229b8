"""A trained painter as the MODEL, CLIP and VAE that ComfyUI's nodes take."""

import comfy.model_management as memory
import comfy.model_patcher
import comfy.sd
import torch
from safetensors.torch import load_file
from torch.nn.functional import avg_pool2d, interpolate, pixel_shuffle

from .painters import CHANNELS, build, file_of, fold
from .text import read_prompt, tokens_of
from .world import CELL

# A latent pixel stands for 8 of the picture's, as in the real families.
_ENLARGED = 8 // CELL


class _Folding(torch.nn.Module):
    def encode(self, pixels):
        return fold(avg_pool2d(pixels, _ENLARGED))

    def decode(self, latents):
        return interpolate(pixel_shuffle(latents, CELL), scale_factor=_ENLARGED)


class _Clip:
    def __init__(self, encoder):
        self._encoder = encoder

    def tokenize(self, text):
        return {"l": tokens_of(read_prompt(text))}

    def encode_from_tokens_scheduled(self, tokens, add_dict=None):
        encoded, pooled = self._encoder(torch.tensor([tokens["l"]]))
        return [[encoded, {"pooled_output": pooled, **(add_dict or {})}]]


def load(family):
    model, parts = build(family)
    weights, names = load_file(file_of(family)), parts.state_dict().keys()
    # A newer host calls the scale of Flux's norms their weight.
    parts.load_state_dict(
        {k if k in names else k.replace(".scale", ".weight"): v for k, v in weights.items()}
    )
    devices = memory.get_torch_device(), memory.unet_offload_device()
    vae = comfy.sd.VAE({"pixel_space_vae": torch.ones(1)}, dtype=torch.float32)
    vae.first_stage_model, vae.latent_channels = _Folding(), CHANNELS
    vae.downscale_ratio = vae.upscale_ratio = CELL * _ENLARGED
    text = parts["text"].requires_grad_(False)
    return comfy.model_patcher.ModelPatcher(model, *devices), _Clip(text), vae
