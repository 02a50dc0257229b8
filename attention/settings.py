"""Defaults for consistent self-attention, which follow StoryDiffusion (Zhou et al. 2024)."""

from typing import Literal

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
        description="How many of a character's first panels the others borrow from. 0 lets every "
        "panel borrow from all the others, which is slower and needs them all in memory.",
    )
    start: float = Field(
        default=0.1,
        ge=0,
        le=1,
        description="The share of the steps that run unpatched first, while each panel finds its "
        "own layout.",
    )

    batch: int = Field(
        default=8,
        ge=1,
        le=limits.PANELS,
        description="How many panels the model works on at once, references included. Lower it "
        "if memory runs out. The pictures stay the same.",
    )

    def rate_at(self, step: int, steps: int) -> float:
        return self.rate if self.is_active(step, steps) else 0

    def is_active(self, step: int, steps: int) -> bool:
        """Whether panels share tokens at `step`, counted from 0. The plain steps round down."""
        return self.rate > 0 and step >= int(self.start * steps + 1e-6)


class StoryAttention(AttentionSettings):
    """For a story that is corrected. Each reference is painted again beside a corrected panel."""

    references: int = Field(
        default=1,
        ge=0,
        le=limits.PANELS,
        description="How many of a character's first pictures the others borrow from. More make "
        "a correction slower. 0 is all the earlier ones.",
    )

    @property
    def lenders(self) -> int | None:
        """As the end of a slice."""
        return (self.references or None) if self.rate else 0


class SheetSettings(Settings):
    paint_sheets: bool = Field(
        default=False,
        description="Paint a sheet for each character who has none. A panel then follows the "
        "sheets of its characters, and no other panel.",
    )
    sheet_route: Literal["automatic", "reference pictures", "attention"] = Field(
        default="automatic",
        description="How the model sees a sheet. Choose reference pictures for Flux Kontext and "
        "Qwen-Image-Edit. Automatic is that for Flux.2, and attention for all others.",
    )
    likeness: float = Field(
        default=1,
        ge=0,
        le=4,
        description="With attention, how strongly a panel follows its sheets. Lower it if the "
        "pictures look harsh, or repeat the sheet's pose.",
    )

    @property
    def painter(self) -> str:
        """Those that decide a picture."""
        return f"{self.sheet_route} {self.likeness:g}"
