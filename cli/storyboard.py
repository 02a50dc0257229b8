"""`prompt-atelier storyboard`: from poems to prompts, panels and pages."""

import argparse
from pathlib import Path
from typing import Any

from ..figures.settings import PageSettings
from . import options, segment, story
from .batch import Record, run_batch
from .files import new_folder, save_images


def register(subcommands: Any) -> None:
    parser = subcommands.add_parser("storyboard", help="Turn poems into captioned storyboards.")
    story.add_flags(parser, must_render=False)
    options.add_out(parser, "storyboards")
    options.add_settings(parser, "page", PageSettings)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from ..figures.storyboard import draw_storyboard

    page, teller = options.read_settings(arguments, PageSettings), story.Teller(arguments)

    def job(path: Path) -> Record:
        found, told, refined = teller.write(path)
        prompts = [panel.prompt for panel in refined.panels]
        record = found.report() | refined.report()
        for entry, panel in zip(record["segments"], record.pop("panels"), strict=True):
            entry.update((key, value) for key, value in panel.items() if key != "verse")

        # Each result is saved as soon as it exists, so a later failure loses none.
        folder = new_folder(arguments.out, path.stem)
        (folder / "cast.txt").write_text(record["cast"] + "\n", encoding="utf-8")
        (folder / "prompts.txt").write_text("\n".join(prompts) + "\n", encoding="utf-8")
        panels = teller.paint(prompts, [panel.characters for panel in refined.panels])
        record["images"] = save_images(panels, folder, "panel")
        pages = draw_storyboard(told.verses, panels, prompts, found.title, page)
        return record | {"pages": save_images(pages, folder, "page")}

    return run_batch(arguments.poems, job, _describe, arguments.json)


def _describe(record: Record) -> str:
    notes = {0: " (text only; --render paints the panels)", 1: " (one panel: no attention shared)"}
    saved = f"Saved {', '.join(record['pages'])}{notes.get(len(record['images']), '')}"
    return "\n\n".join([segment.describe(record), record["cast"], *record["cast_notes"], saved])
