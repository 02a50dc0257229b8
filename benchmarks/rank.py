"""Sampling and scoring 15 candidates together, against one after another.

The models have GPT-2's and GPT-2 large's real sizes, with random weights. Both
sides are in float32, and every candidate has the length of a usual rewrite.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer

from prompt_atelier.backends.prompt_model import TrainedModel
from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.backends.store import find_model
from prompt_atelier.core.names import Pair
from prompt_atelier.methods.autocontra.objects import base_prompt
from testbed.tiny_models import save_trained

_CANDIDATES, _TOKENS, _TEMPERATURE = 15, 24, 0.6
_SIZES = {
    "GPT-2": {"n_embd": 768, "n_layer": 12, "n_head": 12},
    "GPT-2 large": {"n_embd": 1280, "n_layer": 36, "n_head": 20},
}
_REWRITE = (
    "A colossal button towers over a tiny walrus, which looks up at it from the snow, take {}."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repeats", type=int, default=2)


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    tokenizer = AutoTokenizer.from_pretrained(
        find_model("openai-community/gpt2", StandaloneRuntime())
    )
    with tempfile.TemporaryDirectory() as folder:
        models = {}
        for name, sizes in _SIZES.items():
            save_trained(Path(folder, name), tokenizer, "ranker", **sizes)
            models[name] = TrainedModel(name, StandaloneRuntime([Path(folder)]))
        rewriter = models["GPT-2"]
        rewriter.card = rewriter.card.model_copy(update={"max_length": _TOKENS})
        for name, ranker in models.items():
            ours, plain = (
                _timed(way, rewriter, ranker, arguments.repeats) for way in (_ours, _plain)
            )
            yield {
                "case": f"a ranker the size of {name}",
                "ours_s": round(ours, 2),
                "baseline_s": round(plain, 2),
                "ratio": round(plain / ours, 2),
            }


def _timed(
    way: Callable[..., None], rewriter: TrainedModel, ranker: TrainedModel, repeats: int
) -> float:
    base, rewrites = (
        base_prompt(Pair("button", "walrus")),
        [*map(_REWRITE.format, range(_CANDIDATES))],
    )
    way(rewriter, ranker, base, rewrites[:1])
    start = time.perf_counter()
    for _ in range(repeats):
        way(rewriter, ranker, base, rewrites)
    return (time.perf_counter() - start) / repeats


def _ours(rewriter: TrainedModel, ranker: TrainedModel, base: str, rewrites: list[str]) -> None:
    rewriter.sample(base, range(len(rewrites)), _TEMPERATURE)
    ranker.score(base, rewrites)


@torch.no_grad()
def _plain(rewriter: TrainedModel, ranker: TrainedModel, base: str, rewrites: list[str]) -> None:
    prompt, device = base + rewriter.card.separator, rewriter.loaded.runtime.device
    for rewrite in rewrites:
        tokens = torch.tensor([rewriter.tokens(prompt)], device=device)
        sampling = {"do_sample": True, "temperature": _TEMPERATURE, "top_k": 0}
        rewriter.loaded.model.generate(tokens, max_new_tokens=_TOKENS, **sampling)
        tokens = torch.tensor([ranker.tokens(f"{prompt} {rewrite}")], device=device)
        ranker.loaded.model(tokens, labels=tokens).loss.item()
