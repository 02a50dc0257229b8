"""Each job as calls of the library, in a new process that keeps its models from case to case."""

import multiprocessing
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from typing import Any

from PIL import Image

from prompt_atelier.backends.diffusers_renderer import DiffusersRenderer
from prompt_atelier.backends.embedder import load_embedder
from prompt_atelier.backends.language_model import load_language_model
from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.backends.tagger import TransformersTagger
from prompt_atelier.backends.vision import load_detector, load_segmenter
from prompt_atelier.core.errors import InputError
from prompt_atelier.core.names import Pair
from prompt_atelier.core.presets import SMALL
from prompt_atelier.core.render_settings import RenderSettings
from prompt_atelier.evaluators.checks.judge import CheckJudge
from prompt_atelier.evaluators.checks.lines import read_checks
from prompt_atelier.evaluators.finder import Finder
from prompt_atelier.evaluators.size.scorer import SizeScorer
from prompt_atelier.methods.ape.session import Session
from prompt_atelier.methods.ape.settings import QuerySettings
from prompt_atelier.methods.ape.turn import Brief, take_turn
from prompt_atelier.methods.autocontra.rewrite import Writers, rewrite_and_rank
from prompt_atelier.methods.autocontra.settings import RewriteSettings
from prompt_atelier.methods.mood.board import find_mood
from prompt_atelier.methods.poemtale.refine import Story, refine_prompts
from prompt_atelier.methods.poemtale.segment import segment_poem
from prompt_atelier.methods.poemtale.settings import RefineSettings
from prompt_atelier.methods.poet.candidates import read_brief
from prompt_atelier.methods.poet.expand import Models, expand_prompt
from prompt_atelier.methods.poet.invert import invert_prompt
from prompt_atelier.methods.poet.settings import ExpansionSettings, InversionSettings
from scripts.environment import MODELS

from .cases import CHECKS, CLIP, NO_STYLE, PIPELINE, SIDE, STEPS, Case
from .stopwatch import Stopwatch

Load = Callable[..., Any]
"""Calls a loader with its arguments and the runtime, once."""
_WRITER = load_language_model, "local", SMALL.language_model


def _segment(case: Case, load: Load, _: Any) -> object:
    return segment_poem(
        case.verses(40), load(TransformersTagger, SMALL.emotion_model, SMALL.entity_model)
    )


def _storyboard(case: Case, load: Load, _: Any) -> object:
    story = Story(case.verses(8).strip().split("\n\n"))
    settings = RefineSettings(max_rounds=1, copy_guard=False)
    return refine_prompts(story, load(*_WRITER), load(load_embedder, SMALL.text_embedder), settings)


def _invert(case: Case, load: Load, pictures: list[Image.Image]) -> object:
    settings = InversionSettings(search_steps=case.count(25))
    return invert_prompt(pictures, case.prompt, load(load_embedder, CLIP), settings)


def _expand(case: Case, load: Load, pictures: list[Image.Image]) -> object:
    sampling = RenderSettings(width=SIDE, height=SIDE, steps=STEPS)
    renderer = load(DiffusersRenderer, str(case.folder / PIPELINE), sampling)
    models = Models(load(*_WRITER), load(load_embedder, CLIP), renderer)
    settings = ExpansionSettings(candidates=case.count(2), keep=2)
    return expand_prompt(read_brief(case.prompt, "red, night"), pictures, models, settings)


def _ask(case: Case, load: Load, _: Any) -> object:
    settings = QuerySettings(features=4, intents=case.count(4))
    return take_turn(Session(), Brief(case.prompt, seed=case.seed), load(*_WRITER), settings)


def _rewrite(case: Case, load: Load, _: Any) -> object:
    settings = RewriteSettings(candidates=case.count(4))
    return rewrite_and_rank(Pair(*case.pair), Writers(load(*_WRITER)), settings, case.seed)


def _size(case: Case, load: Load, pictures: list[Image.Image]) -> object:
    finder = Finder(load(load_detector, SMALL.detector), load(load_segmenter, SMALL.segmenter))
    scorer = SizeScorer(Pair("stop sign", "clock"), finder, embedder=load(load_embedder, CLIP))
    return list(map(scorer.measure, pictures))


def _check(case: Case, load: Load, pictures: list[Image.Image]) -> object:
    finder = Finder(load(load_detector, SMALL.detector), load(load_segmenter, SMALL.segmenter))
    return CheckJudge(read_checks(CHECKS), finder).judge(pictures)


def _mood(case: Case, load: Load, pictures: list[Image.Image]) -> object:
    seeing = load(load_language_model, "local", SMALL.vision_language_model)
    try:
        return find_mood(pictures, seeing, load(load_embedder, CLIP))
    except InputError as error:
        if NO_STYLE not in str(error):
            raise
        return None


JOBS = {
    job.__name__[1:]: job
    for job in (_segment, _storyboard, _invert, _expand, _ask, _rewrite, _size, _check, _mood)
}
_PICTURES = {"invert": 3, "expand": 1, "size": 1, "check": 1, "mood": 2}


def measure(job: str, cases: Sequence[Case]) -> Iterator[tuple[float, Any]]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield from pool.submit(_measured, job, cases).result()


def _measured(job: str, cases: Sequence[Case]) -> list[tuple[float, Any]]:
    runtime, stopwatch, results = StandaloneRuntime([MODELS, cases[0].folder]), Stopwatch(), []
    load = cache(lambda loader, *arguments: loader(*arguments, runtime))
    for case in cases:
        pictures = [Image.open(path).copy() for path in case.pictures(_PICTURES.get(job, 0))]
        stopwatch.read()
        start = time.perf_counter()
        JOBS[job](case, load, pictures)
        results.append((time.perf_counter() - start, stopwatch.read()))
    return results
