"""The nodes that find what pictures share, expand away from it, and learn the artist's taste."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import torch
from comfy_api.latest import io

from ..core.errors import InputError
from ..host.images import to_batch, to_pillow
from ..host.runtime import ComfyRuntime
from ..methods.poet.settings import ExpansionSettings, Feedback, InversionSettings
from . import sockets
from .base import PictureNode
from .preflight import Inputs, if_known
from .sockets import card, text_input, text_output

if TYPE_CHECKING:
    from ..methods.poet.expand import Expansion
    from ..methods.poet.invert import Inversion

_CATEGORY = f"{sockets.CATEGORY}/POET"


class PromptInversion(PictureNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="PromptInversion",
            result_height=300,
            display_name="Find Shared Traits (Inversion)",
            category=_CATEGORY,
            description="Puts into words what a set of pictures keeps repeating.",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                sockets.EmbedderSocket.Input("embedder", tooltip="An open_clip model."),
                sockets.pictures_input("images", "The set: a batch, or a list of any sizes."),
                text_input(
                    "prompt",
                    "The prompt of the pictures, if any. The search starts there.",
                    default="",
                ),
                text_input("blocked", "Words that must not be named.", default=""),
                sockets.seed_input("Another seed searches along another path."),
                *sockets.widgets(InversionSettings),
            ],
            outputs=[
                text_output("traits", "The words that matter, strongest first."),
                text_output(
                    "inverted_prompt", "The prompt that fits the pictures best, filler and all."
                ),
                sockets.report_output(),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        given["embedder"].check("images", "tokens")

    @classmethod
    def run(cls, images: list[torch.Tensor], **lists: list[Any]) -> io.NodeOutput:
        from ..methods.poet.invert import invert_prompt

        given = sockets.only_each(lists)
        found = invert_prompt(
            to_pillow(images),
            given["prompt"],
            given["embedder"],
            InversionSettings.among(given),
            given["blocked"],
            given["seed"],
            ComfyRuntime().progress,
        )
        return sockets.result(
            ", ".join(found.traits), found.prompt, report=found.report(), cards=[_words_card(found)]
        )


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
                sockets.LanguageModelSocket.Input("language_model", tooltip="Writes the prompts."),
                sockets.EmbedderSocket.Input("embedder", tooltip="An open_clip model."),
                sockets.RendererSocket.Input("renderer", tooltip="Renders the candidates."),
                sockets.pictures_input("first_images", "The pictures of the unchanged prompt."),
                text_input(
                    "prompt", "The prompt of the first pictures.", default=sockets.EXAMPLE_PROMPT
                ),
                text_input(
                    "traits",
                    "What to break out of. Empty lets the language model guess.",
                    default="",
                ),
                text_input(
                    "locked",
                    "Traits that must stay, separated by commas, or Ask Me's requirements.",
                    default="",
                ),
                text_input(
                    "profile",
                    "Your taste, one entry to a line: 'Like: fog', 'Avoid: crowds', "
                    "'Focus: setting' or 'Note: ...'. Learn Preferences adds to it.",
                    multiline=True,
                    default="",
                    placeholder="Profile (optional). Like: fog",
                ),
                sockets.seed_input("Another seed gives other prompts and pictures."),
                *sockets.widgets(ExpansionSettings),
            ],
            outputs=[
                text_output("prompts", "The prompt of each kept picture.", is_list=True),
                io.Image.Output(display_name="images", tooltip="The kept pictures, as one batch."),
                io.Float.Output(
                    display_name="scores",
                    is_output_list=True,
                    tooltip="How well each fits your prompt and leaves the shared traits behind.",
                ),
                io.Image.Output(display_name="sheet", tooltip="Before and after, side by side."),
                sockets.report_output(),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        from ..methods.poet.candidates import read_brief
        from ..methods.poet.expand import check_expansion
        from ..methods.poet.profile import read_profile

        with if_known():
            check_expansion(ExpansionSettings.among(given), first_images=1)
        with if_known():
            read_profile(given["profile"])
        with if_known():
            read_brief(given["prompt"])
        with if_known():
            given["embedder"].check("texts", "images")
        given["language_model"].check()

    @classmethod
    def run(cls, first_images: list[torch.Tensor], **lists: list[Any]) -> io.NodeOutput:
        from ..figures.sheet import draw_comparison
        from ..methods.poet.candidates import read_brief
        from ..methods.poet.expand import Models, expand_prompt

        given, first = sockets.only_each(lists), to_pillow(first_images)
        result = expand_prompt(
            read_brief(given["prompt"], given["traits"], given["locked"], given["profile"]),
            first,
            Models(given["language_model"], given["embedder"], given["renderer"]),
            ExpansionSettings.among(given),
            given["seed"],
            ComfyRuntime().progress,
        )
        return sockets.result(
            [kept.prompt for kept in result.kept],
            to_batch(*result.images),
            [kept.score for kept in result.kept],
            to_batch(draw_comparison(*result.comparison(first))),
            report=result.report(),
            cards=_expansion_cards(result),
        )


class AtelierFeedback(PictureNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.schema(
            node_id="AtelierFeedback",
            result_height=220,
            display_name="Learn Preferences",
            category=_CATEGORY,
            description="Turns your rating and your most and least liked pictures into a profile "
            "for the next round.",
            is_output_node=True,
            inputs=[
                sockets.LanguageModelSocket.Input("language_model", tooltip="One that can see."),
                sockets.pictures_input("images", "The images output of Expand Prompt."),
                text_input("expansion", "The report output of Expand Prompt.", force_input=True),
                *sockets.widgets(Feedback),
                sockets.seed_input("Another seed words the analysis differently."),
            ],
            outputs=[
                text_output("profile", "The profile with this round added."),
                sockets.report_output(),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        if given["most_liked"] or given["least_liked"]:
            given["language_model"].check(needs_vision=True)

    @classmethod
    def run(cls, images: torch.Tensor, expansion: str, **given: Any) -> io.NodeOutput:
        from ..methods.poet.feedback import ShownSet, learn_preferences
        from ..methods.poet.profile import read_profile

        prompt, prompts, earlier = _read_expansion(expansion)
        feedback = Feedback.among(given)
        shown = ShownSet(prompt, prompts, to_pillow([images]))
        result = learn_preferences(
            read_profile(earlier), shown, feedback, given["language_model"], given["seed"]
        )
        text = result.profile.text()
        back = {"input": "expansion", "expected": earlier, "reset": list(Feedback.model_fields)}
        waiting = card("No feedback yet", "Rate the set, pick pictures by number, and run again.")
        cards = [waiting if feedback == Feedback() else card("New profile", text, hand_back=back)]
        return sockets.result(text, report=result.report(), cards=cards)


def _read_expansion(report: str) -> tuple[str, list[str], str]:
    try:
        fields = json.loads(report)
        return fields["prompt"], [kept["prompt"] for kept in fields["kept"]], fields["profile"]
    except (ValueError, LookupError, TypeError):
        raise InputError("Connect the report output of Expand Prompt to expansion.") from None


def _words_card(found: Inversion) -> dict[str, Any]:
    note = f"Fit {found.score:.3f} after {found.steps} steps."
    if found.truncated:
        note += " The prompt is longer than tokens, so the search began with a part of it."
    if found.images == 1:
        note += " With one picture, these words describe that picture alone."
    bars = [(word.word, word.contribution) for word in found.words]
    return card("What the pictures share", ", ".join(found.traits), note, bars=bars)


def _expansion_cards(result: Expansion) -> list[dict[str, Any]]:
    measures = f"Before: {result.before.summary()}\nAfter: {result.after.summary()}"
    varied = [f"{t.trait} ({t.group}) → {', '.join(t.alternatives)}" for t in result.traits]
    cut = " · too long for the embedder: scored on its start"
    total = len(result.kept) + len(result.dropped)
    return [
        card(f"Kept {len(result.kept)} of {total}", measures, " ".join(result.notes)),
        card("Varied", "\n".join(varied)),
        *(
            card(f"Picture {n}", kept.prompt, f"Score {kept.score:.3f}" + cut * kept.truncated)
            for n, kept in enumerate(result.kept, 1)
        ),
    ]
