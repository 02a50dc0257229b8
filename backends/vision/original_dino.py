"""Grounding DINO from its authors' .pth files, through groundingdino-py."""

from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any

import torch
from PIL.Image import Image

from ...core.protocols import Detections, Runtime
from ..checkpoints import read_checkpoint
from ..devices import WORKING_BYTES
from ..extras import needs_extra
from ..load_errors import explained
from ..store import find_model
from . import DETECTOR_JOB
from .grounding_dino import Caption
from .pixels import detector_pixels

TEXT_MODEL = "google-bert/bert-base-uncased"
# The package's settings for each backbone, by the width of its first layer.
_CONFIGS = {96: "GroundingDINO_SwinT_OGC", 128: "GroundingDINO_SwinB_cfg"}


class OriginalDino:
    has_fixed_classes = False

    def __init__(self, file: Path, runtime: Runtime) -> None:
        self.name = file.name
        with needs_extra("original", "A .pth detector"):
            import groundingdino.models  # noqa: F401
        text_model = find_model(TEXT_MODEL, runtime)
        with explained(file, DETECTOR_JOB):
            saved = read_checkpoint(file)
            weights = {k.removeprefix("module."): v for k, v in saved.get("model", saved).items()}
            first = weights.get("backbone.0.patch_embed.proj.weight", ())
            if len(first) not in _CONFIGS:
                raise ValueError("it is not Grounding DINO with Swin-T or Swin-B")
            self._model = build_model(_CONFIGS[len(first)], text_model)
            # The files also hold parts that only training uses.
            if missing := self._model.load_state_dict(weights, strict=False).missing_keys:
                raise ValueError(f"it has no weights for {missing[0]}")
        self._placement = runtime.place(self._model)
        self.location = str(self._placement)

    def check(self, names: Sequence[str]) -> None:
        Caption(names, self._model.tokenizer)

    def knows(self, name: str) -> bool:
        return name.isascii()

    @torch.no_grad()
    def detect(self, image: Image, names: Sequence[str]) -> Detections:
        caption = Caption(names, self._model.tokenizer)
        self._placement.load(2 * WORKING_BYTES)
        pixels = detector_pixels(image).to(self._placement.device)
        output = self._model(pixels, captions=[caption.text])
        return caption.detections(output["pred_logits"][0], output["pred_boxes"][0], image)


def build_model(config_name: str, text_model: Path) -> Any:
    """The package's model with random weights, and `_Bert` in place of its own wrapper.

    That wrapper uses methods which transformers 5 no longer has. The package's modules are left
    as they are, since other packs may be using them.
    """
    from groundingdino.models.GroundingDINO import groundingdino as package
    from transformers import AutoTokenizer, BertConfig, BertModel

    config = import_module(f"groundingdino.config.{config_name}")
    settings = vars(config) | {"use_checkpoint": False, "use_transformer_ckpt": False}
    sources = SimpleNamespace(
        get_tokenlizer=lambda _: AutoTokenizer.from_pretrained(text_model, trust_remote_code=False),
        get_pretrained_language_model=lambda _: BertModel(BertConfig.from_pretrained(text_model)),
    )
    start = _rebound(package.GroundingDINO.__init__, BertModelWarper=_Bert, get_tokenlizer=sources)
    model_class = type("GroundingDINO", (package.GroundingDINO,), {"__init__": start})
    build = _rebound(package.build_groundingdino, GroundingDINO=model_class)
    with torch.random.fork_rng(devices=[]):
        return build(SimpleNamespace(**settings)).eval().requires_grad_(False)


def _rebound(function: Any, **names: Any) -> Callable[..., Any]:
    """A copy of `function` that sees other values for some of its module's names."""
    scope = function.__globals__ | names
    return FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__)


class _Bert(torch.nn.Module):
    """BERT under a mask [batch, tokens, tokens], which keeps each phrase to itself."""

    def __init__(self, bert_model: Any) -> None:
        super().__init__()
        self.config = bert_model.config
        self.embeddings, self.encoder = bert_model.embeddings, bert_model.encoder

    def forward(self, attention_mask: torch.Tensor, **tokens: torch.Tensor) -> dict[str, Any]:
        states = self.embeddings(**tokens)
        barred = ~attention_mask[:, None] * torch.finfo(states.dtype).min
        return {"last_hidden_state": self.encoder(states, attention_mask=barred)[0]}
