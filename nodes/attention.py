"""The node that patches a model with consistent self-attention."""

from functools import partial
from typing import Any

from comfy.ldm.modules.attention import optimized_attention
from comfy.ldm.modules.diffusionmodules.openaimodel import UNetModel
from comfy.patcher_extension import WrappersMP
from comfy_api.latest import io

from ..attention.comfy_adapter import ComfyAttention
from ..attention.settings import AttentionSettings
from ..core.errors import InputError
from . import sockets
from .encode import PANEL_COUNT
from .runtime import running_node, tell

_KEY = "atelier_consistent_attention"


class ConsistentSelfAttentionPatch(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ConsistentSelfAttentionPatch",
            display_name="Consistent Self-Attention",
            category=f"{sockets.CATEGORY}/PoemTale",
            description="Lets the images of one batch look at each other, so that they share "
            "faces, clothes and style. For SD1.5 and SDXL.",
            inputs=[
                io.Model.Input("model", tooltip="An SD1.5 or SDXL model, with any LoRAs."),
                *sockets.widgets(AttentionSettings),
                sockets.seed_input("Chooses which parts of the reference panels are shared."),
            ],
            outputs=[io.Model.Output(tooltip="For the sampler."), sockets.report_output()],
        )

    @classmethod
    def execute(cls, model: Any, seed: int, **values: Any) -> io.NodeOutput:
        settings = AttentionSettings(**values)
        family = type(model.model.model_config).__name__
        return sockets.result(
            _patched(model, family, settings, seed),
            report={"model": family, "seed": seed, **settings.model_dump()},
            cards=[sockets.card(f"{family}: {_summary(settings)}")],
        )


def _patched(model: Any, family: str, settings: AttentionSettings, seed: int) -> Any:
    unet = model.model.diffusion_model
    is_video = model.model.model_config.unet_config.get("use_temporal_attention")
    if not isinstance(unet, UNetModel) or is_video:
        raise InputError(
            f"Consistent Self-Attention does not support {family} models. "
            "Connect an SD1.5 or SDXL checkpoint."
        )
    patched = model.clone()
    for kind in (WrappersMP.APPLY_MODEL, WrappersMP.OUTER_SAMPLE):
        patched.remove_wrappers_with_key(kind, _KEY)  # A second patch replaces the first.
    if settings.rate > 0:
        attention = ComfyAttention(settings, seed, len(unet.output_blocks), optimized_attention)
        patched.add_wrapper_with_key(WrappersMP.APPLY_MODEL, _KEY, attention)
        patched.add_wrapper_with_key(
            WrappersMP.OUTER_SAMPLE, _KEY, partial(_check_batch, running_node())
        )
    return patched


def _check_batch(node_id: str, sample: Any, noise: Any, *others: Any, **options: Any) -> Any:
    """One image is right for a story of one panel, and otherwise a wiring mistake."""
    if len(noise) == 1:
        positive = sample.class_obj.conds.get("positive", [])
        if not any(PANEL_COUNT in entry.get("model_conds", {}) for entry in positive):
            raise InputError(
                "Consistent Self-Attention got one image, so there is no other to share with. "
                "Pass the prompts through Encode Panel Prompts, and its count to batch_size."
            )
        tell(node_id, "The story has one panel, so there is nothing to share.")
    return sample(noise, *others, **options)


def _summary(settings: AttentionSettings) -> str:
    if settings.rate == 0 or settings.start == 1:
        return "off"
    sources = {0: "every other panel", 1: "panel 1"}
    source = sources.get(settings.references, f"panels 1–{settings.references}")
    return f"shares {settings.rate:.0%} of {source}"
