"""How many questions it takes to reach 90% of a simulated artist's weighted intent.

Each artist is drawn from a world of their own, with correlated features (testbed/world/people.py).
"""

import argparse
from collections.abc import Iterator
from typing import Any

from prompt_atelier.evaluators.statistics import estimate
from testbed.world.people import World, questions_needed

_METHODS: dict[str, dict[str, Any]] = {
    "ours": {},
    "random order, with our assumptions": {"shuffled": True},
    "the paper's rule": {"rule": "paper", "assume_at": 1},
    "the paper's rule, with our assumptions": {"rule": "paper"},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--artists", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1000, help="Those below 100 were tuned on.")
    parser.add_argument("--slip", type=float, default=0.05, help="How often a feature strays.")


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    seeds = range(arguments.seed, arguments.seed + arguments.artists)
    for name, settings in _METHODS.items():
        counts = [questions_needed(World(n, slip=arguments.slip), n, **settings) for n in seeds]
        yield {"case": name, "questions": estimate(counts).mean, "margin": estimate(counts).margin}
