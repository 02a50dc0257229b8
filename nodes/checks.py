"""The nodes that draft checks from a prompt, and that check any pictures."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker
from PIL.Image import Image

from ..core import limits
from ..core.errors import InputError
from ..evaluators.checks.settings import CheckSettings
from ..host.images import to_batch, to_pillow
from ..host.runtime import ComfyRuntime
from . import sockets
from .base import AtelierNode, PictureNode
from .preflight import Inputs, NotKnownYet, Preflight, if_known
from .sockets import card, text_input, text_output

if TYPE_CHECKING:
    from ..core.judging import Region, Verdict
    from ..evaluators.checks.judge import CheckJudge

CATEGORY = f"{sockets.CATEGORY}/Check"
EXAMPLE_PROMPT = "three apples on a table, and a cup left of a laptop"


def checks_input() -> Any:
    return text_input(
        "checks",
        'One to a line: 3 apples, no people, cup left of laptop, red umbrella, text "OPEN", or any '
        "yes-or-no question.",
        multiline=True,
        default="3 apples\ncup left of laptop",
        placeholder="Checks, one to a line",
    )


def judge_inputs(language_model_does: str) -> list[Any]:
    return [
        sockets.DetectorSocket.Input(
            "detector", optional=True, tooltip="Judges counts, positions, sizes and colours."
        ),
        sockets.LanguageModelSocket.Input(
            "language_model", optional=True, tooltip=language_model_does
        ),
        text_input(
            "requirements", "More checks, such as Ask Me's.", force_input=True, optional=True
        ),
    ]


def judge_of(given: Mapping[str, Any], *texts: str) -> CheckJudge:
    """`texts` stand in for the node's own checks."""
    from ..evaluators.checks.judge import CheckJudge
    from ..evaluators.checks.lines import read_checks

    checks = read_checks("\n".join(texts or [given["checks"], given.get("requirements", "")]))
    models = given.get("detector"), given.get("language_model")
    outline_all = CheckSettings.among(given).outline_all
    return CheckJudge(checks, *models, outline_all, ComfyRuntime().progress)


def check_judge(given: Inputs) -> None:
    """The typed checks first, since requirements are often known only later."""
    with if_known():
        if given["checks"].strip():
            judge_of(given, given["checks"])
    judge_of(given)


def overlays_of(image: Image, verdict: Verdict) -> list[torch.Tensor]:
    from ..figures.overlay import draw_overlays

    return [to_batch(overlay) for overlay in draw_overlays(image, verdict.findings)]


def findings_text(verdict: Verdict) -> str:
    return "\n".join(finding.sentence for finding in verdict.findings)


class AtelierDraftChecks(AtelierNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="AtelierDraftChecks",
            result_height=140,
            display_name="Draft Checks",
            category=CATEGORY,
            description="Lists what a picture of your prompt must show, for you to edit.",
            is_output_node=True,
            inputs=[
                sockets.LanguageModelSocket.Input(
                    "language_model", lazy=True, tooltip="Drafts the checks."
                ),
                text_input("prompt", "What you asked for.", multiline=True, default=EXAMPLE_PROMPT),
                text_input(
                    "checks",
                    "Once this holds checks, they are used and nothing is drafted.",
                    multiline=True,
                    default="",
                    placeholder="Your own checks. Empty has them drafted.",
                ),
            ],
            outputs=[
                text_output("same_prompt", "The prompt, so that you type it once."),
                text_output("all_checks", "One to a line."),
                sockets.report_output(),
            ],
        )

    @classmethod
    def foresee(cls, given: Inputs, place: int) -> list[Any]:
        if place > 1 or (place == 1 and not given["checks"].strip()):
            raise NotKnownYet
        return given.all(("prompt", "checks")[place])

    @classmethod
    def check(cls, given: Inputs) -> None:
        if not given["checks"].strip():
            given["language_model"].check()

    @classmethod
    def check_lazy_status(cls, checks: str, **others: Any) -> list[str]:
        """With typed checks, the language model is not even loaded."""
        Preflight.once(AtelierNode)
        return [] if checks.strip() else ["language_model"]

    @classmethod
    def run(cls, language_model: Any, prompt: str, checks: str) -> io.NodeOutput:
        from ..core.ask import asking
        from ..methods.checking.drafting import draft_checks

        if checks.strip():
            shown = card("Your own checks", note="Empty the box to have them drafted again.")
            return sockets.result(prompt, checks, {"checks": checks.splitlines()}, cards=[shown])
        with asking(language_model) as asker:
            [drafted] = draft_checks([prompt], asker)
        if not drafted.lines:
            raise InputError("The language model drafted no check that the prompt says. Type some.")
        checks = "\n".join(drafted.lines)
        note = f"Left out, as not in the prompt: {'; '.join(drafted.left_out)}"
        return sockets.result(
            prompt,
            checks,
            {"checks": drafted.lines, "left_out": drafted.left_out},
            cards=[card("Drafted", checks, note if drafted.left_out else "", edit="checks")],
        )


