"""`prompt-atelier expand`: from a prompt to a varied set of pictures."""

from __future__ import annotations

import argparse
import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core import limits
from ..core.errors import InputError
from ..core.render_settings import RenderSettings
from ..core.seeds import consecutive_seeds
from ..core.words import words
from ..methods.poet.settings import ExpansionSettings, InversionSettings
from . import invert, options
from .batch import Record, run_batch
from .files import new_folder, read_images, read_optional, save_pictures

if TYPE_CHECKING:
    from ..methods.poet.expand import Models


def register(subcommands: Any) -> None:
    parser = subcommands.add_parser("expand", help="Turn prompts into varied sets of pictures.")
    parser.add_argument("prompts", nargs="+", metavar="PROMPT", help="Each in quotes.")
    models = options.add_common(parser)
    options.add_language_model(models)
    options.add_renderer(models, required=True)
    first = parser.add_mutually_exclusive_group()
    first.add_argument(
        "--count", type=int, default=10, help="First pictures to render. Default: 10."
    )
    first.add_argument("--images", nargs="+", type=Path, help="Your own first pictures instead.")
    parser.add_argument(
        "--traits", help="Skip the search and vary these. Empty: let the model guess."
    )
    parser.add_argument("--locked", default="", help="Traits that must stay, separated by commas.")
    parser.add_argument("--profile", type=Path, metavar="FILE", help="Your preference profile.")
    options.add_out(parser, "expansions")
    invert.add_flags(parser, models)
    options.add_settings(parser, "expansion", ExpansionSettings)
    options.add_settings(parser, "rendering", RenderSettings)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    options.read_settings(arguments, InversionSettings)
    options.read_settings(arguments, RenderSettings)
    return run_batch(arguments.prompts, _Job(arguments), _describe, arguments.json, key="prompt")


class _Job:
    def __init__(self, arguments: argparse.Namespace) -> None:
        from ..methods.poet.expand import check_expansion
        from ..methods.poet.profile import read_profile

        if not 1 <= arguments.count <= limits.IMAGES:
            raise InputError(f"--count is {arguments.count}. Give 1 to {limits.IMAGES}.")
        self._arguments = arguments
        self._settings = options.read_settings(arguments, ExpansionSettings)
        check_expansion(self._settings, arguments.count)
        self._profile = read_optional(arguments.profile, read_profile)
        self._given = read_images(arguments.images or ())
        self._runtime = options.make_runtime(arguments)

    @cached_property
    def _models(self) -> Models:
        from ..methods.poet.expand import Models

        arguments, runtime = self._arguments, self._runtime
        writer = options.make_language_model(arguments, runtime)
        embedder = options.make_embedder(arguments, "clip_model", runtime)
        embedder.check("texts", "images")
        if arguments.traits is None:
            embedder.check("tokens")
        renderer = options.make_renderer(arguments, runtime)
        if self._settings.prune:
            renderer.for_sketches()  # It may refuse, before the first pictures are painted.
        return Models(writer, embedder, renderer)

    def __call__(self, prompt: str) -> Record:
        from ..core.pictures import images_of, jobs_for
        from ..figures.sheet import draw_comparison
        from ..methods.poet.candidates import read_brief
        from ..methods.poet.expand import expand_prompt

        arguments, seed = self._arguments, self._arguments.seed
        read_brief(prompt, arguments.traits or "", arguments.locked)  # Before any model loads.
        models = self._models
        record: Record = {}
        folder = new_folder(arguments.out, "-".join(words(prompt.lower()))[:40])
        first = self._given
        if not first:
            pictures = models.renderer.render(
                jobs_for(prompt, consecutive_seeds(seed, arguments.count))
            )
            save_pictures(pictures, folder, "first")
            first = images_of(pictures)
        traits = arguments.traits
        if traits is None:
            found = invert.invert(arguments, first, prompt, models.embedder, self._runtime)
            record["inversion"], traits = found, ", ".join(found["traits"])

        brief = read_brief(prompt, traits, arguments.locked, self._profile)
        result = expand_prompt(brief, first, models, self._settings, seed, self._runtime.progress)
        record |= result.report() | {"images": save_pictures(result.pictures, folder, "picture")}
        report = json.dumps(record, ensure_ascii=False, indent=1)
        (folder / "report.json").write_text(report, encoding="utf-8")
        draw_comparison(*result.comparison(first)).save(folder / "sheet.png", compress_level=3)
        return record | {"sheet": str(folder / "sheet.png")}


def _describe(record: Record) -> str:
    before, after = record["before"], record["after"]
    lines = [record["prompt"]]
    lines += [invert.describe(record["inversion"])] if "inversion" in record else []
    lines += [
        f"{n:3}. {kept['prompt']} (seed {kept['seed']})" for n, kept in enumerate(record["kept"], 1)
    ]
    lines += [
        f"{name}: {before[k]:.3f} -> {after[k]:.3f}"
        for name, k in (("ICAD", "icad"), ("Fidelity", "fidelity"))
    ]
    return "\n".join([*lines, *record["notes"], f"Saved {record['sheet']}"])
