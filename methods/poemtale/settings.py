"""PoemTale's defaults, read by both the widgets and the flags."""

from typing import Literal

from pydantic import Field

from ...core import limits
from ...core.settings import Settings


class SegmentSettings(Settings):
    panels: int = Field(
        default=0,
        ge=0,
        le=limits.PANELS,
        description="How many panels to cut the poem into. 0 lets the poem decide.",
    )
    min_lines: int = Field(
        default=3,
        ge=1,
        le=100,
        description="Avoid panels with fewer lines than this. A long line counts as several.",
    )
    max_lines: int = Field(
        default=10,
        ge=1,
        le=limits.POEM_LINES,
        description="Avoid panels with more lines than this. A long line counts as several.",
    )
    rule: Literal["whole_poem", "every_change"] = Field(
        default="whole_poem",
        description="whole_poem weighs stanzas, sentences, mood and names together. every_change "
        "is the paper's rule: cut wherever a tag changes, whatever the panel's size.",
    )


class RefineSettings(Settings):
    max_rounds: int = Field(
        default=6, ge=1, le=20, description="The most descriptions to write for one panel."
    )
    patience: int = Field(
        default=3,
        ge=1,
        le=20,
        description="A panel is done after this many rounds in a row without a better score.",
    )
    min_gain: float = Field(
        default=0.005,
        ge=0,
        le=1,
        description="A smaller rise in the score does not count as better.",
    )
    temperature: float = Field(
        default=0.7, ge=0, le=2, description="Higher gives bolder, less predictable descriptions."
    )
    copy_guard: bool = Field(
        default=True,
        description="Mark down descriptions for repeating the poem's phrases, and reject those "
        "that mostly do. Off, the score is the paper's plain similarity.",
    )
