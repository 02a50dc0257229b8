"""How well a mood board's style line names what its pictures share, in the test world.

The world's trained CLIP confirms. A script that is right 60% of the time stands in for the vision
model. The baselines take its phrases without an embedder.
"""

import argparse
import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import Any

from prompt_atelier.core.errors import InputError
from prompt_atelier.core.images import as_jpeg
from prompt_atelier.methods.mood.board import find_mood
from prompt_atelier.methods.poet.invert import invert_prompt
from testbed.fakes import FakeModel
from testbed.world.moods import board, described
from testbed.world.scenes import load_clip

_VOTE = "phrases given for half the pictures"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--boards", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1000, help="Tuning used seeds below 1000.")
    parser.add_argument("--no-inversion", action="store_true")


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    clip = load_clip()
    rows: dict[str, list[tuple[float, int]]] = defaultdict(list)
    for seed in range(arguments.seed, arguments.seed + arguments.boards):
        (pictures, scenes, shared), rng = board(seed), random.Random(seed)
        replies = {as_jpeg(p): described(s, rng) for p, s in zip(pictures, scenes, strict=True)}
        model = FakeModel(lambda request, replies=replies: replies[request.messages[0].images[0]])
        votes = Counter(w for reply in replies.values() for w in set(json.loads(reply)["style"]))
        lines = {_VOTE: {word for word, count in votes.items() if 2 * count >= len(pictures)}}
        try:
            lines["ours"] = {phrase.text for phrase in find_mood(pictures, model, clip).kept}
        except InputError:
            lines["ours"] = set()
        if not arguments.no_inversion:
            lines["Prompt Inversion"] = set(invert_prompt(pictures, "", clip, seed=seed).traits)
        for name, words in lines.items():
            rows[name].append((len(words & shared) / len(shared), len(words - shared)))
    for name, own in rows.items():
        named, wrong = map(fmean, zip(*own, strict=True))
        yield {
            "case": name,
            "shared_traits_named": round(named, 2),
            "wrong_phrases": round(wrong, 2),
        }
