"""`prompt-atelier size-score`: is the small object the larger one in each picture?"""

import argparse
from pathlib import Path
from typing import Any

from ..core.names import read_pair
from . import options, size_options
from .batch import Record, run_batch
from .files import new_folder
from .picture_table import PictureRow, read_picture_table


def register(subcommands: Any) -> None:
    parser = subcommands.add_parser("size-score", help="Measure two objects in pictures.")
    parser.add_argument(
        "--pairs",
        required=True,
        type=Path,
        metavar="CSV",
        help="With the columns image, small and big. Paths start from the file's folder.",
    )
    parser.add_argument("--out", type=Path, help="Save an overlay of each row in this folder.")
    size_options.add_scoring(parser, options.add_common(parser, seeded=False))
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from ..figures.overlay import draw_overlays

    rows = read_picture_table(arguments.pairs, "small", "big")
    scorers = size_options.Scorers(arguments, options.make_runtime(arguments))
    folder = arguments.out and new_folder(arguments.out, "overlays")

    def job(row: PictureRow) -> Record:
        pair = read_pair(row.cells["small"], row.cells["big"])
        image = row.picture()
        scorer = scorers(pair)
        [verdict] = scorer.judge([image])
        record = verdict.report() | scorer.report()
        if folder:
            record["overlay"] = str(folder / f"{row.number:04}.png")
            [overlay] = draw_overlays(image, verdict.findings[:1])
            overlay.save(record["overlay"], compress_level=3)
        return record

    return run_batch(rows, job, _describe, arguments.json, key="image")


def _describe(record: Record) -> str:
    areas = f"{record['small_area']:,} px and {record['big_area']:,} px"
    refinements = ", ".join(record["refinements"]) or "none"
    head = f"{record['image']}: {record['score']:.2f}. {record['verdict']} Areas: {areas}."
    return f"{head}\nRefinements: {refinements}"
