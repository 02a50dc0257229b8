"""Eq. 2 and 3, and the operations on boxes and masks."""

from typing import Literal

import torch
from PIL import Image
from torch import Tensor
from torchvision.ops import batched_nms, nms

from ...core.protocols import Detections
from .settings import GREATER, LOWER, PENALTY, SizeSettings

Regime = Literal["lower", "greater", "one_object"]

# Boxes that overlap this much are one object, under one name or under both.
_SAME_NAME_OVERLAP, _ANY_NAME_OVERLAP = 0.5, 0.9
_MOST_BOXES = 32
_NEARLY = 0.8


def size_score(small_area: int, big_area: int, clip: float) -> float:
    """Eq. 3. A missing object has the area 0."""
    if missing := [small_area, big_area].count(0):
        return -clip * (1 + PENALTY) ** missing
    if small_area > big_area:
        return min(clip, small_area / big_area)
    return max(-clip, -big_area / small_area)


def regime_of(similarity: float, settings: SizeSettings) -> Regime:
    """Eq. 2."""
    if similarity >= settings.both_cutoff:
        return "lower"
    return "greater" if similarity >= settings.one_cutoff else "one_object"


def confident(found: Detections, regime: Regime) -> Tensor:
    """The indices of the boxes that pass the regime's thresholds, the surest first."""
    box_threshold, text_threshold = LOWER if regime == "lower" else GREATER
    passes = (found.box_scores > box_threshold) & (found.name_scores.amax(-1) > text_threshold)
    order = found.box_scores.argsort(descending=True, stable=True)
    return order[passes[order]]


def faint(found: Detections, label: int) -> Tensor:
    """The indices of a name's best box and those nearly as good, unless they are noise."""
    scores = found.name_scores[:, label]
    best = float(scores.max()) if len(scores) else 0
    return ((scores > found.faintest) & (scores >= _NEARLY * best)).nonzero()[:, 0]


def distinct(found: Detections, indices: Tensor) -> Tensor:
    """Without duplicate boxes, which exclusive masks would shave to slivers."""
    boxes, scores = found.boxes[indices], found.box_scores[indices]
    kept = batched_nms(boxes, scores, found.name_scores[indices].argmax(-1), _SAME_NAME_OVERLAP)
    return indices[kept[nms(boxes[kept], scores[kept], _ANY_NAME_OVERLAP)]]


def largest(found: Detections, indices: Tensor) -> Tensor:
    """Of a crowd, the largest boxes of each name: only the largest mask counts."""
    sides = found.boxes[indices, 2:] - found.boxes[indices, :2]
    order = sides.prod(-1).argsort(descending=True, stable=True)
    labels = found.name_scores[indices[order]].argmax(-1)
    kept = torch.cat([order[labels == label][: _MOST_BOXES // 2] for label in (0, 1)])
    return indices[kept.sort().values]


def exclusive(masks: Tensor) -> Tensor:
    """Boolean masks [n, height, width] in which a shared pixel stays with the smallest."""
    result, taken = torch.zeros_like(masks), masks.new_zeros(masks.shape[1:])
    for index in areas(masks).argsort(stable=True):
        result[index] = masks[index] & ~taken
        taken |= masks[index]
    return result


def areas(masks: Tensor) -> Tensor:
    return masks.count_nonzero((1, 2))


def cut_out(image: Image.Image, mask: Tensor) -> Image.Image:
    """The masked part in the middle of a white square, so that an embedder's crop loses none."""
    stencil = Image.fromarray(mask.numpy())
    box = stencil.getbbox()
    part = image.crop(box)
    side = round(1.15 * max(part.size))
    square = Image.new("RGB", (side, side), "white")
    square.paste(part, ((side - part.width) // 2, (side - part.height) // 2), stencil.crop(box))
    return square
