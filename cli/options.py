"""Flags that several subcommands share, and the objects made from them."""

import argparse
from pathlib import Path
from typing import Any, TypeVar

from ..core.errors import ModelError
from ..core.presets import PRESETS
from ..core.protocols import LanguageModel, LineTagger, Runtime
from ..core.settings import Settings

S = TypeVar("S", bound=Settings)

_TYPES = {"integer": int, "number": float, "string": str}


def add_settings(parser: argparse.ArgumentParser, title: str, settings: type[Settings]) -> None:
    group = parser.add_argument_group(title)
    for option in settings.options():
        kind: dict[str, Any] = (
            {"action": argparse.BooleanOptionalAction}
            if option.kind == "boolean"
            else {"type": _TYPES[option.kind], "choices": option.choices}
        )
        flag = f"--{option.name.replace('_', '-')}"
        text = f"{option.help} Default: {option.default}."
        group.add_argument(flag, default=option.default, help=text, **kind)


def read_settings(arguments: argparse.Namespace, settings: type[S]) -> S:
    return settings(**{name: getattr(arguments, name) for name in settings.model_fields})


def add_common(parser: argparse.ArgumentParser) -> Any:
    """Add the flags for poems and taggers. Returns the group that further model flags join."""
    parser.add_argument("poems", nargs="+", type=Path, metavar="POEM", help="UTF-8 text files.")
    parser.add_argument("--json", action="store_true", help="Print one JSON line for each input.")
    group = parser.add_argument_group("models")
    group.add_argument("--preset", choices=PRESETS, default="default", help="small suits any CPU.")
    group.add_argument("--emotion-model", metavar="MODEL", help="Replaces the preset's.")
    group.add_argument("--entity-model", metavar="MODEL", help="Replaces the preset's.")
    group.add_argument(
        "--models",
        action="append",
        default=[],
        type=Path,
        metavar="FOLDER",
        help="Where models are kept, such as ComfyUI's models/atelier. May be repeated.",
    )
    group.add_argument("--device", help="A torch device. Default: a GPU if there is one.")
    return group


def make_runtime(arguments: argparse.Namespace) -> Runtime:
    from ..backends.standalone import StandaloneRuntime

    return StandaloneRuntime(arguments.models, arguments.device)


def make_tagger(arguments: argparse.Namespace, runtime: Runtime) -> LineTagger:
    from ..backends.tagger import TransformersTagger

    preset = PRESETS[arguments.preset]
    return TransformersTagger(
        arguments.emotion_model or preset.emotion_model,
        arguments.entity_model or preset.entity_model,
        runtime,
    )


def make_language_model(arguments: argparse.Namespace, runtime: Runtime) -> LanguageModel:
    from ..backends.language_model import load_language_model

    named = arguments.llm or f"local:{PRESETS[arguments.preset].language_model}"
    endpoint, colon, model = named.partition(":")
    if not colon:
        raise ModelError(
            f"--llm {named} names no endpoint. Write ENDPOINT:MODEL, as in local:{named} "
            "or ollama:qwen3:4b."
        )
    return load_language_model(endpoint, model, runtime, arguments.keep_loaded)
