"""`prompt-atelier evaluate ape`: alignment in each round, with simulated users."""

from __future__ import annotations

import argparse
import json
import sys
from collections import defaultdict
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from ...backends.extras import needs_extra
from ...core import limits
from ...core.errors import InputError
from ...core.image_files import read_image
from ...core.presets import PRESETS
from ...core.render_settings import RenderSettings
from ...evaluators.statistics import Estimate, estimate
from ...methods.ape.settings import EvaluationSettings, QuerySettings
from .. import options
from ..files import new_folder, read_text
from ..tables import print_table, save_table

if TYPE_CHECKING:
    from ...core.protocols import Runtime
    from ...methods.ape.evaluation import Case, Models, Trial

# About this many conversations run side by side, and are saved when they end.
_CONVERSATIONS = 50
_Curves = dict[str, dict[str, list[Estimate]]]


class _Entry(BaseModel):
    short_description: str = Field(pattern=r"\S", max_length=limits.PROMPT_CHARACTERS)
    long_description: str = Field(pattern=r"\S", max_length=limits.POEM_CHARACTERS)
    image: str = ""


def register(studies: Any) -> None:
    parser = studies.add_parser("ape", help="Asking questions, against the paper's baselines.")
    parser.add_argument(
        "cases",
        type=Path,
        help="A JSON list or object of cases, each with short_description, long_description and "
        "optionally the path of its image.",
    )
    options.add_out(parser, "evaluations")
    models = options.add_common(parser)
    options.add_language_model(models)
    models.add_argument(
        "--user-llm", metavar="ENDPOINT:MODEL", help="Plays the user. Default: --llm."
    )
    options.add_embedder(models)
    models.add_argument("--image-embedder", metavar="MODEL", help="Replaces the preset's DINOv2.")
    options.add_renderer(models)
    options.add_settings(parser, "evaluation", EvaluationSettings)
    options.add_settings(parser, "questions", QuerySettings)
    options.add_settings(parser, "rendering", RenderSettings)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from ...methods.ape.evaluation import METHODS, evaluate

    settings = options.read_settings(arguments, EvaluationSettings)
    query, cases = options.read_settings(arguments, QuerySettings), _read_cases(arguments.cases)
    _check(settings, cases, bool(arguments.render))
    runtime = options.make_runtime(arguments)
    models, folder = _models(arguments, runtime), new_folder(arguments.out, "ape")

    trials: list[Trial] = []
    size = max(1, _CONVERSATIONS // (len(METHODS) * settings.runs))
    with (folder / "trials.jsonl").open("w", encoding="utf-8", buffering=1) as file:
        for first in range(0, len(cases), size):
            print(f"Case {first + 1} of {len(cases)}", file=sys.stderr)
            new = evaluate(cases[first : first + size], models, query, settings, arguments.seed)
            file.writelines(json.dumps(asdict(each), ensure_ascii=False) + "\n" for each in new)
            trials += new
    _publish(_curves(trials), folder, arguments.json)
    for count, what in (
        (sum(bool(each.error) for each in trials), "ended early on a model's unusable replies"),
        (sum(each.truncated for each in trials), "had a text that was too long for the embedder"),
    ):
        print(f"{count} of {len(trials)} conversations {what}.", file=sys.stderr)
    print(f"Saved {folder}", file=sys.stderr)
    return 0


def _read_cases(path: Path) -> list[Case]:
    from ...methods.ape.evaluation import Case

    try:
        data = json.loads(read_text(path, limits.DATA_CHARACTERS))
        named = {str(n): each for n, each in enumerate(data)} if isinstance(data, list) else data
        entries = TypeAdapter(dict[str, _Entry]).validate_python(named)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise InputError(f"{path}, case {place}: {fault['msg']}. See --help.") from None
    except (InputError, json.JSONDecodeError) as error:
        raise InputError(f"{path} cannot be read as JSON cases: {error}") from None
    if not entries:
        raise InputError(f"{path} holds no cases. See --help.")
    return [
        Case(
            name,
            each.short_description,
            each.long_description,
            read_image(path.parent / each.image) if each.image else None,
        )
        for name, each in entries.items()
    ]


def _check(settings: EvaluationSettings, cases: list[Case], renders: bool) -> None:
    with needs_extra("evaluate", "The plot"):
        import matplotlib  # noqa: F401
    if settings.vqa_samples and not renders:
        raise InputError("--vqa-samples judges rendered pictures. Add --render.")
    if settings.user == "vision" and not renders and not all(case.picture for case in cases):
        raise InputError(
            "The vision user needs each case's picture. Give every case an image, or add --render "
            "to paint it from the long description."
        )


def _models(arguments: argparse.Namespace, runtime: Runtime) -> Models:
    from ...backends.embedder import load_embedder
    from ...methods.ape.evaluation import Models

    model = options.make_language_model(arguments, runtime)
    user = options.make_language_model(arguments, runtime, arguments.user_llm)
    texts = options.make_embedder(arguments, "text_embedder", runtime)
    if not arguments.render:
        return Models(model, user, texts)
    images = arguments.image_embedder or PRESETS[arguments.preset].image_embedder
    renderer = options.make_renderer(arguments, runtime)
    return Models(model, user, texts, renderer, load_embedder(images, runtime))


def _curves(trials: list[Trial]) -> _Curves:
    """A case's runs are averaged first, since they are not independent of each other."""
    grouped: dict[tuple[str, str], dict[str, list[list[float]]]] = defaultdict(dict)
    for trial in trials:
        for measure, scores in trial.scores.items():
            grouped[measure, trial.method].setdefault(trial.case, []).append(scores)
    curves: _Curves = defaultdict(dict)
    for (measure, method), cases in grouped.items():
        means = [[sum(r) / len(r) for r in zip(*runs, strict=True)] for runs in cases.values()]
        curves[measure][method] = [estimate(values) for values in zip(*means, strict=True)]
    return curves


def _publish(curves: _Curves, folder: Path, as_json: bool) -> None:
    from ...figures.plot import save_curves

    rows = [
        {"measure": measure, "method": method, "round": number, **asdict(value)}
        for measure, methods in curves.items()
        for method, curve in methods.items()
        for number, value in enumerate(curve)
    ]
    save_table(rows, folder / "alignment.csv")
    pairs = {m: {k: list(map(astuple, v)) for k, v in lines.items()} for m, lines in curves.items()}
    save_curves(pairs, folder / "alignment.png")
    wide = [
        {"measure": measure, "round": number, **dict(zip(methods, values, strict=True))}
        for measure, methods in curves.items()
        for number, values in enumerate(zip(*methods.values(), strict=True))
    ]
    print_table(rows if as_json else wide, as_json)
