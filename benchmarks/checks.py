"""How often checks judge a statement about a photo rightly, against GenEval's rules.

Both sides read the same pass of real DETR. Every second photo was used for tuning.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from PIL.Image import Image

from prompt_atelier.backends.local_model import LocalModel
from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.backends.vision import load_detector, load_segmenter
from prompt_atelier.backends.vision.detr import as_score
from prompt_atelier.core.presets import SMALL
from prompt_atelier.core.protocols import Detector
from prompt_atelier.evaluators.checks.judge import CheckJudge
from prompt_atelier.evaluators.checks.kinds import Check, Count, Relation
from prompt_atelier.evaluators.checks.lines import read_check
from prompt_atelier.evaluators.checks.measuring import cosine_to
from prompt_atelier.evaluators.finder import Finder

from .coco import read_photos
from .statements import statements_about

_BASELINE, _KINDS = "GenEval's rules", ("counts", "positions", "absences")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="With images/ and instances.json.")
    parser.add_argument("--no-vision", action="store_true", help="Leave SmolVLM out.")


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    runtime, photos = StandaloneRuntime(), read_photos(arguments.folder)
    detector = load_detector(SMALL.detector, runtime)
    models: dict[str, Any] = {"ours": (Finder(detector, load_segmenter(SMALL.segmenter, runtime)),)}
    if not arguments.no_vision:
        models["SmolVLM-256M"] = None, LocalModel(SMALL.vision_language_model, runtime)
    right: dict[tuple[str, str, str], list[bool]] = defaultdict(list)
    seconds: dict[str, float] = defaultdict(float)
    for number, statements in enumerate(statements_about(photos, arguments.folder)):
        if not statements:
            continue
        image, checks = photos[number].image, [read_check(each.line) for each in statements]
        said = {}
        for name, own in models.items():
            start = time.perf_counter()
            [verdict] = CheckJudge(checks, *own).judge([image])
            seconds[name] += time.perf_counter() - start
            said[name] = [finding.passed for finding in verdict.findings]
        said[_BASELINE] = [by_geneval(check, image, detector) for check in checks]
        for name, answers in said.items():
            for statement, answer in zip(statements, answers, strict=True):
                for kind in (statement.kind, "all"):
                    half = "held out" if number % 2 else "tuning"
                    right[name, half, kind].append(answer == statement.is_true)
    for half in ("held out", "tuning"):
        for name in (_BASELINE, *models):
            errors = [right[each, half, "all"].count(False) for each in (_BASELINE, name)]
            yield {
                "case": f"{name}, {half}",
                "statements": len(right[name, half, "all"]),
                **{kind: round(fmean(right[name, half, kind]), 3) for kind in ("all", *_KINDS)},
                "errors": errors[1],
                "s_for_a_photo": round(seconds[name] / len(photos), 2) or None,
                "ratio": round(errors[0] / max(1, errors[1]), 2),
            }


def by_geneval(check: Check, image: Image, detector: Detector) -> bool:
    """It takes boxes above a chance of 0.3, or above 0.9 for a count."""

    def boxes(name: str, chance: float) -> list[Any]:
        found = detector.detect(image, [name])
        order = found.box_scores.argsort(descending=True)
        return found.boxes[order[found.box_scores[order] > as_score(torch.tensor(chance))]].tolist()

    if isinstance(check, Count):
        return len(boxes(check.thing.name, 0.9 if check.least else 0.3)) == check.least
    assert isinstance(check, Relation)
    subjects, others = (boxes(thing.name, 0.3)[:1] for thing in check.things)
    return any(cosine_to(check.relation, a, b) > 0.5 for a in subjects for b in others)
