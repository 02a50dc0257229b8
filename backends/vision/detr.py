"""DETR: a light detector that knows a fixed list of classes."""

from collections.abc import Sequence
from pathlib import Path

import torch
from PIL.Image import Image

from ...core.errors import InputError
from ...core.images import fingerprint
from ...core.matching import key_of, places
from ...core.protocols import Detections, Runtime
from ...core.words import words
from ..devices import WORKING_BYTES, arithmetic, wide_dtype
from ..pretrained import load_weights
from . import DETECTOR_JOB
from .pixels import corners, detector_pixels

# DETR's usual threshold and Grounding DINO's. The odds are shifted so that one meets the other.
_CONFIDENT = 0.5, 0.3
# DETR has an answer for "nothing here", so it seldom gives an absent class even this chance.
_FAINTEST = 0.1
# It also boxes one object several times, with lesser chances. Both were tuned by `bench checks`.
_LIKELY, _SURE = 0.2, 0.85
_ALSO_CALLED = {
    "airplane": ["aeroplane", "plane"],
    "bicycle": ["bike"],
    "cat": ["kitten"],
    "cell phone": ["phone", "cellphone", "smartphone"],
    "couch": ["sofa"],
    "cup": ["mug", "teacup"],
    "dining table": ["table"],
    "dog": ["puppy"],
    "donut": ["doughnut"],
    "hair drier": ["hair dryer", "hairdryer"],
    "motorcycle": ["motorbike", "motor bike"],
    "person": ["man", "woman", "child", "boy", "girl"],
    "potted plant": ["plant", "houseplant"],
    "refrigerator": ["fridge"],
    "remote": ["remote control"],
    "sports ball": ["ball"],
    "truck": ["lorry"],
    "tv": ["television"],
}
# DETR cannot tell these from the rest of their class.
_NARROWER = {"man", "woman", "child", "boy", "girl", "kitten", "puppy"}
# COCO's list names these, but its pictures label none of them, so DETR never finds one.
_UNTRAINED = {"n/a", "street sign", "hat", "shoe", "eye glasses", "plate", "mirror", "window"}
_UNTRAINED |= {"desk", "door", "blender", "hair brush"}


def as_score(chances: torch.Tensor) -> torch.Tensor:
    chance, score = torch.tensor(_CONFIDENT).logit()
    return torch.sigmoid(chances.logit() - chance + score)


class Detr:
    has_fixed_classes = True

    def __init__(self, name: str, folder: Path, runtime: Runtime) -> None:
        from transformers import AutoConfig, DetrForObjectDetection

        self.name = name
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        config.use_pretrained_backbone = False  # transformers 4 would fetch one, to overwrite it.
        self._model = load_weights(DetrForObjectDetection, folder, DETECTOR_JOB, config=config)
        self._model.to(memory_format=torch.channels_last)
        self._placement = runtime.place(self._model)
        self._model.model.backbone.to(wide_dtype(self._placement))
        self.location = str(self._placement)
        labels = {label.lower(): index for index, label in config.id2label.items()}
        is_coco = len(config.id2label) == 91
        self._labels = {k: v for k, v in labels.items() if not (is_coco and k in _UNTRAINED)}
        self._last: tuple[bytes, torch.Tensor, torch.Tensor] | None = None

    def check(self, names: Sequence[str]) -> None:
        labels = [self._label(name) for name in names]
        if len(set(labels)) < len(labels):
            raise InputError(
                f"To {self.name}, {' and '.join(map(repr, names))} are both {labels[0]!r}. Name "
                "other objects, or set detector in Load Detector (or --detector) to Grounding DINO."
            )

    def knows(self, name: str) -> bool:
        others = (other for label in self._labels for other in _ALSO_CALLED.get(label, ()))
        return key_of(name) in map(key_of, {*self._labels, *others} - _NARROWER)

    def detect(self, image: Image, names: Sequence[str]) -> Detections:
        """It finds all its classes at once, so other names for the same picture cost nothing."""
        key = fingerprint(image)
        if self._last is None or self._last[0] != key:
            self._last = key, *self._run(image)
        _, boxes, chances = self._last
        chances = chances * (chances == chances.amax(-1, keepdim=True))
        own = chances[:, [self._labels[self._label(name)] for name in names]]
        scores = as_score(own)
        thresholds = as_score(torch.tensor([_FAINTEST, _LIKELY, _SURE])).tolist()
        return Detections(boxes, scores.amax(-1), scores, *thresholds)

    @torch.no_grad()
    def _run(self, image: Image) -> tuple[torch.Tensor, torch.Tensor]:
        self._placement.load(WORKING_BYTES)
        device, pixels = self._placement.device, detector_pixels(image)
        with arithmetic(device, wide_dtype(self._placement)):
            output = self._model(pixels.to(device, memory_format=torch.channels_last))
        chances = output.logits[0].float().softmax(-1)[:, :-1]
        return corners(output.pred_boxes[0], image), chances.cpu()

    def _label(self, name: str) -> str:
        """The class that the name ends in: a red sports car is a car."""
        called = {other: label for label in self._labels for other in _ALSO_CALLED.get(label, ())}
        called |= {label: label for label in self._labels}
        for each in sorted(called, key=lambda each: -len(words(each))):
            if any(run.stop == len(words(name)) for run in places(each, name)):
                return called[each]
        known = ", ".join(sorted(self._labels))
        raise InputError(
            f"{self.name} does not know {name!r}. Set detector in Load Detector (or --detector) to "
            f"Grounding DINO, which takes any name, or use one of: {known}.",
            about="small",
        )
