"""The node that encodes one prompt for each image of a batch."""

from typing import Any

from comfy.conds import CONDConstant
from comfy_api.latest import io

from ..core import limits
from ..core.errors import InputError
from . import sockets
from .prompts import literal_tokens, stack_conditioning
from .runtime import ComfyRuntime

PANEL_COUNT = "atelier_panel_count"
_CLIP_ENCODERS = {"l", "g", "h"}


class PanelCount(CONDConstant):
    """Travels with the conditioning, and objects where the host would repeat or drop prompts."""

    def process_cond(self, batch_size: int, **others: Any) -> "PanelCount":
        if batch_size != self.cond:
            raise InputError(
                f"The number of prompts ({self.cond}) differs from the latent's batch size "
                f"({batch_size}). Connect the count output of Encode Panel Prompts to batch_size "
                "on the empty latent."
            )
        return self


class AtelierEncodePanels(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AtelierEncodePanels",
            display_name="Encode Panel Prompts",
            category=f"{sockets.CATEGORY}/PoemTale",
            description="Encodes a list of prompts so that one sampler run paints one image each.",
            is_input_list=True,
            inputs=[
                io.Clip.Input("clip", tooltip="The text encoder of an SD1.5 or SDXL checkpoint."),
                sockets.text_input(
                    "prompts",
                    "One for each panel. Brackets are text, not weights.",
                    force_input=True,
                ),
            ],
            outputs=[
                io.Conditioning.Output(tooltip="For the sampler's positive input."),
                io.Int.Output(display_name="count", tooltip="For the empty latent's batch_size."),
                sockets.report_output(),
            ],
        )

    @classmethod
    def execute(cls, clip: list[Any], prompts: list[str]) -> io.NodeOutput:
        conditioning, tokens = encode_panels(sockets.only("clip", clip), prompts)
        return sockets.result(
            conditioning,
            len(prompts),
            report={"prompts": len(prompts), "tokens": tokens},
            cards=[sockets.card(f"Prompts in the batch: {len(prompts)}")],
        )


def encode_panels(clip: Any, prompts: list[str]) -> tuple[list[Any], list[int]]:
    """ComfyUI conditioning with one row for each prompt, and each prompt's padded length."""
    limits.check_limit(len(prompts), limits.PANELS, "prompts", "Split the story.")
    runtime, encoded = ComfyRuntime(), []
    for number, prompt in enumerate(prompts, 1):
        tokens = literal_tokens(clip, prompt)
        if not tokens.keys() <= _CLIP_ENCODERS:
            raise InputError(
                f"This text encoder ({', '.join(tokens)}) cannot put several prompts in a batch. "
                "Connect the CLIP of an SD1.5 or SDXL checkpoint."
            )
        encoded.append(clip.encode_from_tokens_scheduled(tokens))
        runtime.progress("Encoding prompts", number, len(prompts))
    conditioning = stack_conditioning(encoded)
    for _, extras in conditioning:
        extras["model_conds"] = {PANEL_COUNT: PanelCount(len(prompts))}
    return conditioning, [entries[0][0].shape[1] for entries in encoded]
