"""A tiny text-to-image model of the test world, on ComfyUI's own UNet.

Its latent is the scene itself at 16 x 16 pixels, so traits can be read off it.
`python -m testbed.world.painter` trains it again from its seed.
"""

import itertools
import random
import sys
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from . import scenes

FILE = Path(__file__).with_name("painter.safetensors")
TRAITS = {name: scenes.DIMENSIONS[name] for name in ("shape", "colour", "size", "background")}
WORDS = [word for values in TRAITS.values() for word in values]
SIDE, WIDTH, STEPS, BATCH = 16, 32, 1500, 24
CONFIG = {
    "use_checkpoint": False,
    "image_size": SIDE,
    "in_channels": 4,
    "out_channels": 4,
    "model_channels": 32,
    "channel_mult": [1, 2],
    "num_res_blocks": [1, 1],
    "use_spatial_transformer": True,
    "legacy": False,
    "transformer_depth": [0, 1],
    "transformer_depth_middle": 1,
    "transformer_depth_output": [1, 1, 1, 1],
    "context_dim": WIDTH,
    "use_linear_in_transformer": True,
    "adm_in_channels": None,
    "use_temporal_attention": False,
    "use_temporal_resblock": False,
}


def latent_of(scene, draw):
    small = scenes.draw(scene | {"pattern": "plain"}, draw).reduce(scenes.SIDE // SIDE)
    colours = torch.from_numpy(np.array(small)).permute(2, 0, 1) / 127.5 - 1
    return torch.cat([colours, colours.mean(0, keepdim=True)])


@cache
def _drawings():
    every = [
        dict(zip(TRAITS, values, strict=True)) for values in itertools.product(*TRAITS.values())
    ] * 3
    draw = random.Random(0)
    return every, torch.stack([latent_of(scene, draw) for scene in every]).flatten(1)


def read_traits(latents):
    """For each latent, the scene whose drawing is nearest."""
    every, drawn = _drawings()
    return [every[n] for n in torch.cdist(latents.flatten(1), drawn).argmin(1)]


def tokens_of(asked):
    """One token for each trait: its word, or 0 if the prompt leaves it open."""
    return [WORDS.index(asked[name]) + 1 if name in asked else 0 for name in TRAITS]


def build():
    """Needs ComfyUI on the path."""
    import comfy.model_base
    import comfy.supported_models

    config = comfy.supported_models.SD15(CONFIG)
    config.unet_config["num_heads"] = 2
    config.set_inference_dtype(torch.float32, None)
    model = comfy.model_base.BaseModel(config, comfy.model_base.ModelType.V_PREDICTION)
    model.latent_format.scale_factor = 1.0
    return model, torch.nn.ModuleList(
        [model.diffusion_model, torch.nn.Embedding(len(WORDS) + 1, WIDTH)]
    )


def load():
    model, parts = build()
    parts.load_state_dict(load_file(FILE))
    return model, parts[1]


def train():
    torch.manual_seed(0)
    draw, (model, parts) = random.Random(0), build()
    unet, words = parts.train().requires_grad_(True)
    for name, weight in unet.named_parameters():
        if weight.ndim > 1:
            is_last = any(part in name for part in ("out_layers.3", "proj_out", "out.2"))
            weight.data.normal_(0, weight[0].numel() ** -0.5 * (0.1 if is_last else 0.7))
        else:
            weight.data.fill_(name.endswith("weight"))
    optimiser = torch.optim.AdamW(parts.parameters(), betas=(0.9, 0.99), weight_decay=0)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, STEPS, pct_start=0.05)
    for step in range(STEPS):
        batch = [scenes.random_scene(draw) for _ in range(BATCH)]
        clean = torch.stack([latent_of(scene, draw) for scene in batch])
        asked = [{name: scene[name] for name in TRAITS if draw.random() < 0.5} for scene in batch]
        times, noise = torch.randint(1000, (BATCH,)), torch.randn_like(clean)
        sigma = model.model_sampling.sigmas[times].view(-1, 1, 1, 1)
        scale = (1 + sigma**2).rsqrt()
        context = words(torch.tensor([tokens_of(each) for each in asked]))
        velocity = unet((clean + sigma * noise) * scale, times.float(), context)
        loss = (velocity - (noise - sigma * clean) * scale).square().mean()
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parts.parameters(), 1)
        optimiser.step()
        schedule.step()
        if step % 100 == 0:
            print(step, round(loss.item(), 4), flush=True)
    save_file({name: weight.half() for name, weight in parts.state_dict().items()}, FILE)


if __name__ == "__main__":
    from scripts.environment import comfyui_folder

    sys.path.insert(0, str(comfyui_folder()))
    from comfy.cli_args import args

    args.cpu = args.use_pytorch_cross_attention = True
    train()
