"""The node that learns the artist's taste from the pictures that they pick."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from comfy_api.latest import io
from pydantic import BaseModel, TypeAdapter, ValidationError

from ..core.errors import InputError
from ..core.pictures import Picture, RenderJob
from ..host.images import to_pillow
from ..host.shown import show, shown_image
from ..methods.poet.settings import Feedback
from . import sockets
from .base import PictureNode
from .preflight import Inputs
from .sockets import card, text_input, text_output

if TYPE_CHECKING:
    from ..methods.poet.feedback import Pick


class _StoredPick(BaseModel):
    """One of a card's pictures, as the picks input holds it."""

    file: str
    prompt: str = ""
    liked: bool


class AtelierFeedback(PictureNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="AtelierFeedback",
            result_height=320,
            display_name="Learn Preferences",
            category=f"{sockets.CATEGORY}/POET",
            description="Turns your rating and the pictures that you like and dislike into a "
            "profile for the next round.",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                sockets.LanguageModelSocket.Input("language_model", tooltip="One that can see."),
                sockets.pictures_input("images", "The images output of Expand Prompt."),
                text_input("expansion", "The report output of Expand Prompt.", force_input=True),
                *sockets.widgets(Feedback),
                sockets.seed_input("Another seed words the analysis differently."),
                text_input("picks", "Click the pictures to fill it.", default="", optional=True),
                *(
                    io.Image.Input(
                        f"{kind}_images", optional=True, tooltip=f"Your own {kind} ones."
                    )
                    for kind in ("liked", "disliked")
                ),
            ],
            outputs=[
                text_output("profile", "The profile with this round added."),
                sockets.report_output(),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        has_own = bool({"liked_images", "disliked_images"} & set(given))
        if (
            has_own
            or _stored_picks(given.get("picks", ""))
            or given["most_liked"]
            or given["least_liked"]
        ):
            given["language_model"].check(needs_vision=True)

    @classmethod
    def run(cls, images: list[Any], **lists: list[Any]) -> io.NodeOutput:
        from ..methods.poet.feedback import Pick, learn_preferences, numbered_picks
        from ..methods.poet.profile import read_profile

        liked, disliked = (to_pillow(lists.pop(f"{k}_images", [])) for k in ("liked", "disliked"))
        given = sockets.only_each(lists)
        prompt, pictures, earlier = _read_expansion(given["expansion"], images)
        feedback = Feedback.among(given)
        picks = numbered_picks(feedback, pictures) + _stored_picks(given.get("picks", ""))
        picks += [Pick(each, True) for each in liked] + [Pick(each, False) for each in disliked]
        result = learn_preferences(
            read_profile(earlier),
            prompt,
            feedback.rating,
            picks,
            given["language_model"],
            given["seed"],
        )

        text, choices = result.profile.text(), show(pictures)
        cards = [card("Click once to like, twice to dislike. Then run again.", choices=choices)]
        if picks or feedback.rating:
            cards.insert(
                0, card("New profile", text, hand_back={"input": "expansion", "expected": earlier})
            )
        return sockets.result(text, result.report() | {"pictures": choices}, cards=cards)


def _stored_picks(text: str) -> list[Pick]:
    from ..methods.poet.feedback import Pick

    try:
        stored = TypeAdapter(list[_StoredPick]).validate_json(text.strip() or "[]")
    except ValidationError:
        raise InputError("The picks cannot be read. Empty them, and click the pictures.") from None
    return [Pick(shown_image(each.file), each.liked, each.prompt) for each in stored]


def _read_expansion(report: str, images: list[Any]) -> tuple[str, list[Picture], str]:
    try:
        fields = json.loads(report)
        jobs = [RenderJob(kept["prompt"], kept["seed"]) for kept in fields["kept"]]
        prompt, profile = fields["prompt"], fields["profile"]
    except (ValueError, LookupError, TypeError):
        raise InputError("Connect the report output of Expand Prompt to expansion.") from None
    if len(painted := to_pillow(images)) != len(jobs):
        raise InputError(
            f"There are {len(painted)} pictures but {len(jobs)} prompts. "
            "Take the pictures and the report from the same expansion."
        )
    return prompt, list(map(Picture, painted, jobs)), profile