class AtelierCheck(PictureNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        def images(name: str, tooltip: str) -> Any:
            return io.Image.Output(name, display_name=name, is_output_list=True, tooltip=tooltip)

        return sockets.schema(
            node_id="AtelierCheck",
            result_height=220,
            display_name="Check Pictures",
            category=CATEGORY,
            description="Checks pictures against your brief, and sorts out those that fail.",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                sockets.pictures_input("images", "A batch, or a list of any sizes."),
                checks_input(),
                *sockets.widgets(CheckSettings),
                *judge_inputs("With vision, it judges lettering and questions."),
            ],
            outputs=[
                images("passed", "The pictures that pass every check."),
                images("failed", "The others."),
                images("overlays", "For each picture, one for each check."),
                io.Mask.Output(
                    display_name="masks", is_output_list=True, tooltip="One for each object found."
                ),
                images("mask_images", "The picture that each mask belongs to, for inpainting."),
                text_output("mask_names", "The name of each mask's object.", is_list=True),
                sockets.report_output(),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        check_judge(given)

    @classmethod
    def run(cls, images: list[torch.Tensor], **lists: list[Any]) -> io.NodeOutput:
        judge, pictures = judge_of(sockets.only_each(lists)), to_pillow(images)
        limits.check_limit(
            len(pictures) * len(judge.checks),
            limits.OVERLAYS,
            "findings to draw",
            "Check fewer pictures at once, or use prompt-atelier check.",
        )
        verdicts = judge.judge(pictures)
        originals = [image[None] for batch in images for image in batch]
        outputs: list[list[Any]] = [[] for _ in range(6)]
        passed, failed, overlays, masks, mask_images, names = outputs
        for original, picture, verdict in zip(originals, pictures, verdicts, strict=True):
            (passed if verdict.passed else failed).append(original)
            overlays += overlays_of(picture, verdict)
            for region in _objects(verdict):
                masks.append(torch.from_numpy(np.array(region.stencil(picture.size)))[None] / 255)
                mask_images.append(original)
                names.append(region.label)
        cards = [
            card(f"Picture {number} {'passes' if each.passed else 'fails'}", findings_text(each))
            for number, each in enumerate(verdicts, 1)
        ]
        return sockets.result(
            *(each or ExecutionBlocker(None) for each in outputs),  # The host cannot run on none.
            {"images": [each.report() for each in verdicts]},
            cards=cards,
        )


def _objects(verdict: Verdict) -> list[Region]:
    """Each once, and with its outline if any check needed that."""
    regions = [region for finding in verdict.findings for region in finding.regions]
    outlined_last = sorted(regions, key=lambda region: region.mask is not None)
    return list({(each.label, each.box): each for each in [*regions, *outlined_last]}.values())
