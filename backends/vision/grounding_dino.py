"""Grounding DINO through transformers: finds any object by name, all names in one pass."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image

from ...core.errors import InputError
from ...core.protocols import Detections, Runtime
from ...core.words import words
from ..devices import WORKING_BYTES
from ..pretrained import load_pretrained
from . import DETECTOR_JOB
from .pixels import corners, detector_pixels


class Caption:
    """The names as one text, with the tokens that belong to each."""

    def __init__(self, names: Sequence[str], tokenizer: Any) -> None:
        # A full stop or a question mark inside a name would start another phrase.
        phrases = [" ".join(words(name.lower())) for name in names]
        self.text = " ".join(f"{phrase} ." for phrase in phrases)
        self._spans: list[slice] = []
        start = 1
        for name, phrase in zip(names, phrases, strict=True):
            tokens = tokenizer(phrase, add_special_tokens=False).input_ids
            if tokenizer.unk_token_id in tokens:
                raise InputError(f"Grounding DINO cannot read {name!r}. Name it in English.")
            self._spans.append(slice(start, start + len(tokens)))
            start += len(tokens) + 1

    def detections(self, logits: torch.Tensor, boxes: torch.Tensor, image: Image) -> Detections:
        """`logits` is [queries, tokens], and `boxes` is [queries, 4] as the model gives them."""
        chances = logits.float().sigmoid().cpu()
        # By its mean, "teddy bear" does not claim a plain bear through their shared word.
        means = torch.stack([chances[:, span].mean(-1) for span in self._spans], -1)
        peaks = torch.stack([chances[:, span].amax(-1) for span in self._spans], -1)
        own = peaks * (means == means.amax(-1, keepdim=True))
        return Detections(corners(boxes, image), chances.amax(-1), own)


class GroundingDino:
    has_fixed_classes = False

    def __init__(self, name: str, folder: Path, runtime: Runtime) -> None:
        from transformers import AutoModelForZeroShotObjectDetection as Model

        self.name = name
        # The custom kernels would be downloaded or compiled.
        self._loaded = load_pretrained(
            Model, folder, DETECTOR_JOB, runtime, disable_custom_kernels=True
        )
        self.location = str(self._loaded.placement)

    def check(self, names: Sequence[str]) -> None:
        Caption(names, self._loaded.tokenizer)

    def knows(self, name: str) -> bool:
        return name.isascii()

    @torch.no_grad()
    def detect(self, image: Image, names: Sequence[str]) -> Detections:
        loaded = self._loaded
        caption, device = Caption(names, loaded.tokenizer), loaded.placement.device
        loaded.placement.load(2 * WORKING_BYTES)
        text = loaded.tokenizer(caption.text, return_tensors="pt").to(device)
        output = loaded.model(pixel_values=detector_pixels(image).to(device), **text)
        return caption.detections(output.logits[0], output.pred_boxes[0], image)
