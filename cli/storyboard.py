"""`prompt-atelier storyboard`: from poems to prompts, panels, pages and a book."""

from __future__ import annotations

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core import limits
from ..core.errors import InputError
from ..core.files import whole_file
from ..evaluators.checks.settings import RetrySettings
from ..figures.settings import TRIMS, BookSettings, PageSettings
from . import options, segment, size_options, story
from .batch import Record, run_batch
from .files import check_writable, new_folder, read_text, save_pages
from .judges import Judges

if TYPE_CHECKING:
    from ..methods.poemtale.segment import Segmentation
    from ..methods.poemtale.story.document import Story
    from ..methods.poemtale.story.writing import Written

_REMEDY = "Add --render."


def register(subcommands: Any) -> None:
    parser = subcommands.add_parser("storyboard", help="Turn poems into captioned storyboards.")
    models = story.add_flags(parser, must_render=False)
    size_options.add_finder(models)
    models.add_argument(
        "--vision-llm",
        metavar="ENDPOINT:MODEL",
        help="Judges the panels' lettering and questions. Default: the preset's vision model.",
    )
    options.add_settings(parser, "panels' checks (with --render)", RetrySettings, "budget")
    options.add_out(parser, "storyboards")
    parser.add_argument(
        "--story",
        type=Path,
        metavar="FILE",
        help="Read if it exists, brought up to date with the poem, and written back.",
    )
    parser.add_argument(
        "--book", metavar="SIZE", help=f"Also make a PDF: {', '.join(TRIMS)} or any."
    )
    options.add_settings(parser, "page", PageSettings)
    options.add_settings(parser, "book (with --book)", BookSettings)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        return run_batch(arguments.poems, _Job(arguments, Path(scratch)), _describe, arguments.json)


