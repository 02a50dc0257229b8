"""The node that encodes one prompt for each image of a batch."""

from collections.abc import Sequence
from typing import Any

import torch
from comfy_api.latest import io

from ..core import limits
from ..core.errors import InputError
from ..host.runtime import ComfyRuntime
from . import sockets
from .base import AtelierNode

_CLIP_ENCODERS = {"l", "g", "h"}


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
            report={"prompts": len(prompts), "tokens": tokens},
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
    """ComfyUI conditioning with one row for each prompt, and each prompt's own length."""
    from ..core.conditioning import pad_prompts
    from ..host.panel_tokens import PanelTokens
    from ..host.panels import PANELS, Panels, PanelsCond
    from ..host.prompts import literal_tokens, stack_conditioning

    limits.check_limit(len(prompts), limits.PANELS, "prompts", "Split the story.")
    runtime, encoded = ComfyRuntime(), []
    for number, prompt in enumerate(prompts, 1):
        tokens = literal_tokens(clip, prompt)
        encoded.append(clip.encode_from_tokens_scheduled(tokens))
        runtime.progress("Encoding prompts", number, len(prompts))
    lengths = [entries[0][0].shape[1] for entries in encoded]
    is_padded = len(set(lengths)) > 1 and not tokens.keys() <= _CLIP_ENCODERS
    if is_padded:
        for _, extras in (entry for entries in encoded for entry in entries):
            if not all(extras.pop("attention_mask", torch.ones(1)).flatten()):
                raise InputError(
                    f"This text encoder ({', '.join(tokens)}) cannot put prompts of unequal length "
                    "in a batch. Use SD1.5, SDXL, SD3, Flux, Qwen-Image or Z-Image."
                )

    def join(rows: Sequence[torch.Tensor]) -> torch.Tensor:
        # Padding stays where `Panels` says it is, so later tokens go after it.
        return PanelTokens.of(pad_prompts(rows).split(1) if is_padded else rows)

    conditioning = stack_conditioning(encoded, join)
    panels = Panels(casts, tuple(lengths) if is_padded else (), max(lengths))
    for _, extras in conditioning:
        extras["model_conds"] = {PANELS: PanelsCond(panels)}
    return conditioning, lengths
