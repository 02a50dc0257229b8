"""Detectors and segmenters. A name that ends in .pth is one of the authors' own files."""

from ...core.protocols import Detector, Runtime, Segmenter
from ..load_errors import explained
from ..store import find_checkpoint, find_model

DETECTOR_JOB = "the detector"
SEGMENTER_JOB = "the segmenter"


def load_detector(name: str, runtime: Runtime) -> Detector:
    from transformers import AutoConfig

    from . import detr, grounding_dino, original_dino

    if _is_original(name):
        return original_dino.OriginalDino(find_checkpoint(name, "grounding-dino", runtime), runtime)
    folder = find_model(name, runtime)
    with explained(folder, DETECTOR_JOB):
        kind = AutoConfig.from_pretrained(folder, trust_remote_code=False).model_type
        if kind not in ("detr", "grounding-dino", "mm-grounding-dino"):
            raise ValueError("it is neither Grounding DINO nor DETR")
    return (detr.Detr if kind == "detr" else grounding_dino.GroundingDino)(name, folder, runtime)


def load_segmenter(name: str, runtime: Runtime) -> Segmenter:
    from . import sam

    if _is_original(name):
        return sam.original_sam(find_checkpoint(name, "sams", runtime), runtime)
    return sam.transformers_sam(name, find_model(name, runtime), runtime)


def _is_original(name: str) -> bool:
    return name.strip().lower().endswith(".pth")
