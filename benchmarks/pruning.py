"""The work that sketches save in Expand Prompt and in the retry loop, and what they lose.

The trained painters run in a real ComfyUI, for 28 steps. Work is counted in steps of one picture,
since these painters decode for free. A full decoding is counted as one step, which is about SDXL's
share of operations, and a look at a sketch as that or, with a tiny VAE, as a tenth of it.
"""

import argparse
from collections.abc import Iterator
from statistics import fmean
from typing import Any

from prompt_atelier.methods.poet import settings
from scripts.host import Host
from testbed.graphs import node
from testbed.stage.graphs import FAMILIES, passes_through_the_model, stage_host, studio
from testbed.stage.world import KINDS

from . import retry

_STEPS, _PASSES_IN_A_STEP = 28, 2
_LOOKS = {"ratio": 1.0, "ratio_with_a_tiny_vae": 0.1}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sets", type=int, default=8)
    parser.add_argument("--briefs", type=int, default=24)
    parser.add_argument("--seed", type=int, default=1000, help="Tuning used seeds below 1000.")


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    with stage_host() as host:
        for family in FAMILIES:
            if arguments.sets:
                yield _expanding(
                    host, family, range(arguments.seed, arguments.seed + arguments.sets)
                )
            if arguments.briefs:
                yield _retrying(host, family, retry.briefs(arguments.seed, arguments.briefs))


def _expanding(host: Host, family: str, seeds: range) -> dict[str, Any]:
    first, work, gains = {}, [], []
    for seed in seeds:
        own = {"prompt": f"a {KINDS[seed % len(KINDS)]}", "count": 10, "seed": 100 * seed}
        first[f"first {seed}"] = node("AtelierRender", renderer=["first", 0], **own)
    first["first"] = studio(family, steps=_STEPS)["renderer"]
    for prune in (False, True):
        graph = studio(family, steps=_STEPS) | first
        graph["first"]["inputs"]["model"] = ["painter", 0]  # The first pictures are not counted.
        for seed in seeds:
            graph[f"set {seed}"] = _expansion(seed, prune)
            graph[f"end {seed}"] = node("PreviewAny", source=[f"set {seed}", 4])
        outputs = host.run(graph)
        found = [outputs[f"set {seed}"]["report"][0] for seed in seeds]
        candidates = [each for own in found for each in own["kept"] + own["dropped"]]
        work.append(_work(host, graph, candidates, prune))
        gains.append(fmean(own["after"]["icad"] - own["before"]["icad"] for own in found))
    return {
        "case": f"{family}, Expand Prompt",
        "gain_in_variety": round(gains[0], 3),
        "share_of_it_kept": round(gains[1] / gains[0], 2),
        **_ratios(*work),
    }


def _expansion(seed: int, prune: bool) -> dict[str, Any]:
    models = {
        "language_model": ["writer", 0],
        "embedder": ["judges", 1],
        "renderer": ["renderer", 0],
    }
    brief = {
        "prompt": [f"first {seed}", 1],
        "traits": "",
        "locked": "",
        "profile": "",
        "seed": seed,
    }
    values = settings.ExpansionSettings(prune=prune).model_dump()
    return node("HomogeneityExpand", first_images=[f"first {seed}", 0], **models, **brief, **values)


def _retrying(host: Host, family: str, cases: dict[int, retry.Brief]) -> dict[str, Any]:
    work, met = [], []
    for prune in (False, True):
        graph = studio(family, steps=_STEPS)
        found = retry.reports(host, graph, cases, prune=prune)
        attempts = [each for own in found for each in own["attempts"]]
        work.append(_work(host, graph, attempts, prune))
        met.append(round(fmean(own["passed"] for own in found), 2))
    return {
        "case": f"{family}, the loop",
        "met": met[0],
        "met_when_pruned": met[1],
        **_ratios(*work),
    }


def _work(host: Host, graph: Any, pictures: list[Any], prune: bool) -> dict[str, float]:
    steps = passes_through_the_model(host, graph) / _PASSES_IN_A_STEP
    decodings, looks = sum(each["finished"] for each in pictures), len(pictures) if prune else 0
    return {name: steps + decodings + cost * looks for name, cost in _LOOKS.items()}


def _ratios(whole: dict[str, float], pruned: dict[str, float]) -> dict[str, float]:
    return {name: round(whole[name] / pruned[name], 2) for name in _LOOKS}
