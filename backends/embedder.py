"""Text embeddings from a CLIP text tower or a sentence encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from ..core.protocols import Embeddings, Runtime
from .pretrained import explained, load_pretrained
from .store import find_model

_JOB = "the embedder"


class TransformersEmbedder:
    """CLIP models give their projected text vector; other encoders the mean of their tokens."""

    def __init__(self, name: str, runtime: Runtime) -> None:
        from transformers import AutoConfig, AutoModel, CLIPTextModelWithProjection

        self.name = name
        folder = find_model(name, runtime)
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
