"""Prompt inversion against the published PEZ loop: per step on ViT-H-14, and to the same score.

The ViT-H-14 text tower has random weights, which take the same time as trained ones.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

import open_clip
import torch

from prompt_atelier.backends.clip_text import OpenClipTower
from prompt_atelier.backends.devices import wide_dtype
from prompt_atelier.backends.embedder import load_embedder
from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.methods.poet.invert import invert_prompt
from prompt_atelier.methods.poet.leads import find_leads
from prompt_atelier.methods.poet.search import TokenSearch
from prompt_atelier.methods.poet.settings import InversionSettings
from prompt_atelier.methods.poet.vocabulary import allowed_tokens
from testbed.fakes import Float32Runtime
from testbed.pez import pez_steps
from testbed.random_models import open_clip_model
from testbed.world.scenes import held_out_case, load_clip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cases", type=int, default=5, help="Cases in the test world.")
    parser.add_argument("--whole", action="store_true", help="Only time a whole run on ViT-H-14.")


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    if arguments.whole:
        yield _whole_run()
        return
    yield from _per_step(StandaloneRuntime())
    yield _to_the_same_score(arguments.cases)


def _per_step(runtime: StandaloneRuntime) -> Iterator[dict[str, Any]]:
    device = runtime.device
    torch.manual_seed(0)
    config = open_clip.get_model_config("ViT-H-14")
    config["vision_cfg"]["layers"] = 1  # The image tower takes no part in a step.
    model = open_clip.CLIP(**config).eval().requires_grad_(False).to(device)
    images = torch.nn.functional.normalize(torch.randn(10, config["embed_dim"]), dim=-1).to(device)
    tokenizer = open_clip.SimpleTokenizer()
    start = tokenizer.encode("an inventor at work")
    published = pez_steps(model, images, start, seed=0)
    for name, dtype in (
        ("our defaults", wide_dtype(runtime.place(model))),
        ("same precision", torch.float32),
    ):
        tower = OpenClipTower(model, tokenizer, dtype)
        allowed = allowed_tokens(tower, "words", "")
        search = TokenSearch(tower, images, start, allowed, InversionSettings(), seed=0)
        step = search.replayed_step
        # The two sides take turns, so that a busy machine slows both alike.
        turns = [
            (_seconds(step, 10, device), _seconds(published.__next__, 2, device)) for _ in range(8)
        ]
        ours, baseline = (median(side) for side in zip(*turns[1:], strict=True))
        case = f"ViT-H-14, one step, {name} ({dtype}, restarts: {search.restarts}, {device})"
        yield _row(case, ours, baseline)


def _whole_run() -> dict[str, Any]:
    """Ten pictures to traits in float32. The baseline's 1,000 steps are timed from ten of them."""
    with tempfile.TemporaryDirectory() as folder:
        open_clip_model(Path(folder, "clip"), full=True)
        runtime = Float32Runtime([Path(folder)], "cpu")
        clip: Any = load_embedder("clip", runtime)
    prompt, _, pictures = held_out_case(0)
    begin = time.perf_counter()
    images = clip.embed_images(pictures)
    reading = time.perf_counter() - begin
    found = invert_prompt(pictures, prompt, clip)
    ours = time.perf_counter() - begin
    published = pez_steps(clip._model, images, clip._tokenizer.encode(prompt), seed=0)
    step = [_seconds(published.__next__, count, runtime.device) for count in (1, 10)][1]
    return _row("ViT-H-14, the whole run in float32", ours, reading + 1000 * step) | {
        "steps": found.steps,
        "reading_pictures_s": round(reading, 1),
        "baseline_step_s": round(step, 2),
    }


def _seconds(step: Callable[[], object], count: int, device: torch.device) -> float:
    begin = time.perf_counter()
    for _ in range(count):
        step()
    torch.zeros(1, device=device).item()  # Waits for the device.
    return (time.perf_counter() - begin) / count


def _to_the_same_score(cases: int) -> dict[str, Any]:
    """Medians over the cases. One in which we never reach the score counts as infinitely slow."""
    clip, settings = load_clip(), InversionSettings()
    ours, baseline, first_seen, whole = [], [], [], []
    for seed in range(cases):
        prompt, _, pictures = held_out_case(seed)
        begin = time.perf_counter()
        invert_prompt(pictures, prompt, clip, seed=seed)
        whole.append(time.perf_counter() - begin)
        images, start = clip.embed_images(pictures), clip._tokenizer.encode(prompt)

        begin = time.perf_counter()
        steps = islice(pez_steps(clip._model, images.to(clip._runtime.device), start, seed), 1000)
        trace = [(score, time.perf_counter() - begin) for score, _ in steps]
        target, seen = max(trace, key=lambda entry: entry[0])
        baseline.append(trace[-1][1])
        first_seen.append(seen)

        begin = time.perf_counter()
        with clip.token_tower(settings.full_precision) as tower:
            allowed = allowed_tokens(tower, settings.vocabulary, "")
            search = TokenSearch(tower, images, start, allowed, settings, seed)
            leads = find_leads(search, settings, lambda task, done, total: None)
            reached = any(lead.score >= target for lead in leads)
        ours.append(time.perf_counter() - begin if reached else float("inf"))
    return _row(
        "test world, to the published loop's final score", median(ours), median(baseline)
    ) | {
        "reached": f"{sum(seconds < float('inf') for seconds in ours)} of {cases}",
        "baseline_first_sees_it_s": round(median(first_seen), 2),
        "our_whole_run_s": round(median(whole), 2),
    }


def _row(case: str, ours: float, baseline: float) -> dict[str, Any]:
    times = {"ours_s": round(ours, 4), "baseline_s": round(baseline, 4)}
    return {"case": case, **times, "ratio": round(baseline / ours, 2)}
