"""The node that asks the artist picture questions, one to a run."""

import json
from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker

from ..host.metadata import replace_in_saved_workflow
from ..host.runtime import running_node, send, tell
from ..methods.ape.settings import QuerySettings
from . import sockets
from .base import AtelierNode
from .preflight import Inputs, if_known
from .sockets import text_input, text_output


class EntropyQuery(AtelierNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="EntropyQuery",
            result_height=0,
            display_name="Ask Me (Entropy Query)",
            category=f"{sockets.CATEGORY}/APE",
            description="Asks you a few picture questions, then writes a prompt from the answers.",
            is_output_node=True,
            hidden=[io.Hidden.prompt, io.Hidden.extra_pnginfo],
            inputs=[
                sockets.LanguageModelSocket.Input(
                    "language_model", tooltip="Thinks up the questions and writes the prompt."
                ),
                text_input(
                    "prompt",
                    "Your idea, however vague.",
                    multiline=True,
                    default="an app icon for hiking",
                    placeholder="Your idea",
                ),
                sockets.document_input(
                    "session",
                    "The questions and your answers, saved with the workflow.",
                    "ATELIER_SESSION",
                ),
                text_input(
                    "target_model",
                    "The image model that the prompt is for, such as Flux. Empty: the renderer's.",
                    default="",
                ),
                sockets.seed_input("Another seed gives other questions and previews.", False),
                *sockets.widgets(QuerySettings),
                sockets.RendererSocket.Input(
                    "renderer",
                    optional=True,
                    tooltip="Paints the previews, so keep it small and quick. Without one, the "
                    "questions are in words.",
                ),
                sockets.style_input("It is added to your idea."),
            ],
            outputs=[
                text_output("final_prompt", "Nodes after this wait until the questions are over."),
                text_output("requirements", "What was decided, one to a line. It waits too."),
                sockets.report_output(),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        """The server is not asked whether it is there: most turns need none."""
        from ..methods.ape.session import read_session
        from ..methods.ape.turn import Brief

        with if_known():
            read_session(given["session"])
        Brief(given["prompt"], given["target_model"])

    @classmethod
    def run(cls, prompt: str, session: str, renderer: Any = None, **given: Any) -> io.NodeOutput:
        from ..core.requirements import requirements_text
        from ..methods.ape.session import read_session
        from ..methods.ape.turn import Brief, take_turn
        from .previews import Previews

        node, seed = running_node(), given["seed"]
        target = given["target_model"].strip() or (renderer.name if renderer else "")
        earlier = read_session(session)
        result = take_turn(
            earlier,
            Brief(_with_style(prompt, given.get("style", "").strip()), target, seed),
            given["language_model"],
            QuerySettings.among(given),
            lambda task: tell(node, f"{task}…"),
        )
        previews = Previews(result, renderer, seed)
        report = previews.report()
        # The canvas takes a turn only if it still holds the inputs that led to it.
        turn: dict[str, Any] = {
            "after": [prompt, session],
            "session": json.dumps(report["session"]),
        }
        is_new = result.session.turns != earlier.turns
        turn["is_held"] = bool(earlier.hold and is_new and result.turn.outcome)
        send("turn", node, **turn)  # The artist can read and answer while previews are painted.
        previews.paint()

        outputs = [ExecutionBlocker(None)] * 2
        if (outcome := result.turn.outcome) and not turn["is_held"]:
            outputs = [outcome.prompt, requirements_text(result.turn.requirements)]
            replace_in_saved_workflow(cls.hidden, node, "session", session, turn["session"])
        return sockets.result(*outputs, report, cards=[], atelier_turn=[turn])


def _with_style(idea: str, style: str) -> str:
    return idea if style in idea or not idea.strip() else f"{idea.rstrip('. ')}, {style}"
