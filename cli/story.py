"""From a poem's file to prompts and panels, for the subcommands that tell stories."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..attention.settings import SheetSettings, StoryAttention
from ..core.protocols import Embedder, LanguageModel, LineTagger, Renderer, Runtime
from ..core.render_settings import RenderSettings
from ..core.seeds import derive_seed
from ..core.settings import Settings
from ..methods.poemtale.settings import RefineSettings, SegmentSettings
from . import options
from .files import read_optional, read_text

if TYPE_CHECKING:
    from ..core.judging import Judge
    from ..methods.poemtale.segment import Segmentation
    from ..methods.poemtale.story.document import Story
    from ..methods.poemtale.story.studio import Studio
    from ..methods.poemtale.story.updating import Updated
    from ..methods.poemtale.story.writing import Written

_SETTINGS: dict[str, type[Settings]] = {
    "segments": SegmentSettings,
    "refinement": RefineSettings,
    "rendering (with --render)": RenderSettings,
    "consistent self-attention (with --render)": StoryAttention,
    "character sheets (with --render)": SheetSettings,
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


class Teller:
    """Each model is loaded when a story first needs it."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        from ..methods.poemtale.cast import read_cast

        self._arguments = arguments
        self._segments = options.read_settings(arguments, SegmentSettings)
        self._refinement = options.read_settings(arguments, RefineSettings)
        self._attention = options.read_settings(arguments, StoryAttention)
        self._sheets = options.read_settings(arguments, SheetSettings)
        self._rendering = options.read_settings(arguments, RenderSettings)
        self._cast = read_optional(arguments.cast, read_cast)

    @cached_property
    def runtime(self) -> Runtime:
        return options.make_runtime(self._arguments)

    @cached_property
    def language_model(self) -> LanguageModel:
        return options.make_language_model(self._arguments, self.runtime)

    @cached_property
    def embedder(self) -> Embedder:
        return options.make_embedder(self._arguments, "text_embedder", self.runtime)

    @cached_property
    def renderer(self) -> Renderer:
        renderer = options.make_renderer(self._arguments, self.runtime)
        renderer.attention, renderer.sheets = self._attention, self._sheets
        return renderer

    @cached_property
    def _tagger(self) -> LineTagger:
        return options.make_tagger(self._arguments, self.runtime)

    def drafted(self, path: Path, story: Story) -> tuple[Segmentation, Updated]:
        """`story`, brought up to date with the poem in `path`."""
        from ..methods.poemtale.cast import read_cast
        from ..methods.poemtale.poem import read_poem
        from ..methods.poemtale.segment import segment_poem
        from ..methods.poemtale.story.drafting import poem_draft
        from ..methods.poemtale.story.updating import Updated, updated

        text = read_text(path)
        read_poem(text)  # A bad poem is refused before any model loads.
        found = segment_poem(text, self._tagger, self._segments)
        cast = read_cast(self._cast, len(found.segments))
        update = updated(story, poem_draft(found, cast), self._arguments.seed)
        return found, Updated(
            update.story, [*found.notes, *(cast.notes if cast else ()), *update.notes]
        )

    def written(self, story: Story) -> Written:
        from ..methods.poemtale.story.writing import Written, unwritten, written

        if not unwritten(story):
            return Written(story)
        model, embedder = self.language_model, self.embedder
        if self._arguments.render:
            _ = self.renderer  # A wrong name shows before any request is paid for.
        settings, seed = self._refinement, self._arguments.seed
        return written(story, model, embedder, settings, seed, self.runtime.progress)

    def painted(self, story: Story, takes: Path) -> Iterator[Story]:
        from ..methods.poemtale.story.painting import missing_takes, painted
        from ..methods.poemtale.story.sheets import with_sheets_for_all

        if self._sheets.paint_sheets:
            story = with_sheets_for_all(story, self._arguments.seed)
        studio = self._studio(takes)
        return painted(story, studio, self.renderer if missing_takes(story, studio) else None)

    def checked(
        self, story: Story, takes: Path, judge_of: Callable[[str], Judge], budget: int
    ) -> Iterator[Story]:
        """For a story that is painted."""
        from ..methods.poemtale.story.checking import checked, unchecked

        renderer = self.renderer if unchecked(story.panels, budget) else None
        return checked(story, self._studio(takes), renderer, judge_of, budget)

    def _studio(self, takes: Path) -> Studio:
        from ..methods.poemtale.story.studio import Studio

        rendering = self._arguments.render, repr(self._rendering)
        attention = self._attention.model_dump(exclude={"batch"})
        painter = f"{derive_seed(*rendering, repr(attention)):08x}"
        model = f"{derive_seed(*rendering):08x}"
        return Studio(takes, painter, self._attention.lenders, model, self._sheets.painter)
