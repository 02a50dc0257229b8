"""`prompt-atelier evaluate size`: AutoContra's Table 2, from your labels."""

import argparse
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.names import read_pair
from .. import options, size_options
from ..picture_table import PictureRow, read_picture_table
from ..tables import print_table

_LABELS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def register(studies: Any) -> None:
    parser = studies.add_parser("size", help="The size score's F1, with and without refinements.")
    parser.add_argument(
        "labels",
        type=Path,
        metavar="CSV",
        help="With the columns image, small, big and label: true if the small object looks larger.",
    )
    size_options.add_scoring(parser, options.add_common(parser, seeded=False))
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from ...methods.autocontra.evaluation import ABLATIONS, f1_score

    rows = read_picture_table(arguments.labels, "small", "big", "label")
    labels = [_label(row) for row in rows]
    pairs = [read_pair(row.cells["small"], row.cells["big"]) for row in rows]
    runtime = options.make_runtime(arguments)
    scorers = size_options.Scorers(arguments, runtime)

    predicted: dict[str, list[bool]] = {name: [] for name in ABLATIONS}
    for done, (row, pair) in enumerate(zip(rows, pairs, strict=True), 1):
        image = row.picture()
        for name, changes in ABLATIONS.items():
            predicted[name].append(scorers(pair, **changes).judge([image])[0].score > 0)
        runtime.progress("Measuring", done, len(rows))
    table = [
        {
            "evaluator": name,
            **f1_score(predicted[name], labels),
            "refinements": " ".join(scorers(pairs[0], **changes).report()["refinements"]),
        }
        for name, changes in ABLATIONS.items()
    ]
    print_table(table, arguments.json)
    return 0


def _label(row: PictureRow) -> bool:
    label = row.cells["label"]
    if label.lower() not in _LABELS:
        raise InputError(f"{row} has the label {label!r}. Write true or false.")
    return _LABELS[label.lower()]
