"""The node that holds a story, and writes and paints what it lacks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import folder_paths
from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker

from ..attention.settings import StoryAttention
from ..core.errors import InputError
from ..host.faults import faults_of
from ..host.images import to_batch
from ..host.metadata import replace_in_saved_workflow
from ..host.runtime import ComfyRuntime, running_node, send
from ..methods.poemtale.settings import RefineSettings
from . import sockets
from .base import AtelierNode
from .preflight import Inputs, NotKnownYet, Preflight
from .sockets import text_output

if TYPE_CHECKING:
    from ..methods.poemtale.story.painting import Studio
    from ..methods.poemtale.story.updating import Updated

_TAKES = "atelier/takes"
_WRITERS = ("language_model", "embedder")
_CAPTIONS, _TITLE = 1, 2
_held: dict[str, str] = {}
"""The story that each node last held back."""


class AtelierStory(AtelierNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        lazily = {"lazy": True, "optional": True}
        return sockets.schema(
            node_id="AtelierStory",
            result_height=0,
            display_name="Story Board",
            category=f"{sockets.CATEGORY}/PoemTale",
            description="Your story as cards to correct. A run paints only what changed.",
            is_output_node=True,
            hidden=[io.Hidden.prompt, io.Hidden.extra_pnginfo],
            inputs=[
                sockets.RendererSocket.Input("renderer", lazy=True, tooltip="Paints the panels."),
                sockets.document_input("story", "It is saved with the workflow.", "ATELIER_STORY"),
                sockets.seed_input("For new panels. Each panel then keeps its own.", False),
                *sockets.widgets(StoryAttention, "rate", "references"),
                *sockets.widgets(RefineSettings, "max_rounds"),
                sockets.text_input(
                    "draft",
                    "The report output of Segment Poem or Scene List.",
                    force_input=True,
                    optional=True,
                ),
                sockets.LanguageModelSocket.Input(
                    "language_model", tooltip="Writes a poem's cast and scenes.", **lazily
                ),
                sockets.EmbedderSocket.Input("embedder", tooltip="Scores each scene.", **lazily),
            ],
            outputs=[
                sockets.pictures_output("One for each panel."),
                text_output("captions", "One for each panel.", is_list=True),
                text_output("title", "The title, and the byline on a second line."),
                text_output("prompts", "The prompt of each picture.", is_list=True),
                sockets.seeds_output(),
                sockets.report_output(),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        if _needs_writing(_up_to_date(given), given):
            given["embedder"].check("texts")
            given["language_model"].check()

    @classmethod
    def foresee(cls, given: Inputs, place: int) -> list[Any]:
        if place not in (_CAPTIONS, _TITLE):
            raise NotKnownYet
        story = _up_to_date(given).story
        return [story.heading] if place == _TITLE else [panel.caption for panel in story.panels]

    @classmethod
    def check_lazy_status(cls, **given: Any) -> list[str]:
        """A model that the story does not need is not even loaded."""
        from ..methods.poemtale.story.painting import needs_painting

        Preflight.once(AtelierNode)
        with faults_of(running_node()):
            if _needs_writing(update := _up_to_date(given), given):
                return [*_WRITERS, "renderer"]
            return ["renderer"] if needs_painting(update.story, _studio(given)) else []

    @classmethod
    def run(cls, **given: Any) -> io.NodeOutput:
        from ..methods.poemtale.story import painting, writing
        from ..methods.poemtale.story.document import read_story

        node, studio, update = running_node(), _studio(given), _up_to_date(given)
        written = writing.Written(update.story)
        if writing.unwritten(update.story):
            written = writing.written(
                update.story,
                given["language_model"],
                given["embedder"],
                RefineSettings.among(given),
                given["seed"],
                ComfyRuntime().progress,
            )

        renderer = given["renderer"] and given["renderer"].with_attention(
            StoryAttention.among(given)
        )
        new_pictures = sum(
            not studio.has(each) for each in painting.wanted_takes(written.story, studio)
        )
        for story in painting.painted(written.story, studio, renderer):
            # The canvas stores each step, so Cancel loses nothing that is finished.
            stored = story.model_dump_json()
            step = {"sent": given["story"], "story": stored, "notes": update.notes}
            send("story", node, **step)

        earlier = read_story(given["story"])
        has_changed = story.model_dump() != earlier.model_dump()
        # Never twice in a row, or a story that changes with each run would never reach a page.
        is_held = earlier.hold and has_changed and _held.get(node) != earlier.model_dump_json()
        _held[node] = stored if is_held else ""
        replace_in_saved_workflow(cls.hidden, node, "story", given["story"], stored)
        pictures = painting.pictures_of(story, studio.folder)
        outputs: list[Any] = [
            [to_batch(picture.image) for picture in pictures],
            [panel.caption for panel in story.panels],
            story.heading,
            [picture.job.prompt for picture in pictures],
            [picture.job.seed for picture in pictures],
        ]
        report = {
            "story": story.model_dump(),
            "notes": update.notes,
            "usage": asdict(written.usage),
        }
        return sockets.result(
            *([ExecutionBlocker(None)] * len(outputs) if is_held else outputs),
            report | {"written": len(written.described), "painted": new_pictures},
            cards=[],
            atelier_story=[step | {"is_held": is_held}],
        )


def _up_to_date(given: Mapping[str, Any]) -> Updated:
    from ..methods.poemtale.story.document import read_story
    from ..methods.poemtale.story.drafting import read_draft
    from ..methods.poemtale.story.updating import updated

    story = read_story(given["story"])
    draft = read_draft(given["draft"]) if "draft" in given else story.draft
    return updated(story, draft, given["seed"])


def _needs_writing(update: Updated, given: Mapping[str, Any]) -> bool:
    from ..methods.poemtale.story.writing import unwritten

    places = unwritten(update.story)
    if places and not set(_WRITERS) <= set(given):
        raise InputError(
            f"Panel {places[0] + 1} has no scene. Type one, or connect a language model and an "
            "embedder to have it written."
        )
    return bool(places)


def _studio(given: Mapping[str, Any]) -> Studio:
    from ..methods.poemtale.story.painting import Studio

    run, attention = Preflight.once(AtelierNode).run, StoryAttention.among(given)
    renderer, _ = run.links(running_node())["renderer"]
    painter = f"{run.signature(renderer)[:16]} {attention.rate:g} {attention.references}"
    return Studio(Path(folder_paths.get_input_directory(), _TAKES), painter, attention.lenders)
