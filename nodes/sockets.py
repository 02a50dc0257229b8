"""The sockets, widgets and result display that the nodes share."""

import json
import uuid
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from comfy_api.latest import io

from ..core.errors import InputError
from ..core.pictures import Picture
from ..core.seeds import MAX_SEED
from ..core.settings import Option, Settings
from ..host.shown import show

T = TypeVar("T")

CATEGORY = "Prompt Atelier"
EXAMPLE_PROMPT = "an inventor at work"

LanguageModelSocket = io.Custom("ATELIER_LANGUAGE_MODEL")
DetectorSocket = io.Custom("ATELIER_DETECTOR")
PromptModelSocket = io.Custom("ATELIER_PROMPT_MODEL")
EmbedderSocket = io.Custom("ATELIER_EMBEDDER")
RendererSocket = io.Custom("ATELIER_RENDERER")
TaggerSocket = io.Custom("ATELIER_TAGGER")


def schema(result_height: int = 50, **fields: Any) -> io.Schema:
    """A node's schema. The canvas gives it `result_height` pixels or more for its cards."""
    first = fields["inputs"][0]
    first.extra_dict = {**first.extra_dict, "atelier_result_height": result_height}
    return io.Schema(**fields)


def loaded(model: Any) -> Any:
    ready = f"Ready {getattr(model, 'location', '')}".strip()
    return io.NodeOutput(model, ui=_shown([card(ready)]))


def _shown(cards: list[dict[str, Any]]) -> dict[str, Any]:
    """With an id, by which the canvas knows a result that it has seen."""
    return {"atelier_cards": cards, "atelier_id": [uuid.uuid4().hex]}


def widgets(settings: type[Settings], *names: str, optional_from: str = "") -> list[Any]:
    """One widget for each setting, or for those named. Saved workflows rely on the order.

    Settings that came after a node's release are optional, since API workflows may lack them.
    """
    made, is_optional = [], False
    for option in settings.options(*names):
        is_optional |= option.name == optional_from
        made.append(_widget(option, optional=is_optional))
    return made


def _widget(option: Option, **options: Any) -> Any:
    common = {"default": option.default, "tooltip": option.help, **options}
    bounds = {"min": option.minimum, "max": option.maximum}
    if option.choices:
        return io.Combo.Input(option.name, options=option.choices, **common)
    if option.kind == "integer":
        return io.Int.Input(option.name, **bounds, **common)
    if option.kind == "number":
        step = 0.001 if 0 < option.default < 0.05 else 0.05
        return io.Float.Input(option.name, step=step, round=0.001, **bounds, **common)
    if option.kind == "string":
        return io.String.Input(option.name, dynamic_prompts=False, **common)
    return io.Boolean.Input(option.name, **common)


def seed_input(tooltip: str, may_change: bool = True) -> Any:
    """Unless it `may_change`, the canvas offers no way to change it with each run."""
    return io.Int.Input(
        "seed", default=0, min=0, max=MAX_SEED, control_after_generate=may_change, tooltip=tooltip
    )


def text_input(name: str, tooltip: str, **options: Any) -> Any:
    """Braces in it stay text: the canvas does not expand {a|b} wildcards."""
    return io.String.Input(name, dynamic_prompts=False, tooltip=tooltip, **options)


def document_input(name: str, tooltip: str, widget_type: str) -> Any:
    """A STRING to the API. On the canvas, the script that knows `widget_type` draws it."""
    document = text_input(name, tooltip, default="")
    document.widget_type = widget_type
    return document


def style_input(effect: str) -> Any:
    return text_input("style", f"From Mood Board. {effect}", force_input=True, optional=True)


def text_output(name: str, tooltip: str, is_list: bool = False) -> Any:
    return io.String.Output(name, display_name=name, tooltip=tooltip, is_output_list=is_list)


def pictures_input(name: str, tooltip: str) -> Any:
    """For a `PictureNode`."""
    return io.Image.Input(name, tooltip=tooltip, lazy=True)


def report_output() -> Any:
    return text_output("report", "What was done, as JSON.")


def seeds_output() -> Any:
    return io.Int.Output(display_name="seeds", is_output_list=True, tooltip="One for each picture.")


def pictures_output(tooltip: str) -> Any:
    """A list, so that a node which also takes their prompts runs once for each picture."""
    return io.Image.Output("pictures", display_name="images", is_output_list=True, tooltip=tooltip)


def characters_output() -> Any:
    tooltip = "For each panel, who is in it, one to a line. For Encode Panel Prompts."
    return text_output("characters", tooltip, is_list=True)


def only(name: str, values: Sequence[T]) -> T:
    """The value of an input that is not a list, on a node that receives every input as one."""
    if len(values) != 1:
        raise InputError(f"The input {name} takes one value but got {len(values)}. Connect one.")
    return values[0]


def only_each(inputs: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    return {name: only(name, values) for name, values in inputs.items()}


def card(heading: str, text: str = "", note: str = "", **extras: Any) -> dict[str, Any]:
    """One entry of the result on a node. web/results.js draws these `extras`:

    `bars`: labels with their values. `edit`: the widget that a button copies `text` into.
    `hand_back`: the input whose source node a button gives `text` to, as its profile.
    `picture`: see `picture_cards`. `choices`: pictures that can be picked.
    `link`: a saved file to open, as /view takes it.
    """
    return {"heading": heading, "text": text, "note": note, **extras}


def note_cards(notes: Sequence[str]) -> list[dict[str, Any]]:
    return [card("How this was read", "\n".join(notes))] if notes else []


def picture_cards(
    pictures: list[Picture], headings: Sequence[str], notes: Sequence[str]
) -> list[dict[str, Any]]:
    """Each with its own prompt and seed."""
    return [
        card(heading, each["prompt"], f"Seed {each['seed']} {note}".strip(), picture=each)
        for each, heading, note in zip(show(pictures), headings, notes, strict=True)
    ]


def result(*outputs: Any, cards: list[dict[str, Any]], **ui: Any) -> Any:
    """The output that is a dictionary is the report. It leaves as JSON, and goes to /history."""
    [report] = [each for each in outputs if isinstance(each, dict)]
    values = [json.dumps(each, ensure_ascii=False) if each is report else each for each in outputs]
    return io.NodeOutput(*values, ui={**_shown(cards), "report": [report], **ui})
