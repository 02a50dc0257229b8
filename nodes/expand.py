"""The nodes that break out of shared traits: in one step, or as proposing and choosing."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
from comfy_api.latest import io
from PIL.Image import Image

from ..core.errors import InputError
from ..core.pictures import Picture
from ..host.images import to_batch, to_pillow
from ..host.runtime import ComfyRuntime
from ..methods.poet.settings import ExpansionSettings
from . import sockets
from .base import AtelierNode, PictureNode
from .preflight import Inputs, if_known
from .sockets import card, text_input, text_output

if TYPE_CHECKING:
    from ..methods.poet.candidates import Brief
    from ..methods.poet.expand import Expansion
    from ..methods.poet.proposal import Proposal

_CATEGORY = f"{sockets.CATEGORY}/POET"


class HomogeneityExpand(PictureNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="HomogeneityExpand",
            result_height=320,
            display_name="Expand Prompt",
            category=_CATEGORY,
            description="Writes and renders prompts that break out of the shared traits, and keeps "
            "a set that differs and still fits your prompt.",
            is_input_list=True,
            inputs=[
                _writer_input(),
                _embedder_input(),
                sockets.RendererSocket.Input("renderer", tooltip="Renders the candidates."),
                _first_images_input(),
                *_brief_inputs(),
                *sockets.widgets(ExpansionSettings, optional_from="prune"),
            ],
            outputs=_kept_outputs(),
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        from ..methods.poet.expand import check_expansion

        with if_known():
            check_expansion(ExpansionSettings.among(given), first_images=1)
        with if_known():
            AtelierPropose.check(given)
        AtelierChoose.check(given)

    @classmethod
    def run(cls, first_images: list[torch.Tensor], **lists: list[Any]) -> io.NodeOutput:
        from ..methods.poet.expand import Models, expand_prompt

        given, first = sockets.only_each(lists), to_pillow(first_images)
        models = Models(given["language_model"], given["embedder"], given["renderer"])
        settings, progress = ExpansionSettings.among(given), ComfyRuntime().progress
        return _kept(
            expand_prompt(_brief(given), first, models, settings, given["seed"], progress), first
        )


class AtelierPropose(AtelierNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="AtelierPropose",
            result_height=200,
            display_name="Propose Prompts",
            category=_CATEGORY,
            description="The first half of Expand Prompt: prompts and seeds to paint yourself.",
            inputs=[
                _writer_input(),
                *_brief_inputs(),
                *sockets.widgets(ExpansionSettings, "candidates", "temperature"),
            ],
            outputs=[
                text_output("prompts", "One for each candidate.", is_list=True),
                sockets.seeds_output(),
                text_output("report", "For the proposal input of Choose Pictures."),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        from ..methods.poet.candidates import read_brief
        from ..methods.poet.profile import read_profile

        with if_known():
            read_profile(given["profile"])
        with if_known():
            read_brief(given["prompt"])
        given["language_model"].check()

    @classmethod
    def run(cls, **given: Any) -> io.NodeOutput:
        from ..methods.poet.proposal import propose

        settings = ExpansionSettings.among(given)
        proposal = propose(_brief(given), given["language_model"], settings, given["seed"])
        candidates = proposal.candidates
        listed = (
            card(f"Candidate {n}", c.prompt, f"Seed {c.seed}") for n, c in enumerate(candidates, 1)
        )
        return sockets.result(
            [each.prompt for each in candidates],
            [each.seed for each in candidates],
            proposal.report(),
            cards=[_varied_card(proposal), *listed],
        )


class AtelierChoose(PictureNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="AtelierChoose",
            result_height=320,
            display_name="Choose Pictures",
            category=_CATEGORY,
            description="The second half of Expand Prompt: keeps a varied set of the candidates.",
            is_input_list=True,
            inputs=[
                _embedder_input(),
                text_input("proposal", "The report output of Propose Prompts.", force_input=True),
                sockets.pictures_input("images", "One for each candidate, in their order."),
                _first_images_input(),
                *sockets.widgets(ExpansionSettings, "keep", "faithfulness", "spread"),
            ],
            outputs=_kept_outputs(),
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        given["embedder"].check("texts", "images")

    @classmethod
    def run(cls, images: list[Any], first_images: list[Any], **lists: list[Any]) -> io.NodeOutput:
        from ..methods.poet.expand import choose
        from ..methods.poet.proposal import read_proposal

        given, painted, first = sockets.only_each(lists), to_pillow(images), to_pillow(first_images)
        proposal = read_proposal(given["proposal"])
        if len(painted) != len(proposal.candidates):
            raise InputError(
                f"There are {len(painted)} pictures for {len(proposal.candidates)} candidates. "
                "Paint one picture for each prompt."
            )
        jobs = (candidate.job for candidate in proposal.candidates)
        pictures = [
            Picture(image.convert("RGB"), job) for image, job in zip(painted, jobs, strict=True)
        ]
        settings = ExpansionSettings.among(given)
        return _kept(choose(proposal, pictures, first, given["embedder"], settings), first)


def _writer_input() -> Any:
    return sockets.LanguageModelSocket.Input("language_model", tooltip="Writes the prompts.")


def _embedder_input() -> Any:
    return sockets.EmbedderSocket.Input("embedder", tooltip="A CLIP model.")


def _first_images_input() -> Any:
    return sockets.pictures_input("first_images", "The pictures of the unchanged prompt.")


def _brief_inputs() -> list[Any]:
    return [
        text_input("prompt", "The prompt of the first pictures.", default=sockets.EXAMPLE_PROMPT),
        text_input(
            "traits", "What to break out of. Empty lets the language model guess.", default=""
        ),
        text_input(
            "locked",
            "Traits that must stay, separated by commas, or Ask Me's requirements.",
            default="",
        ),
        text_input(
            "profile",
            "Your taste, one entry to a line: 'Like: fog', 'Avoid: crowds', 'Focus: setting' or "
            "'Note: ...'. Learn Preferences adds to it.",
            multiline=True,
            default="",
            placeholder="Profile (optional). Like: fog",
        ),
        sockets.seed_input("Another seed gives other prompts and pictures."),
    ]


def _brief(given: dict[str, Any]) -> Brief:
    from ..methods.poet.candidates import read_brief

    return read_brief(given["prompt"], given["traits"], given["locked"], given["profile"])


def _kept_outputs() -> list[Any]:
    return [
        text_output("prompts", "The prompt of each kept picture.", is_list=True),
        sockets.pictures_output("The kept pictures."),
        io.Float.Output(
            display_name="scores",
            is_output_list=True,
            tooltip="How well each fits your prompt and leaves the shared traits behind.",
        ),
        io.Image.Output(display_name="sheet", tooltip="Before and after, side by side."),
        sockets.report_output(),
        sockets.seeds_output(),
    ]


def _kept(result: Expansion, first: list[Image]) -> io.NodeOutput:
    from ..figures.sheet import draw_comparison

    kept = result.kept
    measures = f"Before: {result.before.summary()}\nAfter: {result.after.summary()}"
    cut = "· too long for the embedder: scored on its start"
    return sockets.result(
        [each.prompt for each in kept],
        [to_batch(picture.image) for picture in result.pictures],
        [each.score for each in kept],
        to_batch(draw_comparison(*result.comparison(first))),
        result.report(),
        [each.seed for each in kept],
        cards=[
            card(f"Kept {len(kept)} of {len(kept) + len(result.dropped)}", measures),
            *sockets.picture_cards(
                list(result.pictures),
                [f"Picture {number}" for number in range(1, len(kept) + 1)],
                [cut if each.truncated else "" for each in kept],
            ),
            _varied_card(result.proposal),
        ],
    )


def _varied_card(proposal: Proposal) -> dict[str, Any]:
    varied = (
        f"{t['trait']} ({t['group']}) → {', '.join(t['alternatives'])}" for t in proposal.traits
    )
    return card("Varied", "\n".join(varied), " ".join(proposal.notes))
