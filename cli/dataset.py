"""`prompt-atelier dataset`: scored renders of rewrites, and the training examples in them."""

import argparse
import sys
from pathlib import Path
from typing import Any

from ..backends.extras import needs_extra
from ..core.names import Pair
from ..core.render_settings import RenderSettings
from ..evaluators.size.settings import SizeSettings
from ..methods.autocontra.objects import all_pairs
from ..methods.autocontra.settings import RewriteSettings
from . import options, size_options
from .batch import Record, run_batch

_MODEL_FLAGS = ("preset", "llm", "rewriter", "render", "detector", "segmenter", "embedder")


def register(subcommands: Any) -> None:
    parser = subcommands.add_parser("dataset", help="Build AutoContra's training data.")
    parser.add_argument("--out", type=Path, required=True, help="Run again to go on with it.")
    parser.add_argument("--pairs", type=Path, metavar="CSV", help="Your own small and big columns.")
    parser.add_argument("--limit", type=int, metavar="N", help="Only the first N pairs.")
    models = options.add_common(parser)
    options.add_language_model(models)
    models.add_argument("--rewriter", metavar="NAME", help="Writes in place of the language model.")
    options.add_renderer(models, required=True)
    size_options.add_scoring(parser, models)
    options.add_settings(parser, "rewriting", RewriteSettings)
    options.add_settings(parser, "rendering", RenderSettings)
    parser.set_defaults(run=run, ranker=None)


def run(arguments: argparse.Namespace) -> int:
    from ..methods.autocontra.recipe import following

    with following(_recipe(arguments), arguments.out):
        return _run(arguments)


def _run(arguments: argparse.Namespace) -> int:
    from ..methods.autocontra.dataset import record_path

    with needs_extra("render", "A data set"):
        from accelerate import PartialState

    pairs = size_options.read_pairs(arguments.pairs) if arguments.pairs else all_pairs()
    pairs, folder = pairs[: arguments.limit], arguments.out
    state = PartialState(cpu=arguments.device == "cpu")
    if state.num_processes > 1:
        arguments.device = str(state.device)
    share = pairs[state.process_index :: state.num_processes]
    own = [pair for pair in share if not record_path(folder, pair).is_file()]
    status = _build(own, arguments) if own else 0

    # Shards do not wait for each other, so each writes the examples that exist by then.
    if missing := sum(not record_path(folder, pair).is_file() for pair in pairs):
        print(f"{missing} of {len(pairs)} pairs are not built yet.", file=sys.stderr)
    if missing < len(pairs):
        _export(folder)
    return status


def _recipe(arguments: argparse.Namespace) -> dict[str, Any]:
    recipe: dict[str, Any] = {name: getattr(arguments, name) for name in (*_MODEL_FLAGS, "seed")}
    recipe["references"] = arguments.references and arguments.references.name
    for settings in (RewriteSettings, RenderSettings, SizeSettings):
        recipe |= options.read_settings(arguments, settings).model_dump()
    return recipe


def _build(pairs: list[Pair], arguments: argparse.Namespace) -> int:
    from ..methods.autocontra.dataset import Builder
    from ..methods.autocontra.rewrite import rewrite_and_rank

    runtime = options.make_runtime(arguments)
    settings = options.read_settings(arguments, RewriteSettings)
    writers = size_options.make_writers(arguments, runtime)

    def write(pair: Pair) -> list[str]:
        result = rewrite_and_rank(pair, writers, settings, arguments.seed, rank=False)
        return [each.prompt for each in result.ranked]

    renderer, scorers = (
        options.make_renderer(arguments, runtime),
        size_options.Scorers(arguments, runtime),
    )
    builder = Builder(arguments.out, write, renderer, scorers, arguments.seed)
    return run_batch(
        pairs, lambda pair: builder.build(pair).model_dump(), _describe, arguments.json, "pair"
    )


def _describe(record: Record) -> str:
    passed = sum(attempt["passed"] for attempt in record["attempts"])
    return f"{record['pair']}: {passed} of {len(record['attempts'])} passed"


def _export(folder: Path) -> None:
    from ..methods.autocontra.records import examples_of, export, read_records

    examples = examples_of(read_records([folder]))
    export(examples, folder)
    for split, own in examples.items():
        print(f"{split}: {len(own.pairs)} pairs, {len(own.triplets)} triplets", file=sys.stderr)
