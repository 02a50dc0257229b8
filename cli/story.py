"""From a poem's file to prompts and panels, for the subcommands that tell stories."""

from __future__ import annotations

import argparse
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..attention.settings import AttentionSettings
from ..core.render_settings import RenderSettings
from ..core.seeds import derive_seed
from ..core.settings import Settings
from ..methods.poemtale.settings import RefineSettings, SegmentSettings
from . import options
from .files import read_optional, read_text

if TYPE_CHECKING:
    from PIL.Image import Image

    from ..methods.poemtale.refine import Refinement, Story
    from ..methods.poemtale.segment import Segmentation

_SETTINGS: dict[str, type[Settings]] = {
    "segments": SegmentSettings,
    "refinement": RefineSettings,
    "rendering (with --render)": RenderSettings,
    "consistent self-attention (with --render)": AttentionSettings,
}


def add_flags(parser: argparse.ArgumentParser, must_render: bool) -> Any:
    """Returns the group of model flags."""
    models = options.add_common(parser)
    options.add_poems(parser, models)
    options.add_language_model(models)
    options.add_embedder(models)
    options.add_renderer(models, must_render)
    parser.add_argument("--cast", type=Path, metavar="FILE", help="Your own cast and style.")
    for title, settings in _SETTINGS.items():
        options.add_settings(parser, title, settings)
    return models


class _Models:
    """Loaded together and cheapest first, so that a wrong name shows before any work is done."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.runtime = runtime = options.make_runtime(arguments)
        self.language_model = options.make_language_model(arguments, runtime)
        self.tagger = options.make_tagger(arguments, runtime)
        self.embedder = options.make_embedder(arguments, "text_embedder", runtime)
        self.renderer = options.make_renderer(arguments, runtime) if arguments.render else None


class Teller:
    def __init__(self, arguments: argparse.Namespace) -> None:
        from ..methods.poemtale.cast import read_cast

        self._arguments = arguments
        self._segments = options.read_settings(arguments, SegmentSettings)
        self._refinement = options.read_settings(arguments, RefineSettings)
        self._attention = options.read_settings(arguments, AttentionSettings)
        options.read_settings(arguments, RenderSettings)
        self._cast = read_optional(arguments.cast, read_cast)

    @cached_property
    def models(self) -> _Models:
        return _Models(self._arguments)

    def write(self, path: Path) -> tuple[Segmentation, Story, Refinement]:
        from ..methods.poemtale.poem import read_poem
        from ..methods.poemtale.refine import Story, refine_prompts
        from ..methods.poemtale.segment import segment_poem

        text = read_text(path)
        read_poem(text)  # A bad poem is refused before any model loads.
        models, seed = self.models, self._arguments.seed
        found = segment_poem(text, models.tagger, self._segments)
        verses, emotions = zip(*((s.text, s.emotion) for s in found.segments), strict=True)
        story = Story(verses, emotions, self._cast, found.title)
        refined = refine_prompts(
            story,
            models.language_model,
            models.embedder,
            self._refinement,
            seed,
            models.runtime.progress,
        )
        return found, story, refined

    def paint(self, prompts: Sequence[str], casts: Sequence[Collection[str]] | None) -> list[Image]:
        """With consistent self-attention if the panels' `casts` are given."""
        from ..attention.diffusers_adapter import consistent_attention

        renderer, seed = self.models.renderer, self._arguments.seed
        seeds = [derive_seed(seed, "panel", index) for index in range(len(prompts))]
        if renderer is None:
            return []
        if casts is None:
            return renderer.render(prompts, seeds)
        with consistent_attention(renderer.pipeline, self._attention, seed, casts):
            return renderer.render_together(prompts, seeds)
