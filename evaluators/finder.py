"""A detector with its segmenter, and the size at which they see a picture."""

from dataclasses import dataclass

from PIL import Image

from ..core.images import flattened
from ..core.protocols import Detector, Segmenter

# SAM sees no more than this, so a larger picture is measured at this size.
_WORKING_SIDE = 1024


@dataclass(frozen=True)
class Finder:
    detector: Detector
    segmenter: Segmenter

    @property
    def location(self) -> str:
        return getattr(self.detector, "location", "")


def working_copy(image: Image.Image) -> Image.Image:
    copy = flattened(image).copy()
    copy.thumbnail((_WORKING_SIDE, _WORKING_SIDE))
    return copy
