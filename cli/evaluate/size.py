"""`prompt-atelier evaluate size`: AutoContra's Table 2, from your labels."""

import argparse
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.image_files import read_image
from ...core.names import read_pair
from .. import options, size_options
from ..tables import listed_path, print_table, read_table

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

    rows = read_table(arguments.labels, ("image", "small", "big", "label"))
    for row in rows:
        if row["label"].lower() not in _LABELS:
            raise InputError(f"{row['image']} has the label {row['label']!r}. Write true or false.")
    pairs = [read_pair(row["small"], row["big"]) for row in rows]
    runtime = options.make_runtime(arguments)
    scorers = size_options.Scorers(arguments, runtime)

    predicted: dict[str, list[bool]] = {name: [] for name in ABLATIONS}
    for done, (row, pair) in enumerate(zip(rows, pairs, strict=True), 1):
        image = read_image(listed_path(arguments.labels, row["image"]))
        for name, changes in ABLATIONS.items():
            predicted[name].append(scorers(pair, **changes).judge([image])[0].score > 0)
        runtime.progress("Measuring", done, len(rows))
    labels = [_LABELS[row["label"].lower()] for row in rows]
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
