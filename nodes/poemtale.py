"""The nodes that turn a poem into one prompt for each panel."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from comfy_api.latest import io

from ..host.runtime import ComfyRuntime
from ..methods.poemtale.settings import RefineSettings, SegmentSettings
from . import sockets
from .base import AtelierNode
from .preflight import Inputs, if_known
from .sockets import card, only, text_input, text_output

if TYPE_CHECKING:
    from ..core.protocols import Embedder, LanguageModel, LineTagger
    from ..methods.poemtale.refine import Panel
    from ..methods.poemtale.segment import Segment

_CATEGORY = f"{sockets.CATEGORY}/PoemTale"
_TITLE_NOTE = "If this is verse, take out the blank line after it, or end it with a comma."
_POEM = """\
A girl lets go her paper kite
above the roofs at close of day.
It dwindles to a speck of white.

By morning it has found its way
to where a goat, with mild delight,
is eating it among the hay."""


class EPESegment(AtelierNode):
    is_quick = True

    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="EPESegment",
            result_height=260,
            display_name="Segment Poem (EPE)",
            category=_CATEGORY,
            description="Cuts a poem into panels where its stanzas, sentences and mood turn.",
            is_output_node=True,
            inputs=[
                sockets.TaggerSocket.Input("tagger", tooltip="From Load Line Tagger."),
                text_input(
                    "poem",
                    "Blank lines separate stanzas, and a line [cut] starts a panel. Start a "
                    "title with #.",
                    multiline=True,
                    default=_POEM,
                    placeholder="Paste a poem",
                ),
                *sockets.widgets(SegmentSettings),
            ],
            outputs=[
                text_output("segments", "The verses of each panel.", is_list=True),
                text_output("emotions", "The mood of each panel.", is_list=True),
                text_output("title", "The poem's title, if it has one."),
                sockets.report_output(),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        from ..methods.poemtale.poem import read_poem
        from ..methods.poemtale.segment import check_settings

        with if_known():
            check_settings(SegmentSettings.among(given))
        read_poem(given["poem"])

    @classmethod
    def run(cls, tagger: LineTagger, poem: str, **settings: Any) -> io.NodeOutput:
        from ..methods.poemtale.segment import segment_poem
        from ..methods.poemtale.story.drafting import poem_draft

        found = segment_poem(poem, tagger, SegmentSettings(**settings))
        cards = [card("Title", found.title, _TITLE_NOTE)] if found.title else []
        cards += sockets.note_cards(found.notes)
        return sockets.result(
            [segment.text for segment in found.segments],
            [segment.emotion for segment in found.segments],
            found.title,
            found.report() | {"draft": poem_draft(found).model_dump()},
            cards=cards + [_segment_card(*item) for item in enumerate(found.segments, 1)],
        )


class MSPRRefine(AtelierNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="MSPRRefine",
            result_height=340,
            display_name="Refine Prompts (MSPR)",
            category=_CATEGORY,
            description="Writes a cast once, then describes each panel and improves it in rounds.",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                sockets.LanguageModelSocket.Input(
                    "language_model", tooltip="Writes the cast and the descriptions."
                ),
                sockets.EmbedderSocket.Input("embedder", tooltip="Scores each description."),
                text_input("segments", "The verses of each panel.", force_input=True),
                text_input(
                    "cast",
                    "Leave empty to have it written, then press Edit to change it. One to a line: "
                    "'Style: pale watercolour' or 'the keeper (panels 1, 3-4): a yellow coat'.",
                    multiline=True,
                    default="",
                    placeholder="Cast and style: leave empty to have them written",
                ),
                sockets.seed_input("Another seed gives other descriptions."),
                *sockets.widgets(RefineSettings),
                text_input("emotions", "The mood of each panel.", force_input=True, optional=True),
                text_input(
                    "title", "It may name who the poem is about.", force_input=True, optional=True
                ),
            ],
            outputs=[
                text_output("prompts", "Style, cast and scene for each panel.", is_list=True),
                text_output("cast_used", "The cast and style that were used."),
                sockets.report_output(),
                sockets.characters_output(),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        from ..methods.poemtale.cast import read_cast

        with if_known():
            read_cast(given["cast"])
        with if_known():
            given["embedder"].check("texts")
        given["language_model"].check()

    @classmethod
    def run(
        cls,
        language_model: list[LanguageModel],
        embedder: list[Embedder],
        segments: list[str],
        cast: list[str],
        seed: list[int],
        emotions: list[str] | None = None,
        title: list[str] | None = None,
        **settings: list[Any],
    ) -> io.NodeOutput:
        from ..methods.poemtale.refine import Story, refine_prompts

        refined = refine_prompts(
            Story(segments, emotions or (), only("cast", cast), only("title", title or [""])),
            only("language_model", language_model),
            only("embedder", embedder),
            RefineSettings(**sockets.only_each(settings)),
            only("seed", seed),
            ComfyRuntime().progress,
        )
        cards = [card("Cast and style", refined.cast.text(), edit="cast")]
        cards += sockets.note_cards(refined.cast.notes)
        return sockets.result(
            [panel.prompt for panel in refined.panels],
            refined.cast.text(),
            refined.report(),
            ["\n".join(panel.characters) for panel in refined.panels],
            cards=cards + [_panel_card(*item) for item in enumerate(refined.panels, 1)],
        )


def _segment_card(number: int, segment: Segment) -> dict[str, Any]:
    first, last = segment.first_line, segment.last_line
    lines = f"line {first}" if first == last else f"lines {first}–{last}"
    return card(f"Panel {number} · {segment.emotion}", segment.text, lines)


def _panel_card(number: int, panel: Panel) -> dict[str, Any]:
    scores = [
        "copy"
        if r.rejected
        else f"{max(r.score, 0):.0%}" + (" ★" if place == panel.best_round else "")
        for place, r in enumerate(panel.rounds, 1)
    ]
    cut = " (scored on its start: too long for the embedder)"
    note = f"Fit to the verse, by round: {', '.join(scores)}" + (
        cut if any(r.truncated for r in panel.rounds) else ""
    )
    return card(f"Panel {number}", panel.prompt, note)
