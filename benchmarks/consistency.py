"""How often panels agree on a trait that their prompts leave open, with and without the patch.

A tiny UNet trained on the test world paints stories of six panels in a real ComfyUI. Each story
keeps one shape, and each panel asks for a background of its own. Colour and size are left open.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from prompt_atelier.evaluators.statistics import estimate
from scripts.host import running_host
from testbed.stand_ins import install_stand_ins
from testbed.world.stories import measure_story

_CASES: dict[str, dict[str, Any]] = {
    "no patch": {"rate": 0},
    "our defaults": {},
    "every panel a reference": {"references": 0},
    "rate 1, from the first step": {"rate": 1, "start": 0},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stories", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1000)


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    seeds = range(arguments.seed, arguments.seed + arguments.stories)
    with tempfile.TemporaryDirectory() as folder:
        base = Path(folder)
        install_stand_ins(base)
        with running_host(base, log_file=base / "log.txt") as host:
            for case, settings in _CASES.items():
                stories = [measure_story(host, seed, **settings) for seed in seeds]
                shares = {k: str(estimate([each[k] for each in stories])) for k in stories[0]}
                yield {"case": case, **shares}
