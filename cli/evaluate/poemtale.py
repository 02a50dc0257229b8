"""`prompt-atelier evaluate poemtale`: the paper's Table 2."""

import argparse
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from ...core.errors import InputError, ReplyError
from ...core.presets import PRESETS
from ...core.protocols import Embedder, LanguageModel
from ...evaluators.statistics import estimate
from .. import options, story
from ..batch import Record
from ..files import new_folder, save_pictures
from ..tables import print_table, save_table

_LABELS = ("poem", "approach", "truncated")


def register(studies: Any) -> None:
    parser = studies.add_parser("poemtale", help="One image, plain segments, and PoemTale.")
    models = story.add_flags(parser, must_render=True)
    models.add_argument("--captioner", metavar="ENDPOINT:MODEL", help="A model with vision.")
    models.add_argument(
        "--judge", metavar="MODEL", help="The CLIP that measures. Default: Long-CLIP."
    )
    options.add_out(parser, "evaluations")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    teller, folder = story.Teller(arguments), new_folder(arguments.out, "poemtale")
    judges = cache(lambda: _judges(arguments, teller))
    rows: list[Record] = []
    status = 0
    for path in arguments.poems:
        try:
            rows += _measure(path, teller, *judges(), folder)
            save_table(rows, folder / "poems.csv")
        except (InputError, ReplyError) as error:
            status = 1
            print(f"prompt-atelier: {path}: {error}", file=sys.stderr)
    if rows:
        print_table(_table(rows), arguments.json)
        cut = sum(row["truncated"] for row in rows)
        print(
            f"{cut} of {len(rows)} rows had a text too long for the judge. Saved {folder}",
            file=sys.stderr,
        )
    return status


def _judges(arguments: argparse.Namespace, teller: story.Teller) -> tuple[LanguageModel, Embedder]:
    """A model that has two jobs is loaded once."""
    from ...backends.embedder import load_embedder

    _ = teller.language_model  # A wrong name shows before the larger models load.
    preset, judge = PRESETS[arguments.preset], teller.embedder
    name = arguments.captioner or f"local:{preset.vision_language_model}"
    captioner = options.make_language_model(arguments, teller.runtime, name)
    default = preset.clip_model if arguments.preset == "small" else preset.text_embedder
    if (name := arguments.judge or default) != judge.name:
        judge = load_embedder(name, teller.runtime)
    return captioner, judge


def _measure(
    path: Path, teller: story.Teller, captioner: LanguageModel, judge: Embedder, parent: Path
) -> list[Record]:
    from ...methods.poemtale.evaluation import compare_approaches
    from ...methods.poemtale.story.document import Story
    from ...methods.poemtale.story.painting import pictures_of

    story, folder = (
        teller.written(teller.drafted(path, Story())[1].story).story,
        new_folder(parent, path.stem),
    )
    with tempfile.TemporaryDirectory() as takes:
        *_, story = teller.painted(story, Path(takes))
        painted = pictures_of(story, Path(takes))
    rows = []
    for name, pictures, measures in compare_approaches(
        story, painted, teller.renderer, captioner, judge
    ):
        save_pictures(pictures, folder, name.lower().replace(" ", "-"))
        rows.append({"poem": str(path), "approach": name, **measures})
    return rows


def _table(rows: list[Record]) -> list[Record]:
    table = []
    for approach in dict.fromkeys(row["approach"] for row in rows):
        own = [row for row in rows if row["approach"] == approach]
        columns = {k: [r[k] for r in own if r[k] is not None] for k in own[0] if k not in _LABELS}
        means = {
            name: estimate(values).mean if values else None for name, values in columns.items()
        }
        table.append({"approach": approach, "poems": len(own), **means})
    return table
