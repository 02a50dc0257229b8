"""`prompt-atelier storyboard`: from poems to prompts, panels and pages."""

from __future__ import annotations

import argparse
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..attention.settings import AttentionSettings
from ..core.render_settings import RenderSettings
from ..core.seeds import derive_seed
from ..core.settings import Settings
from ..figures.settings import PageSettings
from ..methods.poemtale.settings import RefineSettings, SegmentSettings
from . import options, segment
from .batch import Record, run_batch
from .files import new_folder, read_optional, read_text, save_images

if TYPE_CHECKING:
    from PIL.Image import Image

_SETTINGS: dict[str, type[Settings]] = {
    "segments": SegmentSettings,
    "refinement": RefineSettings,
    "rendering (with --render)": RenderSettings,
    "consistent self-attention (with --render)": AttentionSettings,
    "page": PageSettings,
}


def register(subcommands: Any) -> None:
    parser = subcommands.add_parser("storyboard", help="Turn poems into captioned storyboards.")
    models = options.add_common(parser)
    options.add_poems(parser, models)
    options.add_language_model(models)
    options.add_embedder(models)
    models.add_argument(
        "--render",
        metavar="DIFFUSERS_MODEL",
        help="Paint the panels with this SD1.5 or SDXL model. Without it, pages hold text only.",
    )
    parser.add_argument(
        "--out", type=Path, default=Path("storyboards"), help="Default: storyboards."
    )
    parser.add_argument("--cast", type=Path, metavar="FILE", help="Your own cast and style.")
    for title, settings in _SETTINGS.items():
        options.add_settings(parser, title, settings)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    for settings in _SETTINGS.values():
        options.read_settings(arguments, settings)
    return run_batch(arguments.poems, _Job(arguments), _describe, arguments.json)


class _Models:
    """Loaded together and cheapest first, so that a wrong name shows before any work is done."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.runtime = runtime = options.make_runtime(arguments)
        self.language_model = options.make_language_model(arguments, runtime)
        self.tagger = options.make_tagger(arguments, runtime)
        self.embedder = options.make_embedder(arguments, "text_embedder", runtime)
        self.renderer = options.make_renderer(arguments, runtime) if arguments.render else None


class _Job:
    def __init__(self, arguments: argparse.Namespace) -> None:
        from ..methods.poemtale.cast import read_cast

        self._arguments = arguments
        self._cast = read_optional(arguments.cast, read_cast)

    @cached_property
    def _models(self) -> _Models:
        return _Models(self._arguments)

    def __call__(self, path: Path) -> Record:
        from ..figures.storyboard import draw_storyboard
        from ..methods.poemtale.poem import read_poem
        from ..methods.poemtale.refine import Story, refine_prompts
        from ..methods.poemtale.segment import segment_poem

        text = read_text(path)
        read_poem(text)  # A bad poem is refused before any model loads.
        arguments, models = self._arguments, self._models
        found = segment_poem(text, models.tagger, options.read_settings(arguments, SegmentSettings))
        verses = [s.text for s in found.segments]
        refined = refine_prompts(
            Story(verses, [s.emotion for s in found.segments], self._cast),
            models.language_model,
            models.embedder,
            options.read_settings(arguments, RefineSettings),
            arguments.seed,
            models.runtime.progress,
        )
        prompts = [panel.prompt for panel in refined.panels]
        record = found.report() | refined.report()
        for entry, panel in zip(record["segments"], record.pop("panels"), strict=True):
            entry.update((key, value) for key, value in panel.items() if key != "verse")

        # Each result is saved as soon as it exists, so a later failure loses none.
        folder = new_folder(arguments.out, path.stem)
        (folder / "cast.txt").write_text(record["cast"] + "\n", encoding="utf-8")
        (folder / "prompts.txt").write_text("\n".join(prompts) + "\n", encoding="utf-8")
        panels = self._paint(prompts)
        record["images"] = save_images(panels, folder, "panel")
        page = options.read_settings(arguments, PageSettings)
        pages = draw_storyboard(verses, panels, prompts, found.title, page)
        return record | {"pages": save_images(pages, folder, "page")}

    def _paint(self, prompts: list[str]) -> list[Image]:
        from ..attention.diffusers_adapter import consistent_attention

        renderer, arguments = self._models.renderer, self._arguments
        if renderer is None:
            return []
        attention = options.read_settings(arguments, AttentionSettings)
        seeds = [derive_seed(arguments.seed, "panel", index) for index in range(len(prompts))]
        with consistent_attention(renderer.pipeline, attention, arguments.seed, len(prompts)):
            return renderer.render_together(prompts, seeds)


def _describe(record: Record) -> str:
    notes = {0: " (text only; --render paints the panels)", 1: " (one panel: no attention shared)"}
    saved = f"Saved {', '.join(record['pages'])}{notes.get(len(record['images']), '')}"
    return "\n\n".join([segment.describe(record), record["cast"], saved])
