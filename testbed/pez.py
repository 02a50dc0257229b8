"""The baseline for inversion: a plain loop that does the work of the published PEZ loop.

Each step normalises the vocabulary, runs the text tower on all 77 tokens once to score the prompt
and once more for the gradient, and reads the score back. All of it is in float32.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize


def encode_padded(model: Any, prompt: Tensor) -> Tensor:
    """A unit vector for the embeddings [tokens, width], set in the full context."""
    table = model.token_embedding.weight
    padding = table[0].expand(model.context_length - len(prompt) - 2, -1)
    x = torch.cat([table[-2:-1], prompt, table[-1:], padding])[None] + model.positional_embedding
    x = model.ln_final(model.transformer(x, attn_mask=model.attn_mask))
    return normalize(x[0, len(prompt) + 1] @ model.text_projection, dim=-1)


def pez_steps(
    model: Any, images: Tensor, start: list[int], seed: int
) -> Iterator[tuple[float, Tensor]]:
    """Yields each step's score on all images and its tokens, with POET's settings."""
    table, generator = model.token_embedding.weight, torch.Generator().manual_seed(seed)
    padding = torch.randint(len(table) - 2, (15 - len(start),), generator=generator).tolist()
    soft = table[start + padding].clone().requires_grad_()
    optimiser = torch.optim.AdamW([soft], lr=0.1, weight_decay=0.1)
    while True:
        with torch.no_grad():
            tokens = (normalize(soft, dim=-1) @ normalize(table, dim=-1).T).argmax(-1)
            score = (images @ encode_padded(model, table[tokens])).mean().item()
        batch = images[torch.randperm(len(images), generator=generator)[:2]]
        hard = table[tokens].requires_grad_()
        [soft.grad] = torch.autograd.grad(1 - (batch @ encode_padded(model, hard)).mean(), hard)
        optimiser.step()
        yield score, tokens
