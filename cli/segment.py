"""`prompt-atelier segment`: cut poems into panels."""

import argparse
import textwrap
from functools import cache
from pathlib import Path
from typing import Any

from ..methods.poemtale.settings import SegmentSettings
from . import options
from .batch import Record, run_batch
from .files import read_text


def register(subcommands: Any) -> None:
    parser = subcommands.add_parser("segment", help="Cut poems into panels.")
    options.add_poems(parser, options.add_common(parser, seeded=False))
    options.add_settings(parser, "segments", SegmentSettings)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from ..methods.poemtale.poem import read_poem
    from ..methods.poemtale.segment import segment_poem

    settings = options.read_settings(arguments, SegmentSettings)
    tagger = cache(lambda: options.make_tagger(arguments, options.make_runtime(arguments)))

    def job(path: Path) -> Record:
        text = read_text(path)
        read_poem(text)  # A bad poem is refused before any model loads.
        return segment_poem(text, tagger(), settings).report()

    return run_batch(arguments.poems, job, describe, arguments.json)


def describe(record: Record) -> str:
    lines = [f"{record['file']}  {' '.join(record['title'].split())}".rstrip(), *record["notes"]]
    for number, segment in enumerate(record["segments"], 1):
        span = f"lines {segment['first_line']}-{segment['last_line']}, {segment['emotion']}"
        lines += ["", f"Panel {number}: {span if segment['first_line'] else 'inserted'}"]
        lines += [textwrap.indent(segment["text"], "    ")]
        lines += [f"Prompt: {segment['prompt']}"] if "prompt" in segment else []
    return "\n".join(lines)
