"""How often the size score is right on photos, against plain DETR and SAM.

A pair of present objects is right if both are found and the larger one measures larger. A pair
with an absent object is right if that one is not found. Every second photo was used for tuning.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from PIL.Image import Image

from prompt_atelier.backends.embedder import load_embedder
from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.backends.vision import load_detector, load_segmenter
from prompt_atelier.core.names import Pair
from prompt_atelier.core.presets import SMALL
from prompt_atelier.core.protocols import Segmenter
from prompt_atelier.evaluators.finder import Finder
from prompt_atelier.evaluators.size.scorer import References, SizeScorer
from prompt_atelier.evaluators.size.settings import SizeSettings

from .coco import read_cut_outs, read_photos

# With nothing switched on, the scorer is the plain pipeline: each name's largest mask among the
# boxes above DETR's usual threshold of 0.5.
_PLAIN = "plain DETR and SAM"
_VARIANTS: dict[str, dict[str, bool]] = {
    _PLAIN: {"exclusive_masks": False, "second_look": False},
    "our defaults": {},
    "without the second look": {"second_look": False},
    "without exclusive masks": {"exclusive_masks": False},
    "with the tiny filter": {"tiny_filter": True},
    "with label verification by DINOv2": {"verify_labels": True},
}


class Remembering:
    """The variants ask for the same boxes again and again."""

    def __init__(self, segmenter: Segmenter) -> None:
        self.name, self._segmenter = segmenter.name, segmenter
        self._masks: dict[tuple[float, ...], torch.Tensor] = {}

    def segment(self, image: Image, boxes: torch.Tensor) -> torch.Tensor:
        keys = [tuple(box) for box in boxes.tolist()]
        new = [key for key in keys if key not in self._masks]
        masks = self._segmenter.segment(image, torch.tensor(new))
        self._masks.update(zip(new, masks, strict=True))
        return torch.stack([self._masks[key] for key in keys]) if keys else masks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="With images/ and instances.json.")


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    runtime, cut_outs = StandaloneRuntime(), read_cut_outs(arguments.folder)
    detector, sam = load_detector(SMALL.detector, runtime), load_segmenter(SMALL.segmenter, runtime)
    embedder = load_embedder(SMALL.image_embedder, runtime)
    right: dict[tuple[str, str], list[bool]] = defaultdict(list)
    for number, photo in enumerate(read_photos(arguments.folder)):
        finder, half = Finder(detector, Remembering(sam)), "held_out" if number % 2 else "tuning"
        with_absent = [(next(iter(photo.areas)), name) for name in photo.absent]
        for names in photo.pairs + with_absent:
            small, big = ([c for file, c in cut_outs[name] if file != photo.name] for name in names)
            for variant, changes in _VARIANTS.items():
                # Labels are verified against cut-outs from the other photos, where both have some.
                settings = SizeSettings(
                    **changes | ({} if small and big else {"verify_labels": False})
                )
                references = References(small, big, are_cut_out=True)
                scorer = SizeScorer(Pair(*names), finder, settings, embedder, references)
                larger, smaller = scorer.measure(photo.image).areas
                if names in with_absent:
                    right[variant, f"{half}_absent"].append(not smaller)
                else:
                    right[variant, f"{half}_pairs"].append(larger > smaller > 0)

    def errors(variant: str) -> float:
        return 1 - fmean(right[variant, "held_out_pairs"] + right[variant, "held_out_absent"])

    for variant in _VARIANTS:
        counts = {k: f"{sum(own)} of {len(own)}" for (v, k), own in right.items() if v == variant}
        ratio = round(errors(_PLAIN) / errors(variant), 2)
        yield {"case": variant, **dict(sorted(counts.items())), "ratio": ratio}
