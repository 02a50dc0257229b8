"""Refinement of all segments at once, against one language-model call after another.

Both sides run the same loop, model, precision and seeds. Only the scheduling of calls differs.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prompt_atelier.backends.embedder import load_embedder
from prompt_atelier.backends.endpoints import Endpoint
from prompt_atelier.backends.local_model import LocalModel
from prompt_atelier.backends.server_model import ServerModel
from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.core.presets import SMALL
from prompt_atelier.core.protocols import Chat, Embedder, LanguageModel, Reply, Request
from prompt_atelier.methods.poemtale.refine import Story, refine_prompts
from prompt_atelier.methods.poemtale.settings import RefineSettings
from testbed.chat_server import ChatServer
from testbed.samples import ORCHARD_FILE

_LATENCY_SECONDS = 0.3


class OneByOne:
    """The baseline: a model that waits for each reply before it sends the next request."""

    def __init__(self, model: LanguageModel) -> None:
        self.name, self.answered, self._model = model.name, model.answered, model
        self.check = model.check

    @contextmanager
    def session(self) -> Iterator[Chat]:
        with self._model.session() as chat:

            def in_turn(requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
                for index, request in enumerate(requests):
                    yield from ((index, reply) for _, reply in chat([request]))

            yield in_turn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--poem", type=Path, default=ORCHARD_FILE, help="Each stanza is one segment."
    )
    parser.add_argument("--seed", type=int, default=0)


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    story = Story(arguments.poem.read_text(encoding="utf-8").strip().split("\n\n"))
    runtime = StandaloneRuntime()
    embedder = load_embedder(SMALL.text_embedder, runtime)
    with ChatServer(latency=_LATENCY_SECONDS) as server:
        remote = ServerModel("scripted", Endpoint(base_url=server.url), "any", runtime, False)
        yield _compare("server with 300 ms latency", remote, embedder, story, arguments.seed)
    local = LocalModel(SMALL.language_model, runtime)
    yield _compare("local model", local, embedder, story, arguments.seed)


def _compare(
    case: str, model: LanguageModel, embedder: Embedder, story: Story, seed: int
) -> dict[str, Any]:
    warm_up = Story(story.verses[:2], cast="Style: ink")
    refine_prompts(warm_up, model, embedder, RefineSettings(max_rounds=1, copy_guard=False))
    seconds: dict[str, float] = {}
    work: dict[str, int] = {}
    for side, scheduled in (("ours", model), ("baseline", OneByOne(model))):
        model.answered.clear()
        start = time.perf_counter()
        usage = refine_prompts(story, scheduled, embedder, seed=seed).usage
        seconds[side] = time.perf_counter() - start
        work |= {f"{side}_calls": usage.calls, f"{side}_reply_tokens": usage.reply_tokens}
    return {
        "case": f"{len(story.verses)} segments, {case}",
        "ours_s": round(seconds["ours"], 2),
        "baseline_s": round(seconds["baseline"], 2),
        "ratio": round(seconds["baseline"] / seconds["ours"], 2),
        **work,
    }
