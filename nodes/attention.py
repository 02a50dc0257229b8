"""The node that patches a model with consistent self-attention."""

from collections.abc import Iterator
from typing import Any

from comfy_api.latest import io

from ..attention.settings import AttentionSettings
from ..host.runtime import running_node
from . import sockets
from .base import AtelierNode
from .preflight import Inputs


class ConsistentSelfAttentionPatch(AtelierNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="ConsistentSelfAttentionPatch",
            display_name="Consistent Self-Attention",
            category=f"{sockets.CATEGORY}/PoemTale",
            description="Lets the images of one batch look at each other, so that they share "
            "faces, clothes and style.",
            inputs=[
                io.Model.Input(
                    "model", tooltip="SD1.5, SDXL, SD3, Flux, Flux.2, Qwen-Image or Z-Image."
                ),
                *sockets.widgets(AttentionSettings, "rate", "references", "start"),
                sockets.seed_input("Chooses which parts of the reference panels are shared."),
                *sockets.widgets(AttentionSettings, "batch", optional_from="batch"),
                sockets.text_input(
                    "reroll",
                    "Panels to paint anew, each with a seed of its own, as in 3: 17, 5: 2. The "
                    "others stay as they are.",
                    default="",
                    optional=True,
                ),
            ],
            outputs=[io.Model.Output(tooltip="For the sampler."), sockets.report_output()],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        from ..attention.rerolls import check_rerolls, read_rerolls

        if rerolls := read_rerolls(given.get("reroll", "")):
            for panels in _panel_counts(given):
                check_rerolls(rerolls, panels)

    @classmethod
    def run(cls, model: Any, seed: int, reroll: str = "", **values: Any) -> io.NodeOutput:
        from ..attention.rerolls import read_rerolls
        from ..host.shared_sampling import SharedSampling, family_of
        from ..host.story_sampling import StorySampling

        settings, family, rerolls = (
            AttentionSettings(**values),
            family_of(model),
            read_rerolls(reroll),
        )
        sharing = SharedSampling(settings, seed, family)
        patched = sharing.patched(model, StorySampling(sharing, rerolls, running_node()))
        report = {"model": family, "seed": seed, **settings.model_dump()}
        return sockets.result(
            patched,
            report | {"reroll": {panel + 1: own for panel, own in rerolls.items()}},
            cards=[sockets.card(f"{family}: {_summary(settings)}")],
        )


def _panel_counts(patch: Inputs) -> Iterator[int]:
    """For each sampler that uses this patch, how many prompts Encode Panel Prompts gives it."""
    run = patch.preflight.run

    def upstream(node_id: str, names: tuple[str, ...]) -> Iterator[str]:
        for name, (source, _) in run.links(node_id).items():
            if name in names:
                yield source
                yield from upstream(source, names)

    for sampler in (n for n in run.nodes if patch.node_id in upstream(n, ("model",))):
        for source in upstream(sampler, ("positive", "conditioning", "conditioning_to")):
            if run.nodes[source]["class_type"] == "AtelierEncodePanels":
                encoder = Inputs(patch.preflight, source)
                writer, _ = run.links(source)["prompts"]
                if run.nodes[writer]["class_type"] == "MSPRRefine":  # One prompt for each segment.
                    yield len(Inputs(patch.preflight, writer).all("segments"))
                else:
                    yield len(encoder.all("prompts"))


def _summary(settings: AttentionSettings) -> str:
    if settings.rate == 0 or settings.start == 1:
        return "off"
    sources = {0: "every other panel", 1: "one reference"}
    source = sources.get(settings.references, f"{settings.references} references")
    return f"shares {settings.rate:.0%} of {source}"
