"""Whether a character keeps the traits that no prompt names, on both trained painters.

The ratio is a row's gain over no patch in agreement between panels, against the larger gain of the
paper's two settings. A gain under one point is counted as one.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from PIL import Image

from prompt_atelier.evaluators.statistics import estimate
from scripts.host import Host
from testbed.graphs import node
from testbed.stage import stories
from testbed.stage.graphs import FAMILIES, stage_host, studio
from testbed.stage.reading import read
from testbed.stage.world import BACKGROUNDS, COLOURS, KINDS

_PLAIN, _OURS = "no patch", "ours, with the artist's sheets"
_ROWS = {
    _PLAIN: stories.on_the_board,
    "the paper's method": stories.by_the_paper,
    "the paper's method, rate 1 and all panels": partial(
        stories.by_the_paper, rate=1, references=0
    ),
    _OURS: partial(stories.on_the_board, own_sheets=True),
    "ours, with painted sheets": partial(stories.on_the_board, paint_sheets=True),
    "ours, with the artist's sheets, at cfg 1": partial(
        stories.on_the_board, own_sheets=True, cfg=1
    ),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stories", type=int, default=24)
    parser.add_argument("--seed", type=int, default=2000, help="Tuning used seeds below 2000.")
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--strip", type=Path, help="Save the first story, without and with.")


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    tales = [stories.tale(arguments.seed + n) for n in range(arguments.stories)]
    shown: list[list[Any]] = []
    with stage_host() as host:
        for family in arguments.families:
            yield _obedience(host, family, arguments.seed, 4 * arguments.stories)
            painted = {name: paint(host, family, tales) for name, paint in _ROWS.items()}
            rows = {name: _shares(tales, own) for name, own in painted.items()}
            gains = {
                n: r["between_panels"] - rows[_PLAIN]["between_panels"] for n, r in rows.items()
            }
            papers = max(0.01, *(gain for name, gain in gains.items() if "paper" in name))
            for name, shares in rows.items():
                yield {
                    "case": f"{family}, {name}",
                    **shares,
                    "ratio": round(gains[name] / papers, 1),
                }
            panels, sheets = painted[_OURS][0]
            shown += [[None, None, *painted[_PLAIN][0][0]], [*sheets, *panels]]
        if arguments.strip:
            _strip(shown).save(arguments.strip)


def _shares(tales: list[stories.Tale], painted: list[Any]) -> dict[str, Any]:
    pooled: dict[str, list[bool]] = defaultdict(list)
    by_story = []
    for told, (panels, sheets) in zip(tales, painted, strict=True):
        held = stories.measure(told, panels, sheets)
        by_story.append(fmean(held["between_panels"] or [0]))
        for name, own in held.items():
            pooled[name] += own
    shares = {name: round(fmean(own or [0]), 2) for name, own in sorted(pooled.items())}
    return shares | {"between_panels_by_story": str(estimate(by_story))}


def _obedience(host: Host, family: str, seed: int, count: int) -> dict[str, Any]:
    rng, graph = random.Random(seed), studio(family)
    asked = [[rng.choice(list(own)) for own in (COLOURS, KINDS, BACKGROUNDS)] for _ in range(count)]
    for number, words in enumerate(asked):
        own = {"prompt": "a {} {} in the {}".format(*words), "count": 1, "seed": seed + number}
        graph[f"one {number}"] = node("AtelierRender", renderer=["renderer", 0], **own)
        graph[str(number)] = node("PreviewImage", images=[f"one {number}", 0])
    outputs, held = host.run(graph), []
    for number, (colour, kind, background) in enumerate(asked):
        seen = read(Image.open(host.saved(outputs[str(number)]["images"][0])))
        has_colour = any(each.look[0] == colour for each in seen.of_kind(kind))
        held.append((bool(seen.of_kind(kind)), has_colour, seen.background == background))
    shares = (round(fmean(column), 2) for column in zip(*held, strict=True))
    named = dict(zip(("kind", "kind_and_colour", "background"), shares, strict=True))
    return {"case": f"{family} draws what is named", **named}


def _strip(rows: list[list[Any]], side: int = 96, gap: int = 6) -> Image.Image:
    step = side + gap
    strip = Image.new("RGB", (len(rows[0]) * step + 2 * gap, len(rows) * step - gap), "white")
    for y, row in enumerate(rows):
        for x, image in (each for each in enumerate(row) if each[1]):
            enlarged = image.resize((side, side), Image.Resampling.NEAREST)
            strip.paste(enlarged, (x * step + (3 * gap if x > 1 else 0), y * step))
    return strip
