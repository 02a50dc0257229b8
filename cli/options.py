"""Flags that several subcommands share, and the objects made from them."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError, ModelError
from ..core.presets import PRESETS
from ..core.protocols import Embedder, LanguageModel, LineTagger, Runtime
from ..core.render_settings import RenderSettings
from ..core.settings import S, Settings

if TYPE_CHECKING:
    from ..backends.diffusers_renderer import DiffusersRenderer


_TYPES = {"integer": int, "number": float, "string": str}


def add_settings(
    parser: argparse.ArgumentParser, title: str, settings: type[Settings], *only: str
) -> None:
    group = parser.add_argument_group(title)
    for option in settings.options(*only):
        kind: dict[str, Any] = (
            {"action": argparse.BooleanOptionalAction}
            if option.kind == "boolean"
            else {"type": _TYPES[option.kind], "choices": option.choices}
        )
        flag = f"--{option.name.replace('_', '-')}"
        text = f"{option.help} Default: {option.default}."
        group.add_argument(flag, default=option.default, help=text, **kind)


def read_settings(arguments: argparse.Namespace, settings: type[S]) -> S:
    return settings.among(vars(arguments))


def add_common(parser: argparse.ArgumentParser, seeded: bool = True) -> Any:
    """Add the flags of every subcommand. Returns the group that further model flags join."""
    parser.add_argument("--json", action="store_true", help="Print one JSON line for each input.")
    if seeded:
        parser.add_argument("--seed", type=int, default=0, help="Default: 0.")
    group = parser.add_argument_group("models")
    group.add_argument("--preset", choices=PRESETS, default="default", help="small suits any CPU.")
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


def add_poems(parser: argparse.ArgumentParser, models: Any) -> None:
    parser.add_argument("poems", nargs="+", type=Path, metavar="POEM", help="UTF-8 text files.")
    models.add_argument("--emotion-model", metavar="MODEL", help="Replaces the preset's.")
    models.add_argument("--entity-model", metavar="MODEL", help="Replaces the preset's.")


def add_language_model(models: Any) -> None:
    models.add_argument("--llm", metavar="ENDPOINT:MODEL", help="Such as ollama:qwen3:4b.")
    models.add_argument("--keep-loaded", action="store_true", help="Leave Ollama's model loaded.")


def add_embedder(models: Any) -> None:
    models.add_argument("--embedder", metavar="MODEL", help="Replaces the preset's.")


def add_out(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument("--out", type=Path, default=Path(default), help=f"Default: {default}.")


def add_renderer(models: Any, required: bool = False) -> None:
    models.add_argument(
        "--render", required=required, metavar="DIFFUSERS_MODEL", help="An SD1.5 or SDXL model."
    )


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


def make_language_model(
    arguments: argparse.Namespace, runtime: Runtime, named: str | None = None
) -> LanguageModel:
    """The model `named`, else that of --llm, else the preset's. A command loads each once."""
    from ..backends.language_model import load_language_model

    named = named or arguments.llm or f"local:{PRESETS[arguments.preset].language_model}"
    if named in arguments.language_models:
        return arguments.language_models[named]
    endpoint, colon, model = named.partition(":")
    if not colon:
        raise ModelError(
            f"{named} names no endpoint. Write ENDPOINT:MODEL, as in local:{named} "
            "or ollama:qwen3:4b."
        )
    loaded = load_language_model(endpoint, model, runtime, arguments.keep_loaded)
    loaded.check()
    arguments.kept_replies.restore(loaded)
    arguments.language_models[named] = loaded
    return loaded


def make_embedder(arguments: argparse.Namespace, job: str, runtime: Runtime) -> Embedder:
    """`job` is the preset's field that stands in when no embedder is named."""
    from ..backends.embedder import load_embedder

    return load_embedder(arguments.embedder or getattr(PRESETS[arguments.preset], job), runtime)


def make_renderer(arguments: argparse.Namespace, runtime: Runtime) -> DiffusersRenderer:
    from ..backends.diffusers_renderer import DiffusersRenderer

    try:
        return DiffusersRenderer(
            arguments.render, read_settings(arguments, RenderSettings), runtime
        )
    except InputError as error:  # It would strike every input, so it ends the run.
        raise ModelError(str(error)) from None
