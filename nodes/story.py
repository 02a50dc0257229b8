"""The node that holds a story, and writes and paints what it lacks."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker

from ..attention.settings import SheetSettings, StoryAttention
from ..core.errors import InputError
from ..core.image_files import path_inside
from ..evaluators.checks.settings import RetrySettings
from ..host.faults import faults_of
from ..host.images import to_batch
from ..host.metadata import replace_in_saved_workflow
from ..host.runtime import ComfyRuntime, running_node, send
from ..methods.poemtale.settings import RefineSettings
from . import sockets
from . import story_work as work
from .base import AtelierNode
from .preflight import Inputs, NotKnownYet, Preflight, if_known
from .sockets import text_output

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
                    "language_model",
                    tooltip="Writes a poem's cast and scenes. With vision, it judges checks.",
                    **lazily,
                ),
                sockets.EmbedderSocket.Input("embedder", tooltip="Scores each scene.", **lazily),
                *sockets.widgets(SheetSettings, optional_from="paint_sheets"),
                *sockets.widgets(RetrySettings, "budget", optional_from="budget"),
                sockets.DetectorSocket.Input(
                    "detector", tooltip="For the panels' checks of objects.", **lazily
                ),
                sockets.style_input("When it changes, it becomes the story's style."),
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
        update = work.up_to_date(given)
        with if_known():
            work.check_checks(work.with_sheets(update.story, given), given)
        if work.needs_writing(update, given):
            given["embedder"].check("texts")
            given["language_model"].check()

    @classmethod
    def fingerprint_inputs(cls, story: str | None = None, **others: Any) -> list[int]:
        """A sheet that was saved again under its old name is new."""
        from ..methods.poemtale.story.document import read_story

        inputs = Path(folder_paths.get_input_directory())
        with suppress(InputError):  # The run reports it.
            cast = read_story(story or "").cast
            files = [path_inside(inputs, each.sheet.file) for each in cast if each.sheet]
            return [file.stat().st_mtime_ns for file in files if file.is_file()]
        return []

    @classmethod
    def foresee(cls, given: Inputs, place: int) -> list[Any]:
        if place not in (_CAPTIONS, _TITLE):
            raise NotKnownYet
        story = work.up_to_date(given).story
        return [story.heading] if place == _TITLE else [panel.caption for panel in story.panels]

    @classmethod
    def check_lazy_status(cls, **given: Any) -> list[str]:
        """A model that the story does not need is not even loaded."""
        from ..methods.poemtale.story.painting import missing_takes

        Preflight.once(AtelierNode)
        with faults_of(running_node()):
            update = work.up_to_date(given)
            needed = [*work.WRITERS, "renderer"] if work.needs_writing(update, given) else []
            story = work.with_sheets(update.story, given)
            if missing_takes(story, work.studio_of(given)):
                needed.append("renderer")
            for panel in work.to_check(story, given).values():
                needed += ["renderer", *work.judges_of(panel.checks, given)]
            return needed

    @classmethod
    def run(cls, **given: Any) -> io.NodeOutput:
        from ..methods.poemtale.story import painting, writing
        from ..methods.poemtale.story.document import read_story

        node, studio, update = running_node(), work.studio_of(given), work.up_to_date(given)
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
            StoryAttention.among(given), SheetSettings.among(given)
        )
        earlier = read_story(given["story"])
        wanted = work.with_sheets(written.story, given)
        new_pictures = sum(map(len, painting.missing_takes(wanted, studio)))
        for story in work.steps(wanted, studio, renderer, given):
            # The canvas stores each step, so Cancel loses nothing that is finished.
            stored = story.model_dump_json()
            step = {"sent": given["story"], "story": stored, "notes": update.notes}
            send("story", node, **step)

        has_changed = story.model_dump() != earlier.model_dump()
        # Never twice in a row, or a story that changes with each run would never reach a page.
        is_held = earlier.hold and has_changed and _held.get(node) != earlier.model_dump_json()
        is_held = is_held and not earlier.only_sheets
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
        if is_held or earlier.only_sheets:
            outputs = [ExecutionBlocker(None)] * len(outputs)
        return sockets.result(
            *outputs,
            report | {"written": len(written.described), "painted": new_pictures},
            cards=[],
            atelier_story=[step | {"is_held": is_held}],
        )
