"""The node that renders until a picture passes its checks."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker

from ..evaluators.checks.settings import RetrySettings
from ..host.images import to_batch
from ..host.runtime import running_node, send
from . import checks, sockets
from .base import AtelierNode
from .preflight import Inputs
from .sockets import card, text_input, text_output

if TYPE_CHECKING:
    from ..core.judging import Verdict
    from ..evaluators.retry import Judged


class AtelierRetry(AtelierNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="AtelierRetry",
            result_height=300,
            display_name="Render and Check",
            category=checks.CATEGORY,
            description="Renders until a picture passes all your checks or the budget is spent.",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                sockets.RendererSocket.Input("renderer", tooltip="From Renderer."),
                text_input(
                    "prompt",
                    "A list of prompts is tried in its order.",
                    multiline=True,
                    default=checks.EXAMPLE_PROMPT,
                ),
                checks.checks_input(),
                *sockets.widgets(RetrySettings),
                sockets.seed_input("The first attempt's seed. Each next attempt adds one."),
                *checks.judge_inputs(
                    "Rewrites a prompt that failed. With vision, it also judges lettering and "
                    "questions. Without it, only the seed changes."
                ),
            ],
            outputs=[
                io.Image.Output(
                    "image",
                    display_name="image",
                    tooltip="The picture that passed. If none did, later nodes are skipped.",
                ),
                text_output("best_prompt", "The prompt of the best picture."),
                io.Int.Output(display_name="best_seed", tooltip="Its seed."),
                io.Image.Output(
                    "overlays",
                    display_name="overlays",
                    is_output_list=True,
                    tooltip="The best picture with what was found, once for each check.",
                ),
                io.Image.Output(
                    "nearest_failed",
                    display_name="nearest_failed",
                    tooltip="Only if none passed: the picture that came nearest.",
                ),
                io.Boolean.Output(display_name="passed", tooltip="Whether one passed."),
                sockets.report_output(),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        checks.check_judge(given)

    @classmethod
    def run(cls, prompt: list[str], **lists: list[Any]) -> io.NodeOutput:
        from ..core.ask import asking
        from ..evaluators.retry import best_place, render_until_passed
        from ..methods.checking.revising import PromptReviser

        given = sockets.only_each(lists)
        judge, model = checks.judge_of(given), given.get("language_model")
        tried: list[Judged] = []
        cards: list[dict[str, Any]] = []
        with ExitStack() as session:
            revise = model and PromptReviser(judge.checks, session.enter_context(asking(model)))
            for new in render_until_passed(
                prompt,
                given["renderer"],
                judge,
                given["budget"],
                given["seed"],
                revise,
                given["prune"],
            ):
                tried.append(new)
                heading = _heading(tried)
                note = f"\n{checks.findings_text(new.verdict)}"
                cards = sockets.picture_cards([new.picture], [heading], [note]) + cards
                send("cards", running_node(), atelier_cards=cards)  # They outlast a Cancel.
        place = best_place(tried)
        picture, verdict = tried[place].picture, tried[place].verdict
        seeds_tried = len({each.picture.job for each in tried})
        image, skipped = to_batch(picture.image), ExecutionBlocker(None)
        return sockets.result(
            image if verdict.passed else skipped,
            picture.job.prompt,
            picture.job.seed,
            checks.overlays_of(picture.image, verdict),
            skipped if verdict.passed else image,
            verdict.passed,
            _report(tried[place]) | {"attempts": list(map(_report, tried))},
            cards=[outcome_card(verdict, _number(tried, place), seeds_tried), *cards],
        )


def outcome_card(best: Verdict, number: int, attempts: int) -> dict[str, Any]:
    if best.passed:
        return card(f"Passed on attempt {number}", checks.findings_text(best))
    remedy = f"Attempt {number} came nearest. Raise budget, or try another seed."
    return card(f"None of {attempts} passed", checks.findings_text(best), remedy)


def _number(tried: list[Judged], place: int) -> int:
    """A sketch that is finished after all keeps its number."""
    return 1 + [each.picture.job for each in tried].index(tried[place].picture.job)


def _heading(tried: list[Judged]) -> str:
    outcome = "passes" if tried[-1].verdict.passed else "fails"
    dropped = "failed as a sketch" if tried[-1].picture.is_sketch else outcome
    return f"Attempt {_number(tried, -1)} {dropped}"


def _report(attempt: Judged) -> dict[str, Any]:
    job = attempt.picture.job
    return {
        "prompt": job.prompt,
        "seed": job.seed,
        "finished": not attempt.picture.is_sketch,
    } | attempt.verdict.report()
