"""Checks drafted from GenEval's prompts by a real small model, against GenEval's own structure.

Every tenth prompt was looked at while the instruction was written.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from prompt_atelier.backends.local_model import LocalModel
from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.core.ask import asking
from prompt_atelier.core.matching import key_of
from prompt_atelier.evaluators.checks.kinds import Count, Relation
from prompt_atelier.evaluators.checks.lines import read_checks
from prompt_atelier.methods.checking.drafting import draft_checks

_Fact = tuple[Any, ...]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prompts", type=Path, help="GenEval's prompts.jsonl.")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--every", type=int, default=1, help="Take only every nth prompt.")


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    lines = arguments.prompts.read_text(encoding="utf-8").splitlines()[:: arguments.every]
    cases = [json.loads(line) for line in lines]
    with asking(LocalModel(arguments.model, StandaloneRuntime())) as asker:
        drafts = draft_checks([case["prompt"] for case in cases], asker)
    rows: dict[str, list[tuple[bool, float, bool]]] = defaultdict(list)
    for case, drafted in zip(cases, drafts, strict=True):
        asked, found = _asked(case), _facts("\n".join(drafted.lines))
        for tag in (case["tag"], "all"):
            rows[tag].append((asked == found, len(asked & found) / len(asked), bool(found - asked)))
    for tag, own in sorted(rows.items()):
        shares = (round(fmean(column), 3) for column in zip(*own, strict=True))
        named = dict(zip(("exact", "facts_found", "with_extras"), shares, strict=True))
        yield {"case": tag, "prompts": len(own), **named}


def _asked(case: dict[str, Any]) -> set[_Fact]:
    facts: set[_Fact] = set()
    for each in case["include"]:
        name = key_of(each["class"])
        facts.add((name,))
        if each["count"] > 1:
            facts.add((name, each["count"]))
        if "color" in each:
            facts.add((name, each["color"]))
        if "position" in each:
            relation, other = each["position"]
            facts.add((name, relation, key_of(case["include"][other]["class"])))
    return facts


def _facts(text: str) -> set[_Fact]:
    facts: set[_Fact] = set()
    for check in read_checks(text):
        if not isinstance(check, Count | Relation):
            facts.add(("for a vision model", check.line))
            continue
        names = [key_of(thing.name) for thing in check.things]
        facts |= {(name,) for name in names}
        facts |= {(key_of(thing.name), thing.colour) for thing in check.things if thing.colour}
        if isinstance(check, Relation):
            facts.add((names[0], check.relation, names[1]))
        elif check.most is not None:
            facts.add((names[0], check.most))
    return facts
