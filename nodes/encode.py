"""The node that encodes one prompt for each image of a batch."""

from typing import Any

from comfy_api.latest import io

from ..core import limits
from ..core.errors import InputError
from ..host.runtime import ComfyRuntime
from . import sockets
from .base import AtelierNode


class AtelierEncodePanels(AtelierNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="AtelierEncodePanels",
            display_name="Encode Panel Prompts",
            category=f"{sockets.CATEGORY}/PoemTale",
            description="Encodes a list of prompts so that one sampler run paints one image each.",
            is_input_list=True,
            inputs=[
                io.Clip.Input("clip", tooltip="Your image model's text encoder."),
                sockets.text_input(
                    "prompts",
                    "One for each panel. Brackets are text, not weights.",
                    force_input=True,
                ),
                sockets.text_input(
                    "characters",
                    "For each panel, who is in it. A panel then borrows from its own cast alone.",
                    force_input=True,
                    optional=True,
                ),
            ],
            outputs=[
                io.Conditioning.Output(tooltip="For the sampler's positive input."),
                io.Int.Output(display_name="count", tooltip="For the empty latent's batch_size."),
                sockets.report_output(),
            ],
        )

    @classmethod
    def run(
        cls, clip: list[Any], prompts: list[str], characters: list[str] | None = None
    ) -> io.NodeOutput:
        casts = _casts(characters or [""] * len(prompts), len(prompts))
        conditioning, tokens = _encode(sockets.only("clip", clip), prompts, casts)
        return sockets.result(
            conditioning,
            len(prompts),
            {"prompts": len(prompts), "tokens": tokens},
            cards=[sockets.card(f"Prompts in the batch: {len(prompts)}")],
        )


def _casts(characters: list[str], count: int) -> tuple[frozenset[str], ...]:
    if len(characters) != count:
        raise InputError(
            f"There are {count} prompts, but characters for {len(characters)} panels. "
            "Connect both from the same node."
        )
    names = ({line.strip().casefold() for line in text.splitlines()} for text in characters)
    return tuple(frozenset(own - {""}) for own in names)


def _encode(
    clip: Any, prompts: list[str], casts: tuple[frozenset[str], ...]
) -> tuple[list[Any], list[int]]:
    from ..host.prompts import literal_tokens, panel_conditioning

    limits.check_limit(len(prompts), limits.PANELS, "prompts", "Split the story.")
    runtime, encoded = ComfyRuntime(), []
    for number, prompt in enumerate(prompts, 1):
        tokens = literal_tokens(clip, prompt)
        encoded.append(clip.encode_from_tokens_scheduled(tokens))
        runtime.progress("Encoding prompts", number, len(prompts))
    lengths = [entries[0][0].shape[1] for entries in encoded]
    return panel_conditioning(encoded, list(tokens), casts), lengths