class _Job:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        from ..figures.book import Design
        from ..figures.trim import read_trim

        self._arguments, self._file, self._takes = arguments, arguments.story, scratch
        self._page = options.read_settings(arguments, PageSettings)
        self._budget = options.read_settings(arguments, RetrySettings).budget
        self._teller = story.Teller(arguments)
        self._design = None
        if arguments.book:
            trim = read_trim(arguments.book)
            settings = options.read_settings(arguments, BookSettings)
            self._design = Design(trim, settings, self._page.theme, self._page.font)
        if self._file:
            if len(arguments.poems) > 1:
                raise InputError(
                    "A story file belongs to one poem. Give one, or leave --story out."
                )
            check_writable(self._file.parent, "--story")
            self._takes = self._file.with_suffix(".takes")

    def __call__(self, path: Path) -> Record:
        from ..figures.book import check_book
        from ..figures.typeset import check_drawable
        from ..methods.poemtale.story.checking import check_checks, unchecked
        from ..methods.poemtale.story.document import read_story
        from ..methods.poemtale.story.sheets import with_own_sheets

        is_stored = self._file and self._file.exists()
        stored = read_story(read_text(self._file, limits.DATA_CHARACTERS) if is_stored else "")
        if self._file:
            stored = with_own_sheets(stored, self._file.parent, self._takes)
        found, update = self._teller.drafted(path, stored)
        captions, heading = [panel.caption for panel in update.story.panels], update.story.heading
        check_drawable([heading, *captions], self._page.font)
        if self._design:
            check_book(captions, heading, self._design)
        if self._arguments.render:
            check_checks(unchecked(update.story.panels, self._budget), self._judges)

        # Each result is saved as soon as it exists, so a later failure loses none.
        written = self._teller.written(update.story)
        told, folder = written.story, new_folder(self._arguments.out, path.stem)
        record: Record = self._record(found, written) | {"notes": update.notes}
        prompts = "".join(f"{told.prompt(panel)}\n" for panel in told.panels)
        (folder / "cast.txt").write_text(record["cast"] + "\n", encoding="utf-8")
        (folder / "prompts.txt").write_text(prompts, encoding="utf-8")
        self._store(told)
        if self._arguments.render:
            for told in self._teller.painted(written.story, self._takes):
                self._store(told)
            for step in self._teller.checked(told, self._takes, self._judges, self._budget):
                told = step
                self._store(told)
        record["notes"] += _notes_on_pictures(told)
        return record | self._saved(told, folder)

    @cached_property
    def _judges(self) -> Judges:
        return Judges(self._arguments, self._teller.runtime, self._arguments.vision_llm)

    def _store(self, told: Story) -> None:
        if self._file:
            with whole_file(self._file) as partial:
                partial.write_text(told.model_dump_json(indent=1), encoding="utf-8")

    def _record(self, found: Segmentation, written: Written) -> Record:
        from ..methods.poemtale.story.writing import cast_of

        told, segments = written.story, []
        for panel in told.panels:
            lines = [told.draft.lines[n] for n in panel.lines]
            described = written.described.get(panel.id)
            segments.append(
                {
                    "first_line": lines[0].number if lines else None,
                    "last_line": lines[-1].number if lines else None,
                    "text": panel.caption,
                    "emotion": lines[0].mood if lines else "",
                    "entities": sorted(
                        {kind for n in panel.lines for kind in found.tags[n].entities}
                    ),
                    "prompt": told.prompt(panel),
                    "characters": [member.name for member in told.members_of(panel)],
                    "seed": panel.seed,
                    "best_round": described and described.best_round,
                    "rounds": [asdict(each) for each in described.rounds] if described else [],
                }
            )
        models = {"language_model": None, "embedder": None}
        if written.described:
            models = {job: getattr(self._teller, job).name for job in models}
        own = {"title": told.heading, "segments": segments, "cast": cast_of(told).text()}
        return found.report() | own | models | {"usage": asdict(written.usage)}

    def _saved(self, told: Story, folder: Path) -> Record:
        from ..core.pictures import images_of
        from ..figures.book import make_book
        from ..figures.storyboard import draw_storyboard
        from ..methods.poemtale.story.painting import pictures_of

        images = images_of(pictures_of(told, self._takes))
        copies = [
            str(shutil.copy(self._takes / panel.picture, folder / f"panel-{number:02}.png"))
            for number, panel in enumerate(told.panels if images else [], 1)
        ]
        captions, prompts = [p.caption for p in told.panels], list(map(told.prompt, told.panels))
        pages = draw_storyboard(captions, images, prompts, told.heading, self._page)
        record: Record = {
            "images": copies,
            "pages": save_pages(pages, folder, {"story": told.model_dump_json()}),
        }
        if self._design:
            book = make_book(captions, images, told.heading, self._design)
            (folder / "book.pdf").write_bytes(book.pdf)
            record |= {"pdf": str(folder / "book.pdf"), "print": [*map(asdict, book.pictures)]}
        return record


def _notes_on_pictures(told: Story) -> Iterator[str]:
    from ..methods.poemtale.story.painting import shows_what_is_asked

    for number, panel in enumerate(told.panels, 1):
        if panel.take and not panel.kept and not shows_what_is_asked(told, panel, panel.take):
            yield f"Panel {number} shows the picture of an earlier scene or seed. {_REMEDY}"
        if panel.is_unchecked():
            yield f"Panel {number} is not checked yet. {_REMEDY}"
        elif panel.checks.strip() and panel.checked and not panel.checked.passed:
            yield f"Panel {number} fails its checks. {' '.join(panel.checked.findings)}"


def _describe(record: Record) -> str:
    note = "" if record["images"] else " (text only; --render paints the panels)"
    saved = [f"Saved {', '.join(record['pages'])}{note}"]
    if "pdf" in record:
        saved.append(f"Saved {record['pdf']}")
        saved += [
            "Picture {}: {dots_per_inch} dpi. 300 needs {pixels_for_300_dpi} px.".format(n, **each)
            for n, each in enumerate(record["print"], 1)
        ]
    return "\n\n".join([segment.describe(record), record["cast"], "\n".join(saved)])
