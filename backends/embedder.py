"""Chooses the embedder back end, and embeds text with a transformers model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import torch
from PIL.Image import Image

from ..core.errors import ModelError
from ..core.presets import DEFAULT
from ..core.protocols import Embedder, Embeddings, Runtime
from .open_clip_embedder import OpenClipEmbedder
from .pretrained import explained, load_pretrained
from .store import find_model

_JOB = "the embedder"


def load_embedder(name: str, runtime: Runtime) -> Embedder:
    folder = find_model(name, runtime)
    if (folder / "open_clip_config.json").is_file() and any(folder.glob("open_clip_*model.*")):
        return OpenClipEmbedder(name, folder, runtime)
    return TransformersEmbedder(name, folder, runtime)


class TransformersEmbedder:
    """CLIP models give their projected text vector; other encoders the mean of their tokens."""

    def __init__(self, name: str, folder: Path, runtime: Runtime) -> None:
        from transformers import AutoConfig, AutoModel, CLIPTextModelWithProjection

        self.name = name
        with explained(folder, _JOB):
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            self._is_clip = config.model_type == "clip"
            if self._is_clip:
                config = _clip_text_config(config, folder)
            elif (
                config.is_encoder_decoder
                or config.sub_configs
                or "CausalLM" in str(config.architectures)
            ):
                raise ValueError("it is neither a CLIP model nor a sentence encoder")
        model_class = CLIPTextModelWithProjection if self._is_clip else AutoModel
        self._loaded = load_pretrained(model_class, folder, _JOB, runtime, config=config)
        self._max_tokens = (
            config.max_position_embeddings if self._is_clip else self._loaded.max_tokens
        )

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> Embeddings:
        rows: dict[int, tuple[torch.Tensor, bool]] = {}
        for indices, inputs, cut in self._loaded.batches(texts, self._max_tokens):
            output = self._loaded.model(**inputs)
            if self._is_clip:
                pooled = output.text_embeds
            else:
                pooled = (output.last_hidden_state * inputs["attention_mask"][..., None]).sum(1)
            unit = torch.nn.functional.normalize(pooled, dim=-1).cpu()
            rows.update(zip(indices, zip(unit, cut, strict=True), strict=True))
        vectors, truncated = zip(*(rows[i] for i in range(len(texts))), strict=True)
        return Embeddings(torch.stack(vectors), truncated)

    def embed_images(self, images: Sequence[Image]) -> NoReturn:
        raise self._text_only()

    def token_tower(self, full_precision: bool) -> NoReturn:
        raise self._text_only()

    def _text_only(self) -> ModelError:
        return ModelError(
            f"The embedder {self.name} is loaded for text alone, and this step compares pictures "
            "with words. Set model in Load Embedder (or --embedder) to a CLIP model in the "
            f"open_clip format, such as {DEFAULT.clip_model}."
        )


def _clip_text_config(config: Any, folder: Path) -> Any:
    """Long-CLIP's config and tokenizer may state CLIP's 77 positions; its weights have 248."""
    from safetensors import safe_open

    text = config.text_config
    text.projection_dim = config.projection_dim
    if (folder / "model.safetensors").is_file():
        with safe_open(folder / "model.safetensors", "pt") as weights:
            positions = weights.get_slice("text_model.embeddings.position_embedding.weight")
            text.max_position_embeddings = positions.get_shape()[0]
    return text
