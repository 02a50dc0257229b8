"""Chooses the embedder back end, and embeds text and pictures with a transformers model."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import torch
from PIL.Image import Image

from ..core.errors import ModelError
from ..core.presets import DEFAULT
from ..core.protocols import Ability, Embedder, Embeddings, Runtime
from .image_vectors import ImageVectors
from .load_errors import explained
from .open_clip_embedder import OpenClipEmbedder
from .pretrained import load_pretrained, load_weights
from .store import find_model

_JOB = "the embedder"


def load_embedder(name: str, runtime: Runtime) -> Embedder:
    folder = find_model(name, runtime)
    if (folder / "open_clip_config.json").is_file() and any(folder.glob("open_clip_*model.*")):
        return OpenClipEmbedder(name, folder, runtime)
    return TransformersEmbedder(name, folder, runtime)


class TransformersEmbedder:
    """CLIP gives its projections, a text encoder the mean of its tokens, DINO its class token."""

    def __init__(self, name: str, folder: Path, runtime: Runtime) -> None:
        from transformers import AutoConfig, AutoModel, CLIPTextModelWithProjection

        self.name, self._folder, self._runtime = name, folder, runtime
        with explained(folder, _JOB):
            config = self._config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            self._is_clip = config.model_type == "clip"
            self._is_dino = config.model_type.startswith("dinov")
            if self._is_clip:
                config = _clip_text_config(config, folder)
            elif not self._is_dino and (
                config.is_encoder_decoder
                or config.sub_configs
                or "CausalLM" in str(config.architectures)
            ):
                raise ValueError("it is not a CLIP model, a DINO model or a sentence encoder")
        if self._is_dino:
            self.location = str(self._images.placement)
        else:
            model_class = CLIPTextModelWithProjection if self._is_clip else AutoModel
            self._loaded = load_pretrained(model_class, folder, _JOB, runtime, config=config)
            self._max_tokens = (
                config.max_position_embeddings if self._is_clip else self._loaded.max_tokens
            )
            self.location = str(self._loaded.placement)

    def check(self, *needs: Ability) -> None:
        if "tokens" in needs:
            self.token_tower(full_precision=False)
        if "texts" in needs and self._is_dino:
            raise self._unable("reads no text")
        if "images" in needs and not (self._is_clip or self._is_dino):
            raise self._unable("is for text alone, and cannot see pictures")

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> Embeddings:
        self.check("texts")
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

    def embed_images(self, images: Sequence[Image]) -> torch.Tensor:
        self.check("images")
        return self._images.embed(images)

    def token_tower(self, full_precision: bool) -> NoReturn:
        raise self._unable("cannot be searched for words")

    @cached_property
    def _images(self) -> ImageVectors:
        """Loaded on first use: refining a poem needs CLIP's text half alone."""
        from transformers import AutoImageProcessor, AutoModel, CLIPVisionModelWithProjection

        folder, runtime = self._folder, self._runtime
        if self._is_clip:
            config = self._config.vision_config
            config.projection_dim = self._config.projection_dim
            model = load_weights(CLIPVisionModelWithProjection, folder, _JOB, config=config)
        else:
            model = load_weights(AutoModel, folder, _JOB)
        with explained(folder, _JOB):
            processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        placement = runtime.place(model)
        field = "image_embeds" if self._is_clip else "pooler_output"

        def encode(images: Sequence[Image]) -> torch.Tensor:
            return model(**processor(list(images), return_tensors="pt").to(placement.device))[field]

        return ImageVectors(encode, placement, runtime)

    def _unable(self, lack: str) -> ModelError:
        return ModelError(
            f"The embedder {self.name} {lack}. Set model in Load Embedder (or --embedder) to a "
            f"CLIP model in the open_clip format, such as {DEFAULT.clip_model}.",
            about="embedder",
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
