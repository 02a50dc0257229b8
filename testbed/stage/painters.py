"""Two trained text-to-image models of the stage, on ComfyUI's own SD1.5 and Flux classes.

A latent is the picture itself, with each cell of 4 x 4 pixels folded into 48 channels. Both models
predict the clean latent. This module needs ComfyUI on the path.
"""

import copy
from pathlib import Path

import comfy.latent_formats
import comfy.model_sampling
import comfy.supported_models
import torch
from comfy.ldm.flux.model import FluxParams

from .text import WIDTH, TextEncoder
from .world import CELL

CHANNELS = 3 * CELL**2
CONFIGS = {
    "SD15": {
        "use_checkpoint": False,
        "image_size": 8,
        "in_channels": CHANNELS,
        "out_channels": CHANNELS,
        "model_channels": 96,
        "channel_mult": [1, 1],
        "num_res_blocks": [1, 1],
        "use_spatial_transformer": True,
        "legacy": False,
        "transformer_depth": [1, 1],
        "transformer_depth_middle": 1,
        "transformer_depth_output": [1, 1, 1, 1],
        "context_dim": WIDTH,
        "use_linear_in_transformer": True,
        "adm_in_channels": None,
        "use_temporal_attention": False,
        "use_temporal_resblock": False,
    },
    "Flux": {
        "image_model": "flux",
        "in_channels": CHANNELS,
        "out_channels": CHANNELS,
        "patch_size": 1,
        "vec_in_dim": WIDTH,
        "context_in_dim": WIDTH,
        "hidden_size": 128,
        "mlp_ratio": 3.0,
        "num_heads": 4,
        "depth": 2,
        "depth_single_blocks": 4,
        "axes_dim": [4, 14, 14],
        "theta": 1000,
        "qkv_bias": True,
        "guidance_embed": False,
        **({"txt_ids_dims": []} if "txt_ids_dims" in FluxParams.__annotations__ else {}),
    },
}


class FoldedPixels(comfy.latent_formats.LatentFormat):
    latent_channels = CHANNELS
    scale_factor = 0.4


class _CleanLatent:
    def calculate_denoised(self, sigma, model_output, model_input):
        return model_output


def file_of(family):
    return Path(__file__).with_name(f"{family.lower()}.safetensors")


def fold(pixels):
    """From [pictures, 3, 32, 32] in -1..1 to latents."""
    return torch.nn.functional.pixel_unshuffle(pixels, CELL)


def build(family):
    """The host's model, and all that is trained: its denoiser and the text encoder."""
    config = getattr(comfy.supported_models, family)(copy.deepcopy(CONFIGS[family]))
    config.unet_config["num_heads"] = 4
    config.latent_format = FoldedPixels()
    config.set_inference_dtype(torch.float32, None)
    model = config.get_model({})
    model.concat_keys = ()  # The host takes a UNet with more than 4 channels for an inpainter.
    sampling = type("Sampling", (_CleanLatent, type(model.model_sampling)), {})
    model.model_sampling = sampling(config)
    return model, torch.nn.ModuleDict({"denoiser": model.diffusion_model, "text": TextEncoder()})
