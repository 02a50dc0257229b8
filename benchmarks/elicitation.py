"""From a click to the next question with its previews, against the published code's work.

That is four language-model calls in sequence, and a picture for each option and one more, each on
its own. Both sides have the same scripted server and the same tiny SDXL pipeline.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prompt_atelier.backends.diffusers_renderer import DiffusersRenderer
from prompt_atelier.backends.endpoints import Endpoint
from prompt_atelier.backends.server_model import ServerModel
from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.core.ask import Question, asking
from prompt_atelier.core.pictures import RenderJob
from prompt_atelier.core.protocols import Chat, LanguageModel, Renderer, Reply, Request
from prompt_atelier.core.render_settings import RenderSettings
from prompt_atelier.methods.ape.instructions import Stated, reading_messages
from prompt_atelier.methods.ape.session import Session
from prompt_atelier.methods.ape.turn import Brief, take_turn
from testbed.chat_server import ChatServer
from testbed.tiny_models import save_pipeline
from testbed.world.people import World

# Seconds of latency, and the previews' side and steps.
_CASES = ((0.3, 64, 4), (1.0, 128, 4), (1.0, 256, 10))
_PUBLISHED_CALLS = 4


class CountingTrips:
    def __init__(self, model: LanguageModel) -> None:
        self.name, self.answered, self._model, self.trips = model.name, model.answered, model, 0
        self.check = model.check

    @contextmanager
    def session(self) -> Iterator[Chat]:
        with self._model.session() as chat:

            def counted(requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
                self.trips += 1
                return chat(requests)

            yield counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--artists", type=int, default=4)
    parser.add_argument("--seed", type=int, default=1000)


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    runtime = StandaloneRuntime()
    with tempfile.TemporaryDirectory() as folder, ChatServer() as server:
        pipeline = str(save_pipeline(Path(folder), "SDXL"))
        for latency, side, steps in _CASES:
            settings = RenderSettings(width=side, height=side, steps=steps)
            renderer = DiffusersRenderer(pipeline, settings, runtime)
            renderer.render([RenderJob("warm up", 0)])
            clicks = []
            for seed in range(arguments.seed, arguments.seed + arguments.artists):
                server.reset(World(seed).server_script, latency)
                model = ServerModel(
                    "scripted", Endpoint(base_url=server.url), "any", runtime, False
                )
                clicks += list(_clicks(CountingTrips(model), renderer, seed))
            ours, baseline, trips, picture = (sum(c) / len(c) for c in zip(*clicks, strict=True))
            yield {
                "case": f"{latency} s latency, {side} px previews of {steps} steps",
                "ours_s": round(ours, 3),
                "baseline_s": round(baseline, 3),
                "ratio": round(baseline / ours, 2),
                "round_trips": round(trips, 2),
                "one_picture_s": round(picture, 3),
                "clicks": len(clicks),
            }


def _clicks(model: CountingTrips, renderer: Renderer, seed: int) -> Iterator[tuple[float, ...]]:
    """For each click that leads to a question: both times, our round trips, a picture's time."""
    wanted, brief = World(seed).person(random.Random(seed)), Brief("an app icon", seed=seed)
    result = take_turn(Session(), brief, model)
    while question := result.turn.question:
        model.trips, start = 0, time.perf_counter()
        result = take_turn(result.session.then(answer=wanted[question.feature]), brief, model)
        if not result.turn.question:
            return
        prompts = [option.prompt for option in result.turn.question.options]
        renderer.render([RenderJob(prompt, seed) for prompt in prompts])
        ours, trips, start = time.perf_counter() - start, model.trips, time.perf_counter()

        with asking(model) as asker:
            for call in range(_PUBLISHED_CALLS):
                messages = reading_messages(f"call {call} of turn {result.turn.asked}")
                asker.ask([Question(messages, seed)], Stated)
        answered = time.perf_counter()
        for prompt in [*prompts, brief.prompt]:
            renderer.render([RenderJob(prompt, seed)])
        end = time.perf_counter()
        yield ours, end - start, trips, (end - answered) / (len(prompts) + 1)
