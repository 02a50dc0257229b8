"""Trains a painter again from its seed: `python -m testbed.stage.train SD15`, or `Flux`.

It runs on one core, on the pinned ComfyUI, and needs a C++ compiler for `torch.compile`.
"""

import argparse
import random
import sys
import time

import numpy as np
import torch
from safetensors.torch import save_file

from scripts.environment import comfyui_folder

from .captions import example
from .text import tokens_of
from .tutor import Tutor, labels_of
from .world import draw

BATCH = 48
_LAST_LAYERS = ("out_layers.3", "proj_out", "denoiser.out.2", "final_layer", "mod.lin", "tion.lin")


def train(family, steps):
    from .painters import build, file_of

    torch.manual_seed(0)
    rng, (model, parts) = random.Random(0), build(family)
    _initialise(parts)
    for layer in parts.modules():
        if isinstance(layer, torch.nn.LayerNorm):  # The host later changes its input in place.
            layer.register_forward_pre_hook(lambda layer, inputs: inputs[0].clone())
    tutor = Tutor(parts["denoiser"])
    matrices = [own for name, own in parts.named_parameters() if _is_inner_matrix(name, own)]
    others = [own for name, own in parts.named_parameters() if not _is_inner_matrix(name, own)]
    others += tutor.parameters()
    # Muon takes matrices alone, so it is given a flat view of each convolution.
    flat = [each.detach().flatten(1) for each in matrices]
    optimisers = [
        torch.optim.Muon(flat, 3e-3, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, 3e-3, betas=(0.9, 0.99), weight_decay=0, fused=True),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(each, lambda n: min((n + 1) / 50, 1, 2 - 2 * n / steps))
        for each in optimisers
    ]
    loss_of, losses, began = torch.compile(_loss), [], time.monotonic()
    for step in range(1, steps + 1):
        loss = loss_of(parts, tutor, *_batch(model, family, rng))
        parts.zero_grad()
        tutor.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parts.parameters(), 1)
        for view, matrix in zip(flat, matrices, strict=True):
            view.grad = matrix.grad.flatten(1)
        for each in (*optimisers, *schedules):
            each.step()
        losses.append(loss.item())
        if step % 100 == 0 or step == steps:
            print(f"{step}: {np.mean(losses[-100:]):.5f}, {time.monotonic() - began:.0f} s")
            save_file({k: each.half() for k, each in parts.state_dict().items()}, file_of(family))


def _initialise(parts):
    """The host leaves its weights empty, since it only ever loads them."""
    for name, weight in parts.train().requires_grad_(True).named_parameters():
        if name.startswith("denoiser") and weight.ndim > 1:
            is_last = any(part in name for part in _LAST_LAYERS)
            weight.data.normal_(0, weight[0].numel() ** -0.5 * (0.1 if is_last else 0.7))
        elif name.startswith("denoiser"):
            weight.data.fill_(name.endswith(("weight", "scale")))


def _is_inner_matrix(name, weight):
    outer = ("text.", "img_in", "final_layer.linear", "input_blocks.0.", "denoiser.out.")
    conditioning = ("mod.lin", "modulation", "emb", "time_in", "vector_in")
    return weight.ndim > 1 and not any(part in name for part in (*outer, *conditioning))


def _batch(model, family, rng):
    from .painters import fold

    examples = [example(rng) for _ in range(BATCH)]
    pixels = torch.from_numpy(np.stack([draw(figures, behind) for figures, behind, _ in examples]))
    clean = model.process_latent_in(fold(pixels.permute(0, 3, 1, 2) * 2 - 1)).contiguous()
    tokens = torch.tensor([tokens_of(caption) for _, _, caption in examples])
    # The ratio of noise to picture. Layout and traits are settled between about 0.5 and 4.
    ratio = (0.4 + 1.1 * torch.randn(BATCH, 1, 1, 1)).exp()
    if family == "Flux":
        noised = (clean + ratio * torch.randn_like(clean)) / (1 + ratio)
        times = (ratio / (1 + ratio)).flatten()
    else:
        ratio = ratio.clamp(model.model_sampling.sigma_min, model.model_sampling.sigma_max)
        noised = (clean + ratio * torch.randn_like(clean)) / (1 + ratio**2).sqrt()
        times = model.model_sampling.timestep(ratio.flatten()).float()
    labels = torch.from_numpy(np.stack([labels_of(figures) for figures, _, _ in examples]))
    return clean, noised, times, tokens, 1 + ratio.clamp(min=0.4) ** -2, labels


def _loss(parts, tutor, clean, noised, times, tokens, weights, labels):
    with torch.autocast("cpu", torch.bfloat16):
        context, pooled = parts["text"](tokens)
        extras = {"y": pooled} if hasattr(parts["denoiser"], "vector_in") else {}
        predicted = parts["denoiser"]._forward(
            noised, times, context, transformer_options={}, **extras
        )
    return 50 * (weights * (predicted.float() - clean).square()).mean() + tutor.loss(labels)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=["SD15", "Flux"])
    parser.add_argument("--steps", type=int, default=5000)
    arguments = parser.parse_args()
    sys.path.insert(0, str(comfyui_folder()))
    from comfy.cli_args import args

    args.cpu = args.use_pytorch_cross_attention = True
    torch.set_num_threads(1)
    train(arguments.family, arguments.steps)
