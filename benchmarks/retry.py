"""How many renders the loop needs to meet a brief, against new seeds alone.

The trained painters run in a real ComfyUI, and their pixels are read by code. A script stands in
for the language model: it follows our instruction's advice, from the request's text alone.
"""

import argparse
import random
from collections.abc import Iterator
from typing import Any

from scripts.host import Host
from testbed.stage.captions import COUNTS, RELATIONS, USUAL_SIZE
from testbed.stage.graphs import FAMILIES, retry, stage_host, studio
from testbed.stage.world import BACKGROUNDS, KINDS
from testbed.stage.writer import spelt_out

BUDGET = 8
_BASELINE = "new seeds alone"
Brief = tuple[str, str, str]
"""Its kind, its prompt and its check."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--briefs", type=int, default=36)
    parser.add_argument("--seed", type=int, default=1000, help="Tuning used seeds below 1000.")


def briefs(first: int, count: int) -> dict[int, Brief]:
    """By their seed: in turn a count, a position, and sizes the wrong way round."""
    made = {}
    for seed in range(first, first + count):
        rng, kind = random.Random(seed), ("counts", "positions", "sizes")[seed % 3]
        one, other = rng.sample(KINDS, 2)
        if kind == "counts":
            check = f"{rng.choice(COUNTS[1:])} {one}s"
        elif kind == "positions":
            check = f"a {one} {rng.choice(RELATIONS[:4])} a {other}"
        else:
            small, big = ([k for k in KINDS if USUAL_SIZE[k] == size] for size in ("tiny", "huge"))
            check = f"a {rng.choice(small)} bigger than a {rng.choice(big)}"
        made[seed] = kind, f"{check} in the {rng.choice(list(BACKGROUNDS))}", check
    return made


def reports(host: Host, graph: dict[str, Any], cases: dict[int, Brief], **how: Any) -> list[Any]:
    loops = {f"loop {n}": retry(*brief[1:], 100 * n, BUDGET, **how) for n, brief in cases.items()}
    outputs = host.run(graph | loops)
    return [outputs[key]["report"][0] for key in loops]


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    cases = briefs(arguments.seed, arguments.briefs)
    rewritten = {}
    for seed, (kind, prompt, check) in cases.items():
        for relation in RELATIONS:
            prompt = spelt_out(prompt, relation)
        rewritten[seed] = kind, prompt, check
    with stage_host() as host:
        for family in FAMILIES:
            graph = studio(family)
            found = {
                _BASELINE: reports(host, graph, cases),
                "ours": reports(host, graph, cases, rewrites=True),
                "the same advice before the first try, then seeds": reports(host, graph, rewritten),
            }
            kinds = [kind for kind, _, _ in cases.values()]
            for name, own in found.items():
                yield {
                    "case": f"{family}, {name}",
                    **{f"met_at_{most}": _met(own, most) for most in (1, 4, BUDGET)},
                    "renders_for_a_pass": round(_renders(own), 1),
                    **{
                        kind: round(
                            _renders([r for r, k in zip(own, kinds, strict=True) if k == kind]), 1
                        )
                        for kind in sorted(set(kinds))
                    },
                    "ratio": round(_renders(found[_BASELINE]) / _renders(own), 2),
                }


def _met(found: list[Any], most: int) -> float:
    return round(sum(r["passed"] and len(r["attempts"]) <= most for r in found) / len(found), 2)


def _renders(found: list[Any]) -> float:
    """All renders, those for briefs that were never met too, for each brief that was."""
    return sum(len(r["attempts"]) for r in found) / max(1, sum(r["passed"] for r in found))
