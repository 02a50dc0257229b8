"""`prompt-atelier invert`: the words that a set of pictures has in common."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.protocols import Embedder, Runtime
from ..methods.poet.settings import InversionSettings
from . import options
from .batch import Record
from .files import read_images

if TYPE_CHECKING:
    from PIL.Image import Image

_BAR_WIDTH = 30


def register(subcommands: Any) -> None:
    parser = subcommands.add_parser("invert", help="Find the words that pictures have in common.")
    parser.add_argument(
        "images", nargs="+", type=Path, metavar="IMAGE", help="Files or folders: one set."
    )
    parser.add_argument("--prompt", default="", help="The prompt that they were made from.")
    add_flags(parser, options.add_common(parser))
    parser.set_defaults(run=run)


def add_flags(parser: argparse.ArgumentParser, models: Any) -> None:
    options.add_embedder(models)
    parser.add_argument("--blocked", default="", metavar="WORDS", help="Words never to name.")
    options.add_settings(parser, "inversion", InversionSettings)


def run(arguments: argparse.Namespace) -> int:
    options.read_settings(arguments, InversionSettings)
    images = read_images(arguments.images)
    runtime = options.make_runtime(arguments)
    embedder = options.make_embedder(arguments, "clip_model", runtime)
    record = invert(arguments, images, arguments.prompt, embedder, runtime)
    print(json.dumps(record, ensure_ascii=False) if arguments.json else describe(record))
    return 0


def invert(
    arguments: argparse.Namespace,
    images: Sequence[Image],
    prompt: str,
    embedder: Embedder,
    runtime: Runtime,
) -> Record:
    from ..methods.poet.invert import invert_prompt

    settings = options.read_settings(arguments, InversionSettings)
    return invert_prompt(
        images, prompt, embedder, settings, arguments.blocked, arguments.seed, runtime.progress
    ).report()


def describe(record: Record) -> str:
    lines = [f"Shared traits: {', '.join(record['traits'])}"]
    strongest = max([1e-6, *(word["contribution"] for word in record["words"])])
    for word in record["words"]:
        bar = "#" * round(_BAR_WIDTH * word["contribution"] / strongest)
        lines.append(f"  {word['word']:<18}{word['contribution']:7.3f} {bar}".rstrip())
    cut = " The prompt was longer than --tokens, so the search began with a part of it."
    summary = f"Score {record['score']:.3f} after {record['steps']} steps."
    return "\n".join([*lines, summary + cut * record["truncated"]])
