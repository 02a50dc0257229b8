"""The objects in one picture: detected once, and outlined only when that is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from PIL import Image
from torchvision.ops import nms

from ...core.judging import Box, Region
from ...core.protocols import Detections
from ..finder import Finder, working_copy
from .colours import colours_of
from .kinds import Thing

_SAME_OBJECT_OVERLAP = 0.8
_PEOPLE = {"man", "woman", "child", "boy", "girl", "baby", "kid", "lady", "adult", "teenager"}


@dataclass
class Seen:
    name: str
    box: Box
    """In the picture as it was given."""
    is_sure: bool
    is_likely: bool
    """Enough to say that there is one at all."""
    mask: Image.Image | None = None
    colours: list[str] = field(default_factory=list)

    @property
    def area(self) -> int:
        """Of its outline."""
        assert self.mask
        return self.mask.histogram()[-1]

    @property
    def region(self) -> Region:
        return Region(self.name, self.box, self.mask)


class Sighting:
    def __init__(self, image: Image.Image, names: Sequence[str], finder: Finder) -> None:
        self._image, self._finder = working_copy(image), finder
        self._scale = image.width / self._image.width
        found = finder.detector.detect(self._image, names)
        self._seen = {
            name: self._objects(name, found, [_includes(name, other) for other in names])
            for name in names
        }

    def objects(self, thing: Thing) -> list[Seen]:
        """All that may be `thing`, the surest first."""
        seen = self._seen[thing.name]
        if thing.colour:
            seen = [
                each for each in self.outlined(_sure_or_best(seen)) if thing.colour in each.colours
            ]
        return seen

    def candidates(self, thing: Thing) -> list[Seen]:
        """Those that are sure, or failing that the detector's best guess."""
        return _sure_or_best(self.objects(thing))

    def outlined(self, objects: list[Seen]) -> list[Seen]:
        if new := [each for each in objects if each.mask is None]:
            boxes = torch.tensor([each.box for each in new]) / self._scale
            masks = self._finder.segmenter.segment(self._image, boxes)
            for each, mask in zip(new, masks, strict=True):
                each.mask = Image.fromarray(mask.numpy())
                each.colours = colours_of(self._image, each.mask)
        return objects

    def _objects(self, name: str, found: Detections, labels: list[bool]) -> list[Seen]:
        """The boxes of these labels that are no noise and no duplicate, the surest first."""
        scores = found.name_scores[:, labels].amax(-1)
        boxes, scores = found.boxes[scores > found.faintest], scores[scores > found.faintest]
        seen = []
        for index in nms(boxes, scores, _SAME_OBJECT_OVERLAP).tolist():
            (left, top, right, bottom), score = (boxes[index] * self._scale).tolist(), scores[index]
            box = left, top, right, bottom
            seen.append(Seen(name, box, bool(score > found.sure), bool(score > found.likely)))
        return seen


def _includes(name: str, other: str) -> bool:
    """A detector gives each box to one name, but a child is a person too."""
    is_person = name == "person" and other.rpartition(" ")[2] in _PEOPLE
    return is_person or f" {other}".endswith(f" {name}")


def _sure_or_best(seen: list[Seen]) -> list[Seen]:
    return [each for each in seen if each.is_sure] or seen[:1]
