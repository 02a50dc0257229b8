"""Nodes that load the models which the other nodes use."""

from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from comfy_api.latest import io

from ..backends.endpoints import BUILT_IN, LOCAL, find_endpoint, load_endpoints
from ..core.errors import ServerError
from ..core.presets import DEFAULT, SMALL
from ..host.runtime import ComfyRuntime
from .base import Loader
from .sockets import (
    CATEGORY,
    DetectorSocket,
    EmbedderSocket,
    LanguageModelSocket,
    PromptModelSocket,
    TaggerSocket,
    loaded,
    schema,
    text_input,
)

_CATEGORY = f"{CATEGORY}/loaders"
_in_use: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()


def _shared(load: Callable[..., Any], *names: str) -> Any:
    """One copy of a model for all loaders that name it. The host's cache decides its lifetime."""
    key = load, *map(str.strip, names)
    model = _in_use[key] = _in_use.get(key) or load(*key[1:], ComfyRuntime())
    return model


def _model_input(name: str, purpose: str, job: str) -> Any:
    tooltip = (
        f"{purpose} A Hugging Face id, downloaded on first use, or a folder in models/atelier. "
        f"For any CPU: {getattr(SMALL, job)}"
    )
    return text_input(name, tooltip, default=getattr(DEFAULT, job))


def _language_model_output() -> Any:
    tooltip = "For any node that writes text."
    return LanguageModelSocket.Output(display_name="language_model", tooltip=tooltip)


def _endpoint_names() -> list[str]:
    try:
        return [LOCAL, *load_endpoints()]
    except ServerError:
        # A faulty file must not hide the node. `validate_inputs` reports it on the next run.
        return [LOCAL, *BUILT_IN]


class AtelierLanguageModel(Loader):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            node_id="AtelierLanguageModel",
            display_name="Load Language Model",
            category=_CATEGORY,
            description="The model that writes prompts: run on this computer, or on a server.",
            inputs=[
                io.Combo.Input(
                    "endpoint",
                    options=_endpoint_names(),
                    default=LOCAL,
                    tooltip="Where the model runs. local needs no key and no other program.",
                ),
                _model_input(
                    "model", "On a server, the server's name for it. Otherwise:", "language_model"
                ),
                io.Boolean.Input(
                    "keep_loaded",
                    default=False,
                    tooltip="Ollama only: leave the model in video memory after each node. "
                    "Off frees that memory for painting.",
                ),
            ],
            outputs=[_language_model_output()],
        )

    @classmethod
    def validate_inputs(cls, endpoint: str | None = None) -> bool | str:
        try:
            if endpoint not in (LOCAL, None):
                find_endpoint(str(endpoint))
        except ServerError as error:
            return str(error)
        return True

    @classmethod
    def fingerprint_inputs(cls, endpoint: str | None = None, **others: Any) -> str:
        """An edit to the endpoint in its file takes effect on the next run."""
        return "" if endpoint in (LOCAL, None) else repr(find_endpoint(str(endpoint)))

    @classmethod
    def run(cls, endpoint: str, model: str, keep_loaded: bool) -> io.NodeOutput:
        from ..backends.language_model import load_language_model

        if endpoint == LOCAL:
            return loaded(_shared(load_language_model, LOCAL, model))
        return loaded(load_language_model(endpoint, model, ComfyRuntime(), keep_loaded))


class AtelierEncoderModel(Loader):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            node_id="AtelierEncoderModel",
            display_name="Text Encoder as Language Model",
            category=_CATEGORY,
            description="Lets Z-Image's text encoder write the prompts, with no second model.",
            inputs=[io.Clip.Input("clip", tooltip="A Qwen3-4B text encoder, such as Z-Image's.")],
            outputs=[_language_model_output()],
        )

    @classmethod
    def run(cls, clip: Any) -> io.NodeOutput:
        from ..host.encoder_model import EncoderModel

        return loaded(EncoderModel(clip, ComfyRuntime()))


class AtelierEmbedder(Loader):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            node_id="AtelierEmbedder",
            display_name="Load Embedder",
            category=_CATEGORY,
            description="The model that measures how close words and pictures are.",
            inputs=[
                _model_input(
                    "model",
                    "The default serves every node; the poem workflows name one for longer texts.",
                    "clip_model",
                )
            ],
            outputs=[
                EmbedderSocket.Output(display_name="embedder", tooltip="For any node that scores.")
            ],
        )

    @classmethod
    def run(cls, model: str) -> io.NodeOutput:
        from ..backends.embedder import load_embedder

        return loaded(_shared(load_embedder, model))


class AtelierLineTagger(Loader):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            node_id="AtelierLineTagger",
            display_name="Load Line Tagger",
            category=_CATEGORY,
            description="The two models that read each line's mood and the names in it.",
            inputs=[
                _model_input("emotion_model", "Reads the mood of a line.", "emotion_model"),
                _model_input("entity_model", "Finds people and places.", "entity_model"),
            ],
            outputs=[TaggerSocket.Output(display_name="tagger", tooltip="For Segment Poem.")],
        )

    @classmethod
    def run(cls, emotion_model: str, entity_model: str) -> io.NodeOutput:
        from ..backends.tagger import TransformersTagger

        return loaded(_shared(TransformersTagger, emotion_model, entity_model))


class AtelierDetector(Loader):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            node_id="AtelierDetector",
            display_name="Load Detector",
            category=_CATEGORY,
            description="The two models that find an object by name and outline it.",
            inputs=[
                _model_input(
                    "detector",
                    "Grounding DINO or DETR, or a .pth file in models/grounding-dino. Otherwise:",
                    "detector",
                ),
                _model_input(
                    "segmenter", "SAM, or a .pth file in models/sams. Otherwise:", "segmenter"
                ),
            ],
            outputs=[
                DetectorSocket.Output(
                    "finder", display_name="detector", tooltip="For any node that measures."
                )
            ],
        )

    @classmethod
    def run(cls, detector: str, segmenter: str) -> io.NodeOutput:
        from ..backends.vision import load_detector, load_segmenter
        from ..evaluators.finder import Finder

        return loaded(Finder(_shared(load_detector, detector), _shared(load_segmenter, segmenter)))


class AtelierTrainedModel(Loader):
    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "The --name that you gave to prompt-atelier train: a folder in models/atelier."
        return schema(
            node_id="AtelierTrainedModel",
            display_name="Load Rewriter or Ranker",
            category=_CATEGORY,
            description="A rewriter or a ranker that you have trained.",
            inputs=[text_input("model", tooltip, default="rewriter")],
            outputs=[
                PromptModelSocket.Output(display_name="trained", tooltip="For Rewrite and Rank.")
            ],
        )

    @classmethod
    def run(cls, model: str) -> io.NodeOutput:
        from ..backends.prompt_model import TrainedModel

        return loaded(_shared(TrainedModel, model))
