"""Text and image embeddings from a CLIP model in the open_clip format."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image

from ..core.images import on_all_cores
from ..core.protocols import Ability, Embeddings, Runtime, TokenTower
from .checkpoints import without_initial_weights
from .clip_text import OpenClipTower, encode_tokens
from .cpu_linear import speed_up
from .devices import WORKING_BYTES, weight_bytes, wide_dtype
from .image_vectors import ImageVectors
from .load_errors import explained

_TEXT_BATCH = 64


class OpenClipEmbedder:
    def __init__(self, name: str, folder: Path, runtime: Runtime) -> None:
        import open_clip

        self.name = name
        with explained(folder, "the embedder"):
            self._model, self._preprocess = _load(folder)
        self._tokenizer = open_clip.SimpleTokenizer()
        self._runtime = runtime
        self._placement = runtime.place(self._model)
        if self._placement.device.type == "cpu" and self._placement.fast_dtype == torch.float32:
            for name, part in self._model.visual.named_modules():
                if name.endswith(".mlp"):  # torch's attention layer reads its weights itself.
                    speed_up(part)
        self._images = ImageVectors(self._encode_images, self._placement, runtime)
        self.location = str(self._placement)

    def check(self, *needs: Ability) -> None:
        """It has every ability."""

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> Embeddings:
        self._placement.load(WORKING_BYTES)
        tokenizer, room = self._tokenizer, self._model.context_length - 2
        start, end = tokenizer.sot_token_id, tokenizer.eot_token_id
        bodies = [[token for token in tokenizer.encode(text) if token < start] for text in texts]
        vectors = []
        for first in range(0, len(texts), _TEXT_BATCH):
            self._runtime.check_cancel()
            rows = [
                torch.tensor([start, *body[:room], end]) for body in bodies[first:][:_TEXT_BATCH]
            ]
            tokens = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
            vectors.append(encode_tokens(self._model, tokens.to(self._placement.device)).cpu())
        return Embeddings(torch.cat(vectors), tuple(len(body) > room for body in bodies))

    def embed_images(self, images: Sequence[Image]) -> torch.Tensor:
        return self._images.embed(images)

    def _encode_images(self, images: Sequence[Image]) -> torch.Tensor:
        pixels = torch.stack(on_all_cores(self._preprocess, images))
        return self._model.encode_image(pixels.to(self._placement.device))

    @contextmanager
    def token_tower(self, full_precision: bool) -> Iterator[TokenTower]:
        self._placement.load(weight_bytes(self._model.transformer) + WORKING_BYTES)
        dtype = torch.float32 if full_precision else wide_dtype(self._placement)
        with torch.inference_mode(False), torch.enable_grad():
            yield OpenClipTower(self._model, self._tokenizer, dtype, self._runtime.cuda_graphs)


def _load(folder: Path) -> tuple[Any, Any]:
    import open_clip

    config = json.loads((folder / "open_clip_config.json").read_text(encoding="utf-8"))["model_cfg"]
    text = config["text_cfg"]
    # The other kinds download further models or code, or read tokens in both directions.
    plain = {"context_length", "vocab_size", "width", "heads", "layers", "mlp_ratio"}
    if config.get("custom_text") or not text.keys() <= plain:
        raise ValueError("its text tower is not CLIP's own (SigLIP and multilingual models differ)")
    if config["vision_cfg"].get("timm_model_pretrained") or ":" in str(
        config["vision_cfg"].get("timm_model_name")
    ):
        raise ValueError("its image tower would be fetched from elsewhere")
    with without_initial_weights():
        model, _, preprocess = open_clip.create_model_and_transforms(
            f"local-dir:{folder}", require_pretrained=True
        )
    return model.eval().requires_grad_(False), preprocess
