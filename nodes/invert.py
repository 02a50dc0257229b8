"""The node that finds what pictures share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
from comfy_api.latest import io

from ..host.images import to_pillow
from ..host.runtime import ComfyRuntime
from ..methods.poet.settings import InversionSettings
from . import sockets
from .base import PictureNode
from .preflight import Inputs
from .sockets import card, text_input, text_output

if TYPE_CHECKING:
    from ..methods.poet.invert import Inversion

_CATEGORY = f"{sockets.CATEGORY}/POET"


class PromptInversion(PictureNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="PromptInversion",
            result_height=300,
            display_name="Find Shared Traits (Inversion)",
            category=_CATEGORY,
            description="Puts into words what a set of pictures keeps repeating.",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                sockets.EmbedderSocket.Input("embedder", tooltip="An open_clip model."),
                sockets.pictures_input("images", "The set: a batch, or a list of any sizes."),
                text_input(
                    "prompt",
                    "The prompt of the pictures, if any. The search starts there.",
                    default="",
                ),
                text_input("blocked", "Words that must not be named.", default=""),
                sockets.seed_input("Another seed searches along another path."),
                *sockets.widgets(InversionSettings),
            ],
            outputs=[
                text_output("traits", "The words that matter, strongest first."),
                text_output(
                    "inverted_prompt", "The prompt that fits the pictures best, filler and all."
                ),
                sockets.report_output(),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        given["embedder"].check("images", "tokens")

    @classmethod
    def run(cls, images: list[torch.Tensor], **lists: list[Any]) -> io.NodeOutput:
        from ..methods.poet.invert import invert_prompt

        given = sockets.only_each(lists)
        found = invert_prompt(
            to_pillow(images),
            given["prompt"],
            given["embedder"],
            InversionSettings.among(given),
            given["blocked"],
            given["seed"],
            ComfyRuntime().progress,
        )
        return sockets.result(
            ", ".join(found.traits), found.prompt, found.report(), cards=[_words_card(found)]
        )


def _words_card(found: Inversion) -> dict[str, Any]:
    note = "Each bar is a word's share in what they have in common."
    if found.truncated:
        note += " The prompt is longer than tokens, so the search began with a part of it."
    if found.cuda_graph not in (None, "replayed"):
        note += f" CUDA graph {found.cuda_graph}."
    if found.images == 1:
        note += " With one picture, these words describe that picture alone."
    helping = [word for word in found.words if word.contribution > 0]
    whole = sum(word.contribution for word in helping)
    bars = [(word.word, word.contribution / whole) for word in helping]
    return card("What the pictures share", ", ".join(found.traits), note, bars=bars)
