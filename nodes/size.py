"""The nodes that measure two objects in a picture, and that render until their sizes are right."""

from __future__ import annotations

import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Any

import folder_paths
import torch
from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker
from PIL.Image import Image

from ..evaluators.size.settings import SizeSettings
from ..host.images import to_batch, to_pillow
from ..host.runtime import ComfyRuntime, running_node, send
from ..methods.autocontra.settings import BudgetSettings
from . import sockets
from .base import AtelierNode, PictureNode
from .preflight import Inputs
from .retry import outcome_card
from .rewrite import CATEGORY, pair_inputs
from .sockets import card, text_input, text_output

if TYPE_CHECKING:
    from ..core.judging import Verdict
    from ..evaluators.retry import Judged
    from ..evaluators.size.scorer import SizeScorer

_REFINEMENTS = {
    "tiny_filter": "ignored specks",
    "exclusive_masks": "parted overlapping objects",
    "verify_labels": "checked which object is which",
    "adaptive_thresholds": "searched harder where both seemed present",
    "second_look": "looked twice where unsure",
}


def _detector_input() -> Any:
    return sockets.DetectorSocket.Input("detector", tooltip="From Load Detector.")


def _size_widgets() -> list[Any]:
    return sockets.widgets(SizeSettings, optional_from="second_look")


def _verification_inputs() -> list[Any]:
    return [
        sockets.EmbedderSocket.Input(
            "embedder",
            optional=True,
            tooltip="A CLIP model, for verify_labels and adaptive_thresholds.",
        ),
        *(
            io.Image.Input(
                f"{which}_references",
                optional=True,
                tooltip=f"Your pictures of the {which} object, to check masks against.",
            )
            for which in ("small", "big")
        ),
        sockets.RendererSocket.Input(
            "reference_renderer",
            optional=True,
            tooltip="Paints each object alone, where you give no references. With neither, masks "
            "are checked against the names.",
        ),
    ]


