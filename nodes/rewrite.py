"""The node that writes and ranks prompts for a giant small object beside a tiny big one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from comfy_api.latest import io

from ..methods.autocontra.settings import RewriteSettings
from . import sockets
from .base import AtelierNode
from .preflight import Inputs, if_known
from .sockets import card, text_input, text_output

if TYPE_CHECKING:
    from ..methods.autocontra.rewrite import Rewrites

CATEGORY = f"{sockets.CATEGORY}/AutoContra"


def pair_inputs() -> list[Any]:
    return [
        text_input("small", "Small in real life, and to be giant here.", default="button"),
        text_input("big", "Big in real life, and to be tiny here.", default="walrus"),
    ]


class RewriteAndRank(AtelierNode):
    passed_on: ClassVar[dict[int, str]] = {2: "small", 3: "big"}

    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="RewriteAndRank",
            result_height=300,
            display_name="Rewrite and Rank",
            category=CATEGORY,
            description="Writes prompts that reverse two objects' sizes, the most promising first.",
            is_output_node=True,
            inputs=[
                *pair_inputs(),
                sockets.seed_input("Another seed gives other prompts."),
                *sockets.widgets(RewriteSettings),
                sockets.LanguageModelSocket.Input(
                    "language_model",
                    optional=True,
                    tooltip="Writes and rates the prompts, where no trained model is connected.",
                ),
                *(
                    sockets.PromptModelSocket.Input(
                        role, optional=True, tooltip=f"Your trained {role}, if you have one."
                    )
                    for role in ("rewriter", "ranker")
                ),
            ],
            outputs=[
                text_output("best_prompt", "The highest-ranked prompt."),
                text_output("prompts", "All that name both objects, the best first.", is_list=True),
                text_output("same_small", "The small object, so that you type it once."),
                text_output("same_big", "The big object, so that you type it once."),
                sockets.report_output(),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        from ..core.names import read_pair

        with if_known():
            read_pair(given["small"], given["big"])
        if writer := given.get("language_model"):
            writer.check()

    @classmethod
    def run(cls, small: str, big: str, seed: int, **given: Any) -> io.NodeOutput:
        from ..core.names import read_pair
        from ..methods.autocontra.rewrite import Writers, rewrite_and_rank

        writers = Writers(*map(given.get, ("language_model", "rewriter", "ranker")))
        result = rewrite_and_rank(
            read_pair(small, big), writers, RewriteSettings.among(given), seed
        )
        prompts = [each.prompt for each in result.ranked]
        return sockets.result(
            prompts[0], prompts, *result.pair.names, result.report(), cards=_cards(result)
        )


def _cards(result: Rewrites) -> list[dict[str, Any]]:
    how = "Rewriting: {rewriting}. Ranking: {ranking}.".format(**result.writers.report())
    kept = f"Kept {len(result.ranked)} of {len(result.ranked) + len(result.dropped)}"
    return [
        card(kept, note=how),
        *(
            card("First choice" if n == 1 else f"Choice {n}", each.prompt)
            for n, each in enumerate(result.ranked, 1)
        ),
        *(card(f"Dropped: {each['reason']}", note=each["prompt"]) for each in result.dropped),
    ]
