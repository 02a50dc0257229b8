"""Text and image embeddings from a CLIP model in the open_clip format."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image

from ..core.images import flattened
from ..core.protocols import Embeddings, Runtime, TokenTower
from .clip_text import OpenClipTower, encode_tokens
from .pretrained import WORKING_BYTES, explained, fast_dtype, weight_bytes

_TEXT_BATCH = 64
_REMEMBERED_IMAGES = 1024


class OpenClipEmbedder:
    def __init__(self, name: str, folder: Path, runtime: Runtime) -> None:
        import open_clip

        self.name = name
        with explained(folder, "the embedder"):
            self._model, self._preprocess = _load(folder)
        self._tokenizer = open_clip.SimpleTokenizer()
        self._runtime = runtime
        self._to_device = runtime.manage(self._model)
        self._seen: dict[bytes, torch.Tensor] = {}

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> Embeddings:
        self._to_device(WORKING_BYTES)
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
            vectors.append(encode_tokens(self._model, tokens.to(self._runtime.device)).cpu())
        return Embeddings(torch.cat(vectors), tuple(len(body) > room for body in bodies))

    @torch.no_grad()
    def embed_images(self, images: Sequence[Image]) -> torch.Tensor:
        """An image that was embedded lately is not embedded again."""
        device, dtype = self._runtime.device, fast_dtype(self._runtime.device)
        keys = [_fingerprint(image) for image in images]
        new = list({k: i for k, i in zip(keys, images, strict=True) if k not in self._seen}.items())
        # Cancel is noticed between batches, and a CPU takes a second or more for each image.
        size = 2 if device.type == "cpu" else 16
        if new:
            self._to_device(WORKING_BYTES)
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            for first in range(0, len(new), size):
                batch_keys, batch = zip(*new[first : first + size], strict=True)
                pixels = torch.stack([self._preprocess(flattened(image)) for image in batch])
                vectors = self._model.encode_image(pixels.to(device)).float().cpu()
                unit = torch.nn.functional.normalize(vectors, dim=-1)
                self._seen.update(zip(batch_keys, unit, strict=True))
                self._runtime.progress("Reading pictures", first + len(batch), len(new))
        embedded = torch.stack([self._seen[key] for key in keys])
        self._seen = dict(list(self._seen.items())[-_REMEMBERED_IMAGES:])
        return embedded

    @contextmanager
    def token_tower(self, full_precision: bool) -> Iterator[TokenTower]:
        self._to_device(weight_bytes(self._model.transformer) + WORKING_BYTES)
        dtype = fast_dtype(self._runtime.device)
        # Unlike bfloat16, float16 loses small gradients.
        if full_precision or dtype != torch.bfloat16:
            dtype = torch.float32
        with torch.inference_mode(False), torch.enable_grad():
            yield OpenClipTower(self._model, self._tokenizer, dtype)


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
    with torch.random.fork_rng(devices=[]):
        model, _, preprocess = open_clip.create_model_and_transforms(f"local-dir:{folder}")
    return model.eval().requires_grad_(False), preprocess


def _fingerprint(image: Image) -> bytes:
    flat = flattened(image)
    return hashlib.sha256(repr(flat.size).encode() + flat.tobytes()).digest()
