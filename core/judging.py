"""What every kind of judge says about a picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from PIL.Image import Image, Resampling, new

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""


@dataclass(frozen=True)
class Region:
    """Where something is in a picture. It has a box, a mask, or both."""

    label: str
    box: Box | None = None
    mask: Image | None = None

    def stencil(self, size: tuple[int, int]) -> Image:
        """In mode L, for a picture of `size`: the mask, or failing that the filled box."""
        if self.mask:
            return self.mask.convert("L").resize(size, Resampling.BILINEAR)
        stencil = new("L", size)
        if self.box:
            left, top, right, bottom = map(round, self.box)
            stencil.paste(255, (left, top, right, bottom))
        return stencil


@dataclass(frozen=True)
class Finding:
    sentence: str
    """For an artist to read."""
    regions: Sequence[Region] = ()
    passed: bool | None = None
    """None for a remark, which decides nothing."""


@dataclass(frozen=True)
class Verdict:
    passed: bool
    score: float
    """Higher is better."""
    findings: Sequence[Finding]
    tie_break: float = 0
    """Among equal scores, higher came closer to passing."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """The judge's own figures, for a report."""

    @property
    def text(self) -> str:
        return " ".join(finding.sentence for finding in self.findings)

    def report(self) -> dict[str, Any]:
        score = round(self.score, 4)
        return {"score": score, "passed": self.passed, "verdict": self.text, **self.details}


class Judge(Protocol):
    def judge(self, images: Sequence[Image]) -> list[Verdict]: ...
