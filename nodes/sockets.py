"""The sockets, widgets and result display that the nodes share."""

import json
import uuid
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from comfy_api.latest import io

from ..core.errors import InputError
from ..core.seeds import MAX_SEED
from ..core.settings import Option, Settings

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
    for option in (each for each in settings.options() if not names or each.name in names):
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
    return io.Boolean.Input(option.name, **common)


def seed_input(tooltip: str, may_change: bool = True) -> Any:
    """Unless it `may_change`, the canvas offers no way to change it with each run."""
    return io.Int.Input(
        "seed", default=0, min=0, max=MAX_SEED, control_after_generate=may_change, tooltip=tooltip
    )


def text_input(name: str, tooltip: str, **options: Any) -> Any:
    """Braces in it stay text: the canvas does not expand {a|b} wildcards."""
    return io.String.Input(name, dynamic_prompts=False, tooltip=tooltip, **options)


def text_output(name: str, tooltip: str, is_list: bool = False) -> Any:
    return io.String.Output(name, display_name=name, tooltip=tooltip, is_output_list=is_list)


def pictures_input(name: str, tooltip: str) -> Any:
    """For a `PictureNode`."""
    return io.Image.Input(name, tooltip=tooltip, lazy=True)


def report_output() -> Any:
    return text_output("report", "What was done, as JSON.")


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
    """
    return {"heading": heading, "text": text, "note": note, **extras}


def note_cards(notes: Sequence[str]) -> list[dict[str, Any]]:
    return [card("How this was read", "\n".join(notes))] if notes else []


def result(
    *outputs: Any,
    report: dict[str, Any],
    cards: list[dict[str, Any]],
    after_report: Sequence[Any] = (),
    **ui: Any,
) -> Any:
    """The outputs, then the report. The report also goes to /history, for headless clients."""
    shown = {**_shown(cards), "report": [report], **ui}
    return io.NodeOutput(*outputs, json.dumps(report, ensure_ascii=False), *after_report, ui=shown)
