"""`prompt-atelier check`: does each picture meet its checks?"""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import regex

from ..core.image_files import read_image
from ..core.presets import PRESETS
from ..core.protocols import LanguageModel
from ..evaluators.checks.settings import CheckSettings
from . import options, size_options
from .batch import Record, run_batch
from .files import new_folder
from .tables import listed_path, read_table

if TYPE_CHECKING:
    from PIL.Image import Image

    from ..core.judging import Verdict
    from ..evaluators.checks.kinds import Check
    from ..evaluators.finder import Finder

# A semicolon that is not inside quotes.
_BETWEEN_CHECKS = regex.compile(r'(?:"[^"\n]*"|“[^”\n]*”)(*SKIP)(*FAIL)|;')


@dataclass(frozen=True)
class _Row:
    number: int
    image: str
    checks: str

    def __str__(self) -> str:
        return self.image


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
    table = read_table(arguments.table, ("image", "checks"))
    rows = [_Row(number, row["image"], row["checks"]) for number, row in enumerate(table, 1)]
    return run_batch(rows, _Job(arguments), _describe, arguments.json, key="image")


class _Job:
    """Each model is loaded when a row first needs it."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments, self._runtime = arguments, options.make_runtime(arguments)
        self._folder = arguments.out and new_folder(arguments.out, "checked")

    def __call__(self, row: _Row) -> Record:
        from ..evaluators.checks.judge import CheckJudge
        from ..evaluators.checks.kinds import Lettering, Question
        from ..evaluators.checks.lines import read_checks

        checks = read_checks(_BETWEEN_CHECKS.sub("\n", row.checks))
        image = read_image(listed_path(self._arguments.table, row.image), whole=True)
        # A bare name such as "cat" is read as a question, and may yet be one for the detector.
        checks = [self._as_object(each) if isinstance(each, Question) else each for each in checks]
        for_vision = [isinstance(check, Lettering | Question) for check in checks]
        judge = CheckJudge(
            checks,
            None if all(for_vision) else self._finder,
            self._vision if any(for_vision) or self._arguments.llm else None,
            self._arguments.outline_all,
        )
        [verdict] = judge.judge([image])
        if self._folder:
            self._save(image, verdict, self._folder / f"{row.number:04}")
        return verdict.report()

    def _as_object(self, check: Check) -> Check:
        from ..evaluators.checks.lines import bare_object

        def is_object(name: str) -> bool:
            return self._finder.detector.has_fixed_classes and self._finder.detector.knows(name)

        return bare_object(check.line, is_object) or check

    @cached_property
    def _finder(self) -> Finder:
        return size_options.make_finder(self._arguments, self._runtime)

    @cached_property
    def _vision(self) -> LanguageModel:
        usual = f"local:{PRESETS[self._arguments.preset].vision_language_model}"
        named = self._arguments.llm or usual
        return options.make_language_model(self._arguments, self._runtime, named)

    def _save(self, image: Image, verdict: Verdict, stem: Path) -> None:
        """Each file's path goes into the verdict's list of findings."""
        from ..figures.overlay import draw_overlay

        for number, finding in enumerate(verdict.findings, 1):
            listed = verdict.details["findings"][number - 1]
            listed["overlay"] = f"{stem}-{number}.png"
            draw_overlay(image, finding).save(listed["overlay"], compress_level=3)
            for place, region in enumerate(finding.regions, 1):
                path = listed["objects"][place - 1]["mask"] = f"{stem}-{number}-mask-{place}.png"
                region.stencil(image.size).save(path)


def _describe(record: Record) -> str:
    head = f"{record['image']} {'passes' if record['passed'] else 'fails'}."
    return "\n".join([head, *(finding["sentence"] for finding in record["findings"])])
