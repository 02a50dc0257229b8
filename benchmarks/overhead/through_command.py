"""Each job as the command, in a new process each time."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from prompt_atelier.core.presets import SMALL
from scripts.environment import MODELS

from .cases import CLIP, PIPELINE, SIDE, STEPS, Case

_GPT2 = ["--base-model=openai-community/gpt2", "--epochs=1", "--batch-size=8"]


def _render(case: Case) -> list[str]:
    size = [f"--width={SIDE}", f"--height={SIDE}", f"--steps={STEPS}"]
    return [f"--render={case.folder / PIPELINE}", *size]


def _story(case: Case, panels: int) -> list[str]:
    poem = case.file("poem.txt", case.verses(2 * panels))
    quick = [f"--panels={case.count(panels)}", "--max-rounds=1", "--no-copy-guard"]
    # The stand-in's tokenizer takes a token for each letter, which leaves no room for a cast.
    return [poem, f"--cast={case.file('cast.txt', 'Style: ink')}", *quick, *_render(case)]


def _train(case: Case, role: str) -> list[str]:
    return ["train", role, case.attempts(), f"--name={role}{case.seed}", *_GPT2]


JOBS: dict[str, Callable[[Case], list[str]]] = {
    "segment": lambda case: ["segment", case.file("poem.txt", case.verses(40))],
    "storyboard": lambda case: ["storyboard", *_story(case, 2)],
    "invert": lambda case: [
        *("invert", *map(str, case.pictures(3)), f"--prompt={case.prompt}"),
        *(f"--embedder={CLIP}", f"--search-steps={case.count(25)}"),
    ],
    "expand": lambda case: [
        *("expand", case.prompt, "--count=2", "--traits=red, night", "--keep=2"),
        *(f"--embedder={CLIP}", f"--candidates={case.count(2)}", *_render(case)),
    ],
    "rewrite": lambda case: ["rewrite", ",".join(case.pair), f"--candidates={case.count(4)}"],
    "size": lambda case: ["size-score", f"--pairs={case.table()}", f"--embedder={CLIP}", "--out=."],
    "check": lambda case: ["check", f"--table={case.table()}", "--out=."],
    "dataset": lambda case: [
        *("dataset", "--out=set", f"--pairs={case.pairs()}"),
        *(f"--candidates={case.count(2)}", *_render(case)),
    ],
    "train-rewriter": lambda case: [*_train(case, "rewriter"), "--patience=0"],
    "train-ranker": lambda case: _train(case, "ranker"),
    "evaluate-ape": lambda case: [
        *("evaluate", "ape", case.briefs(), "--runs=1", "--features=4", "--intents=4"),
        f"--rounds={1 + case.is_large}",
    ],
    "evaluate-poemtale": lambda case: [
        *("evaluate", "poemtale", *_story(case, 1), f"--judge={CLIP}"),
        f"--llm=local:{SMALL.vision_language_model}",
    ],
    "evaluate-rewrites": lambda case: [
        *("evaluate", "rewrites", f"--pairs={case.pairs()}", "--seeds=1", "--candidates=3"),
        *(f"--budget={case.count(1)}", *_render(case)),
    ],
    "evaluate-size": lambda case: ["evaluate", "size", case.table(), f"--embedder={CLIP}"],
}


def measure(job: str, cases: Sequence[Case]) -> Iterator[tuple[float, Any]]:
    for case in cases:
        figures, watch = case.own / "figures.json", Path(__file__).with_name("stopwatch.py")
        folders = [f"--models={folder}" for folder in (case.folder, MODELS)]
        arguments = ["prompt_atelier.cli", *JOBS[job](case), "--preset=small", *folders]
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, watch, figures, *arguments], cwd=case.own, capture_output=True
        )
        seconds = time.perf_counter() - start
        if done.returncode:
            sys.exit(done.stderr.decode())
        yield seconds, json.loads(figures.read_bytes())
