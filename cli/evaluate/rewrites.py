"""`prompt-atelier evaluate rewrites`: AutoContra's Table 1."""

import argparse
import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from ...core.errors import InputError
from ...core.names import Pair, read_pair
from ...core.render_settings import RenderSettings
from ...core.seeds import derive_seed
from ...methods.autocontra.objects import all_pairs
from ...methods.autocontra.settings import BudgetSettings, RewriteSettings
from .. import options, size_options
from ..batch import Record
from ..files import new_folder
from ..tables import print_table, read_table, save_table


def register(studies: Any) -> None:
    parser = studies.add_parser("rewrites", help="How often each way of prompting passes.")
    parser.add_argument(
        "--pairs", type=Path, metavar="CSV", help="Replaces the test split's pairs."
    )
    parser.add_argument("--limit", type=int, metavar="N", help="Only the first N pairs.")
    parser.add_argument(
        "--seeds", type=int, nargs="+", default=[40, 41, 42], help="Default: 40 41 42."
    )
    parser.add_argument(
        "--prompts",
        type=Path,
        metavar="CSV",
        help="Further baselines such as Promptist, in the columns method, small, big and prompt.",
    )
    options.add_out(parser, "evaluations")
    models = options.add_common(parser, seeded=False)
    size_options.add_writers(models)
    options.add_renderer(models, required=True)
    size_options.add_scoring(parser, models)
    for title, settings in (
        ("rewriting", RewriteSettings),
        ("rendering", RenderSettings),
        ("verifying", BudgetSettings),
    ):
        options.add_settings(parser, title, settings)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from ...evaluators.retry import render_until_passed
    from ...methods.autocontra.evaluation import prompts_by_method
    from ...methods.autocontra.records import Attempt

    settings = options.read_settings(arguments, RewriteSettings)
    budget, pairs = options.read_settings(arguments, BudgetSettings).budget, _pairs(arguments)
    others, runtime = _other_prompts(arguments.prompts, pairs), options.make_runtime(arguments)
    writers, scorers = (
        size_options.make_writers(arguments, runtime),
        size_options.Scorers(arguments, runtime),
    )
    for pair in pairs:
        scorers(pair)  # A name that the detector cannot know is refused before any render.
    renderer, folder = (
        options.make_renderer(arguments, runtime),
        new_folder(arguments.out, "rewrites"),
    )

    trials = []
    with (folder / "trials.jsonl").open("w", encoding="utf-8", buffering=1) as file:
        for number, pair in enumerate(pairs, 1):
            print(f"Pair {number} of {len(pairs)}", file=sys.stderr)
            for seed in arguments.seeds:
                own = [(method, [prompts[pair]], 1) for method, prompts in others.items()]
                first = derive_seed(seed, *pair.names)
                for method, prompts, most in [
                    *own,
                    *prompts_by_method(pair, writers, settings, seed, budget),
                ]:
                    tried = (
                        render_until_passed(prompts, renderer, scorers(pair), most, first)
                        if prompts
                        else ()
                    )
                    attempts = [
                        Attempt.of(each.picture.job, each.verdict).model_dump() for each in tried
                    ]
                    trials.append(
                        {"method": method, "seed": seed, **vars(pair), "attempts": attempts}
                    )
                    file.write(json.dumps(trials[-1], ensure_ascii=False) + "\n")
    table = _table(trials)
    save_table(table, folder / "table.csv")
    print_table(table, arguments.json)
    print(f"Saved {folder}", file=sys.stderr)
    return 0


def _pairs(arguments: argparse.Namespace) -> list[Pair]:
    from ...methods.autocontra.split import split_of

    test = [pair for pair in all_pairs() if split_of(pair) == "test"]
    pairs = (size_options.read_pairs(arguments.pairs) if arguments.pairs else test)[
        : arguments.limit
    ]
    if not pairs:
        raise InputError("There are no pairs to test. Raise --limit.")
    return pairs


def _other_prompts(path: Path | None, pairs: list[Pair]) -> dict[str, dict[Pair, str]]:
    others: dict[str, dict[Pair, str]] = defaultdict(dict)
    for row in read_table(path, ("method", "small", "big", "prompt")) if path else ():
        others[row["method"]][read_pair(row["small"], row["big"])] = row["prompt"]
    for method, prompts in others.items():
        if absent := next((pair for pair in pairs if not prompts.get(pair)), None):
            raise InputError(f"{path} has no prompt of {method} for {absent}. Add one.")
    return others


def _table(trials: list[Record]) -> list[Record]:
    """The accuracy in per cent, as the mean and standard deviation over the seeds."""
    rows = []
    for method in dict.fromkeys(trial["method"] for trial in trials):
        own = [trial for trial in trials if trial["method"] == method]
        shares = [
            100 * fmean(any(a["passed"] for a in t["attempts"]) for t in own if t["seed"] == seed)
            for seed in {trial["seed"] for trial in own}
        ]
        rows.append(
            {
                "method": method,
                "accuracy": round(fmean(shares), 1),
                "deviation": round(stdev(shares), 1) if shares[1:] else None,
                "renders": round(fmean(len(trial["attempts"]) for trial in own), 2),
            }
        )
    return rows