class CounterfactualSizeScore(PictureNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="CounterfactualSizeScore",
            result_height=160,
            display_name="Measure Sizes",
            category=CATEGORY,
            description="Measures whether the small object is the larger one in each picture.",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                _detector_input(),
                sockets.pictures_input("images", "A batch, or a list of any sizes."),
                *pair_inputs(),
                *_size_widgets(),
                *_verification_inputs(),
            ],
            outputs=[
                io.Float.Output(
                    display_name="scores",
                    is_output_list=True,
                    tooltip="For each picture: the area ratio, negative if it is the wrong way.",
                ),
                *(
                    io.Mask.Output(
                        display_name=f"{which}_masks",
                        is_output_list=True,
                        tooltip=f"For each picture, the {which} object. Empty if none was found.",
                    )
                    for which in ("small", "big")
                ),
                io.Image.Output(
                    display_name="overlays",
                    is_output_list=True,
                    tooltip="Each picture with its masks, areas and verdict.",
                ),
                sockets.report_output(),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        _check_names(given)

    @classmethod
    def run(cls, images: list[torch.Tensor], **lists: list[Any]) -> io.NodeOutput:
        scorer, pictures, runtime = _scorer(lists)[0], to_pillow(images), ComfyRuntime()
        measured = []
        for done, picture in enumerate(pictures):
            runtime.progress("Measuring", done, len(pictures))
            measured.append(scorer.measure(picture))
        verdicts = [each.verdict for each in measured]
        cards = [card(f"Picture {number}", each.text) for number, each in enumerate(verdicts, 1)]
        return sockets.result(
            [each.score for each in measured],
            *([each.masks[label][None].float() for each in measured] for label in (0, 1)),
            list(map(_overlay, pictures, verdicts)),
            scorer.report() | {"images": [each.report() for each in verdicts]},
            cards=[*cards, _refinements_card(scorer)],
        )


class AtelierVerifiedRender(AtelierNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="AtelierVerifiedRender",
            result_height=240,
            display_name="Render Until It Passes",
            category=CATEGORY,
            description="Renders the prompts in order and measures each picture, until the small "
            "object is the larger one or the budget is spent.",
            is_input_list=True,
            inputs=[
                sockets.RendererSocket.Input("renderer", tooltip="From Renderer."),
                _detector_input(),
                text_input("prompts", "The best first, from Rewrite and Rank.", force_input=True),
                *pair_inputs(),
                *sockets.widgets(BudgetSettings),
                sockets.seed_input("The first attempt's seed. Each next attempt adds one."),
                io.Boolean.Input(
                    "log_attempts",
                    default=False,
                    tooltip="Keep each prompt and score in output/atelier/attempts, to train on.",
                ),
                *_size_widgets(),
                *_verification_inputs(),
            ],
            outputs=[
                io.Image.Output(
                    display_name="image", tooltip="The best picture, even if it fails."
                ),
                io.Image.Output(display_name="overlay", tooltip="With masks, areas and verdict."),
                text_output("best_prompt", "The prompt of that picture."),
                io.Float.Output(display_name="score", tooltip="Its score."),
                io.Boolean.Output(display_name="passed", tooltip="Whether it passed."),
                sockets.report_output(),
                io.Int.Output(display_name="best_seed", tooltip="The seed of that picture."),
                io.Image.Output(
                    display_name="passed_image",
                    tooltip="The same picture if it passed. If not, later nodes are skipped.",
                ),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        _check_names(given)

    @classmethod
    def run(cls, prompts: list[str], **lists: list[Any]) -> io.NodeOutput:
        from ..evaluators.retry import best_place, render_until_passed
        from ..methods.autocontra.dataset import file_name
        from ..methods.autocontra.records import FOLDER, Attempt, PairRecord

        scorer, given = _scorer(lists)
        name = f"{file_name(scorer.pair)}-{uuid.uuid4().hex[:8]}.json"
        log = Path(folder_paths.get_output_directory(), "atelier", FOLDER, name)
        tried: list[Judged] = []
        attempts, cards = [], []
        for new in render_until_passed(
            prompts, given["renderer"], scorer, given["budget"], given["seed"]
        ):
            tried.append(new)
            attempts.append(Attempt.of(new.picture.job, new.verdict))
            note = f"· {new.verdict.findings[0].sentence}"
            cards += sockets.picture_cards([new.picture], [f"Attempt {len(tried)}"], [note])
            send("cards", running_node(), atelier_cards=cards)  # They stay if the run is cancelled.
            if given["log_attempts"]:
                PairRecord(**vars(scorer.pair), attempts=attempts).save(log)
        place = best_place(tried)
        picture, verdict = tried[place].picture, tried[place].verdict
        report = scorer.report() | verdict.report() | attempts[place].model_dump()
        return sockets.result(
            to_batch(picture.image),
            _overlay(picture.image, verdict),
            picture.job.prompt,
            attempts[place].score,
            verdict.passed,
            report | {"attempts": [each.model_dump() for each in attempts]},
            picture.job.seed,
            to_batch(picture.image) if verdict.passed else ExecutionBlocker(None),
            cards=[
                outcome_card(verdict, place + 1, len(tried)),
                *cards,
                _refinements_card(scorer),
            ],
        )


def _check_names(given: Inputs) -> None:
    from ..core.names import read_pair

    pair = read_pair(given["small"], given["big"])
    given["detector"].detector.check(pair.names)


def _scorer(lists: dict[str, list[Any]]) -> tuple[SizeScorer, dict[str, Any]]:
    """The scorer that a node's inputs describe, and the inputs that take one value."""
    from ..core.names import read_pair
    from ..evaluators.size.scorer import References, SizeScorer

    small, big = (to_pillow(lists.pop(f"{which}_references", [])) for which in ("small", "big"))
    given = sockets.only_each(lists)
    scorer = SizeScorer(
        read_pair(given["small"], given["big"]),
        given["detector"],
        SizeSettings.among(given),
        given.get("embedder"),
        References(small, big, given.get("reference_renderer")),
    )
    return scorer, given


def _overlay(picture: Image, verdict: Verdict) -> torch.Tensor:
    from ..figures.overlay import draw_overlays

    return to_batch(*draw_overlays(picture, verdict.findings[:1]))


def _refinements_card(scorer: SizeScorer) -> dict[str, Any]:
    used = [_REFINEMENTS[name] for name in scorer.report()["refinements"]]
    lacking = [
        f"It could not have {_REFINEMENTS[name]}: {why}."
        for name, why in scorer.skipped.items()
        if getattr(scorer.settings, name)
    ]
    how = f"It has {', '.join(used)}." if used else "With the detector's own outlines."
    return card("How it measured", how, " ".join(lacking))
