"""Does POET work? Planted traits found, and variety won, in the test world.

A scripted language model stands in: it sorts the world's words and offers the world's other values.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from statistics import mean
from typing import Any

from prompt_atelier.methods.poet.candidates import read_brief
from prompt_atelier.methods.poet.expand import Expansion, Models, expand_prompt
from prompt_atelier.methods.poet.invert import invert_prompt
from prompt_atelier.methods.poet.settings import ExpansionSettings, InversionSettings
from testbed.fakes import FakeModel
from testbed.world import writer
from testbed.world.scenes import DIMENSION_OF, asked_for, held_out_case, load_clip

_INVERSIONS = {
    "our defaults": InversionSettings(),
    "Algorithm 1 as published": InversionSettings(
        patience=0, restarts=1, vocabulary="all_tokens", polish=False
    ),
}
# Whether the inverted traits are used, and how the set is chosen.
_EXPANSIONS = {
    "our defaults": (True, ExpansionSettings()),
    "Eq. 3 alone": (True, ExpansionSettings(spread=0)),
    "no inversion, no choice (the paper's ablation)": (False, ExpansionSettings(candidates=10)),
    "no inversion, our choice": (False, ExpansionSettings()),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cases", type=int, default=20)


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    clip = load_clip()
    named: dict[str, list[tuple[float, int, int]]] = defaultdict(list)
    sets: dict[str, list[Expansion]] = defaultdict(list)
    for seed in range(arguments.cases):
        prompt, renderer, pictures = held_out_case(seed)
        planted, traits = set(renderer.biases.values()), {}
        for name, settings in _INVERSIONS.items():
            traits[name] = invert_prompt(pictures, prompt, clip, settings, seed=seed).traits
            others = set(traits[name]) - planted - set(asked_for(prompt).values())
            wrong = len(others & DIMENSION_OF.keys())
            named[name].append(
                (len(planted & set(traits[name])) / len(planted), wrong, len(others) - wrong)
            )
        models = Models(FakeModel(writer.script), clip, renderer)
        for name, (inverted, choice) in _EXPANSIONS.items():
            brief = read_brief(prompt, ", ".join(traits["our defaults"]) if inverted else "")
            sets[name].append(expand_prompt(brief, pictures, models, choice, seed))

    columns = ("planted_traits_named", "other_traits_per_case", "noise_words_per_case")
    for name, rows in named.items():
        means = (round(mean(column), 2) for column in zip(*rows, strict=True))
        yield {"case": f"inversion, {name}", **dict(zip(columns, means, strict=True))}
    for name, results in sets.items():
        yield {"case": f"expansion, {name}", **_measures(results)}


def _measures(results: list[Expansion]) -> dict[str, float]:
    found: dict[str, float] = {}
    for measure in ("icad", "fidelity", "closest_pair"):
        before = mean(getattr(result.before, measure) for result in results)
        after = mean(getattr(result.after, measure) for result in results)
        found |= {f"{measure}_before": round(before, 3), f"{measure}_after": round(after, 3)}
    return found
