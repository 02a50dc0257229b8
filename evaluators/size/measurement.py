"""What was found in one picture, in numbers and in an artist's words."""

from dataclasses import dataclass

from PIL import Image
from torch import Tensor

from ...core.judging import Finding, Region, Verdict
from ...core.names import Pair
from .formulas import Regime


@dataclass(frozen=True)
class Measurement:
    pair: Pair
    score: float
    passed: bool
    masks: Tensor
    """[2, height, width], boolean: the small object's largest mask, and the big one's."""
    areas: tuple[int, int]
    regime: Regime
    similarity: float | None
    relabelled: int
    pass_ratio: float
    remarks: tuple[str, ...]
    """A sentence for each region that was filtered, relabelled or only guessed."""

    @property
    def comparison(self) -> str:
        (small, big), (small_area, big_area) = self.pair.names, self.areas
        missing = [name for name, area in zip((small, big), self.areas, strict=True) if not area]
        if missing:
            return f"Fails: no {' and no '.join(missing)} was measured."
        ratio = small_area / big_area
        share = f"{ratio:.2f} times" if ratio >= 1 else f"only {ratio:.0%} of"
        outcome = "Passes" if self.passed else "Fails"
        return f"{outcome}: the {small} covers {share} the area of the {big}."

    @property
    def verdict(self) -> Verdict:
        (small, big), (small_area, big_area) = self.pair.names, self.areas
        regions = [
            Region(
                f"{name}: {f'{area:,} px' if area else 'not found'}",
                mask=Image.fromarray(mask.numpy()),
            )
            for name, area, mask in zip(self.pair.names, self.areas, self.masks, strict=True)
        ]
        need = f"To pass, the {small} must cover {self.pass_ratio:g} times the {big}'s area."
        findings = [
            Finding(self.comparison, regions, self.passed),
            *map(Finding, [need, *self.remarks]),
        ]
        details = {
            "small_area": small_area,
            "big_area": big_area,
            "thresholds": self.regime,
            "similarity": self.similarity,
            "relabelled": self.relabelled,
        }
        ratio = small_area / big_area if big_area else 0  # The score is clipped, and this is not.
        return Verdict(self.passed, self.score, findings, ratio, details)
