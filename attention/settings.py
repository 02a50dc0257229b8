"""Defaults for consistent self-attention, which follow StoryDiffusion (Zhou et al. 2024)."""

from pydantic import Field

from ..core import limits
from ..core.settings import Settings


class AttentionSettings(Settings):
    rate: float = Field(
        default=0.5,
        ge=0,
        le=1,
        description="How much of each reference panel the others look at. Higher makes the panels "
        "more alike. 0 turns the patch off.",
    )
    references: int = Field(
        default=2,
        ge=0,
        le=limits.PANELS,
        description="How many panels, counted from the first, the others borrow from. "
        "0 lets every panel borrow from all the others, which is slower.",
    )
    start: float = Field(
        default=0.1,
        ge=0,
        le=1,
        description="The share of the steps that run unpatched first, while each panel finds its "
        "own layout.",
    )

    def is_active(self, step: int, steps: int) -> bool:
        """Whether panels share tokens at `step`, counted from 0. The plain steps round down."""
        return self.rate > 0 and step >= int(self.start * steps + 1e-6)
