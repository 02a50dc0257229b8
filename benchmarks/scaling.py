"""Time and memory at the usual size and at ten times it, for each input that has a limit.

Scripted language models and the test world stand in, so that the figures are our own work's. Each
size runs in a new process, and memory is what the job adds to its peak.
"""

import argparse
import json
import multiprocessing
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import psutil

from prompt_atelier.core.names import Pair
from prompt_atelier.evaluators.size.scorer import SizeScorer
from prompt_atelier.figures.settings import PageSettings
from prompt_atelier.figures.storyboard import draw_storyboard
from prompt_atelier.methods.poemtale.refine import Story, refine_prompts
from prompt_atelier.methods.poemtale.segment import segment_poem
from prompt_atelier.methods.poet.candidates import read_brief
from prompt_atelier.methods.poet.expand import Models, expand_prompt
from prompt_atelier.methods.poet.invert import invert_prompt
from prompt_atelier.methods.poet.settings import ExpansionSettings, InversionSettings
from testbed.fakes import FakeModel, FakeTagger
from testbed.samples import STANZAS
from testbed.world import writer
from testbed.world.scenes import WorldRenderer, load_clip
from testbed.world.sizes import BlockFinder, blocks

Job = Callable[[], object]
_DESCRIPTION = json.dumps({"description": "A wide view of a quiet green field at dusk."})


def _lines(count: int) -> Job:
    poem = "\n\n".join(STANZAS[n % len(STANZAS)] for n in range(count // 4))
    return lambda: segment_poem(poem, FakeTagger())


def _panels(count: int) -> Job:
    verses, clip = [f"{STANZAS[n % len(STANZAS)]} {n}" for n in range(count)], load_clip()

    def job() -> object:
        refined = refine_prompts(
            Story(verses, cast="Style: ink"), FakeModel(lambda _: _DESCRIPTION), clip
        )
        return draw_storyboard(
            verses, [], [panel.prompt for panel in refined.panels], "", PageSettings()
        )

    return job


def _inversion(images: int, steps: int) -> Job:
    pictures, clip = WorldRenderer({}).images("a star", range(images)), load_clip()
    settings = InversionSettings(search_steps=steps, patience=0, restarts=1)
    return lambda: invert_prompt(pictures, "a star", clip, settings)


def _candidates(count: int) -> Job:
    models = Models(FakeModel(writer.script), load_clip(), WorldRenderer({}))
    first, brief = WorldRenderer({}).images("a star", range(10)), read_brief("a star", "", "")
    return lambda: expand_prompt(brief, first, models, ExpansionSettings(candidates=count))


def _megapixels(count: int) -> Job:
    side = round((count * 1e6) ** 0.5)
    image = blocks(side // 2, side // 4, side)
    return lambda: SizeScorer(Pair("a", "b"), BlockFinder().finder).measure(image)


_CASES: dict[str, tuple[int, Callable[[int], Job]]] = {
    "lines to segment": (60, _lines),
    "panels to refine and set": (8, _panels),
    "pictures to invert": (10, lambda count: _inversion(count, 50)),
    "inversion steps": (200, lambda count: _inversion(10, count)),
    "candidates": (12, _candidates),
    "megapixels to measure": (1, _megapixels),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    for case, (usual, _) in _CASES.items():
        figures: dict[str, Any] = {"case": f"{usual} and {10 * usual} {case}"}
        for name, size in (("usual", usual), ("tenfold", 10 * usual)):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                figures[f"{name}_s"], figures[f"{name}_mb"] = pool.submit(
                    _measured, case, size
                ).result()
        yield figures


def _measured(case: str, size: int) -> tuple[float, int]:
    job, process, done = _CASES[case][1](size), psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.002):
            samples.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    job()
    done.set()
    return round(time.perf_counter() - start, 3), round((max(samples) - samples[0]) / 1e6)
