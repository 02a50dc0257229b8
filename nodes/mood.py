"""The node that puts the look of an artist's pictures into one line."""

from dataclasses import asdict
from typing import Any

from comfy_api.latest import io

from ..host.images import to_pillow
from . import sockets
from .base import AtelierNode
from .preflight import Inputs, NotKnownYet
from .sockets import card

_FINDERS = ["images", "language_model", "embedder"]


class AtelierMoodBoard(AtelierNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="AtelierMoodBoard",
            result_height=200,
            display_name="Mood Board",
            category=sockets.CATEGORY,
            description="Says in one line what your pictures share, apart from their subjects.",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                sockets.pictures_input("images", "A few pictures of any shapes."),
                sockets.LanguageModelSocket.Input(
                    "language_model", lazy=True, tooltip="With vision. It proposes phrases."
                ),
                sockets.EmbedderSocket.Input(
                    "embedder", lazy=True, tooltip="A CLIP model. It confirms them."
                ),
                sockets.text_input(
                    "style",
                    "The line that was found, for you to edit. Empty it to have it found again.",
                    multiline=True,
                    default="",
                    placeholder="The style appears here. Empty it to look again.",
                ),
            ],
            outputs=[
                sockets.text_output("style_line", "For the style of Story Board or Ask Me."),
                sockets.report_output(),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        if not given["style"].strip():
            given["embedder"].check("texts", "images")
            given["language_model"].check(needs_vision=True)

    @classmethod
    def foresee(cls, given: Inputs, place: int) -> list[Any]:
        if place or not given["style"].strip():
            raise NotKnownYet
        return [given["style"].strip()]

    @classmethod
    def check_lazy_status(cls, style: list[str], **others: Any) -> list[str]:
        return [] if sockets.only("style", style).strip() else _FINDERS

    @classmethod
    def run(cls, images: list[Any], **lists: list[Any]) -> io.NodeOutput:
        from ..methods.mood.board import find_mood

        given = sockets.only_each(lists)
        if style := given["style"].strip():
            note = "After changing the pictures, empty the box to look again."
            report = {"style": style, "notes": [f"The pictures were not looked at. {note}"]}
            return sockets.result(style, report, cards=[card("Your style line", note=note)])
        pictures = to_pillow(images)
        mood = find_mood(pictures, given["language_model"], given["embedder"])
        kept, dropped = (
            "\n".join(f"{each.text}: in {each.pictures} of {len(pictures)}" for each in phrases)
            for phrases in (mood.kept, mood.dropped)
        )
        return sockets.result(
            mood.style,
            {"style": mood.style, **asdict(mood)},
            cards=[card("Shared", kept), *([card("Left out", note=dropped)] if dropped else [])],
            atelier_fill=[{"style": mood.style}],
        )
