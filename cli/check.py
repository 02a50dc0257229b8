"""`prompt-atelier check`: does each picture meet its checks?"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

import regex

from ..evaluators.checks.settings import CheckSettings
from . import options, size_options
from .batch import Record, run_batch
from .files import new_folder
from .judges import Judges
from .picture_table import PictureRow, read_picture_table

if TYPE_CHECKING:
    from PIL.Image import Image

    from ..core.judging import Verdict

# A semicolon that is not inside quotes.
_BETWEEN_CHECKS = regex.compile(r'(?:"[^"\n]*"|“[^”\n]*”)(*SKIP)(*FAIL)|;')


def register(subcommands: Any) -> None:
    parser = subcommands.add_parser("check", help="Check pictures against plain lines.")
    parser.add_argument(
        "--table",
        required=True,
        type=Path,
        metavar="CSV",
        help="With the columns image and checks. Checks are parted by line breaks or semicolons.",
    )
    parser.add_argument("--out", type=Path, help="Save overlays and masks in this folder.")
    models = options.add_common(parser, seeded=False)
    size_options.add_finder(models)
    options.add_language_model(models)
    options.add_settings(parser, "checking", CheckSettings)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    rows = read_picture_table(arguments.table, "checks")
    judges = Judges(arguments, options.make_runtime(arguments), arguments.llm)
    folder = arguments.out and new_folder(arguments.out, "checked")

    def job(row: PictureRow) -> Record:
        image = row.picture()
        [verdict] = judges(_BETWEEN_CHECKS.sub("\n", row.cells["checks"])).judge([image])
        if folder:
            _save(image, verdict, folder / f"{row.number:04}")
        return verdict.report()

    return run_batch(rows, job, _describe, arguments.json, key="image")


def _save(image: Image, verdict: Verdict, stem: Path) -> None:
    """Each file's path goes into the verdict's list of findings."""
    from ..figures.overlay import draw_overlays

    overlays = draw_overlays(image, verdict.findings)
    for number, finding in enumerate(verdict.findings, 1):
        listed = verdict.details["findings"][number - 1]
        listed["overlay"] = f"{stem}-{number}.png"
        overlays[number - 1].save(listed["overlay"], compress_level=3)
        for place, region in enumerate(finding.regions, 1):
            path = listed["objects"][place - 1]["mask"] = f"{stem}-{number}-mask-{place}.png"
            region.stencil(image.size).save(path)


def _describe(record: Record) -> str:
    head = f"{record['image']} {'passes' if record['passed'] else 'fails'}."
    return "\n".join([head, *(finding["sentence"] for finding in record["findings"])])
