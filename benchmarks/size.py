"""Scoring a picture, against a plain float32 pipeline with one detector pass for each name.

Both sides run the same refinements with real DETR and SAM. Each picture is new to both.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image
from transformers import SamImageProcessor, SamModel, SamProcessor

from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.backends.store import find_model
from prompt_atelier.backends.vision import load_detector, load_segmenter
from prompt_atelier.backends.vision.detr import Detr
from prompt_atelier.backends.vision.pixels import corners, detector_pixels
from prompt_atelier.core.names import Pair
from prompt_atelier.core.presets import SMALL
from prompt_atelier.core.protocols import Detections, Runtime
from prompt_atelier.evaluators.finder import Finder
from prompt_atelier.evaluators.size.scorer import SizeScorer
from testbed.fakes import Float32Runtime
from testbed.world.sizes import street

from .coco import read_photos


class PlainDetr(Detr):
    def __init__(self, runtime: Runtime) -> None:
        from transformers import DetrForObjectDetection

        folder = find_model(SMALL.detector, runtime)
        super().__init__("plain", folder, runtime)
        self._plain = DetrForObjectDetection.from_pretrained(folder).to(runtime.device)

    def detect(self, image: Image, names: Sequence[str]) -> Detections:
        for _ in names:
            self._last = None
            found = super().detect(image, names)
        return found

    @torch.no_grad()
    def _run(self, image: Image) -> tuple[torch.Tensor, torch.Tensor]:
        output = self._plain(detector_pixels(image).to(self._plain.device))
        return corners(output.pred_boxes[0], image), output.logits[0].softmax(-1)[:, :-1].cpu()


class PlainSam:
    name = "plain"

    def __init__(self, runtime: Runtime) -> None:
        folder = find_model(SMALL.segmenter, runtime)
        self._model = SamModel.from_pretrained(folder).to(runtime.device)
        self._processor = SamProcessor(SamImageProcessor.from_pretrained(folder))

    @torch.no_grad()
    def segment(self, image: Image, boxes: torch.Tensor) -> torch.Tensor:
        if not len(boxes):
            return torch.zeros(0, image.height, image.width, dtype=torch.bool)
        inputs = self._processor(image, input_boxes=[boxes.tolist()], return_tensors="pt")
        logits = self._model(**inputs.to(self._model.device), multimask_output=False).pred_masks
        sizes = inputs["original_sizes"], inputs["reshaped_input_sizes"]
        return self._processor.post_process_masks(logits, *sizes)[0][:, 0].cpu()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, nargs="?", help="Photos, as for verdicts.")
    parser.add_argument("--pictures", type=int, default=4)
    parser.add_argument("--float32", action="store_true", help="As without bfloat16.")


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    runtime = Float32Runtime() if arguments.float32 else StandaloneRuntime()
    ours = Finder(load_detector(SMALL.detector, runtime), load_segmenter(SMALL.segmenter, runtime))
    finders, drawn = (
        (ours, Finder(PlainDetr(runtime), PlainSam(runtime))),
        Pair("stop sign", "clock"),
    )
    _compare("warm-up", finders, [(street(99, 99), drawn)])
    if arguments.folder:
        photos = [each for each in read_photos(arguments.folder)[1::2] if each.pairs]
        cases = [(each.image, Pair(*each.pairs[0])) for each in photos[: arguments.pictures]]
        yield _compare("photos", finders, cases)
    else:
        radii = range(60, 60 + 25 * arguments.pictures, 25)
        yield _compare("drawings", finders, [(street(200 - n, n), drawn) for n in radii])


def _compare(
    name: str, finders: Sequence[Finder], cases: list[tuple[Image, Pair]]
) -> dict[str, Any]:
    seconds, same, overlaps = [0.0, 0.0], 0, []
    for image, pair in cases:
        found = []
        for side, finder in enumerate(finders):
            start = time.perf_counter()
            found.append(SizeScorer(pair, finder).measure(image))
            seconds[side] += (time.perf_counter() - start) / len(cases)
        ours, plain = found
        same += (ours.passed, ours.score > 0) == (plain.passed, plain.score > 0)
        overlaps.append(float((ours.masks & plain.masks).sum() / (ours.masks | plain.masks).sum()))
    return {
        "case": f"{len(cases)} {name}, for each",
        "ours_s": round(seconds[0], 2),
        "baseline_s": round(seconds[1], 2),
        "ratio": round(seconds[1] / seconds[0], 2),
        "same_verdicts": same,
        "mask_iou": round(float(torch.tensor(overlaps).nanmean()), 4),
    }
