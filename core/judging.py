"""What every kind of judge says about a picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from PIL.Image import Image


@dataclass(frozen=True)
class Finding:
    sentence: str
    """For an artist to read."""
    regions: Sequence[tuple[str, Image]] = ()
    """The masks behind it, each with a label."""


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
