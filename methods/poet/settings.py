"""POET's defaults (section 3.4), read by both the widgets and the flags."""

from typing import Literal

from pydantic import Field

from ...core import limits
from ...core.settings import Settings

WEIGHT_DECAY = 0.1
BEST_RATING = 7


class InversionSettings(Settings):
    tokens: int = Field(
        default=15, ge=1, le=75, description="How many words, or pieces of words, to look for."
    )
    search_steps: int = Field(
        default=1000, ge=1, le=20_000, description="The most steps to search for."
    )
    patience: int = Field(
        default=300,
        ge=0,
        le=20_000,
        description="Stop after this many steps without a better score. 0 runs all the steps.",
    )
    restarts: int = Field(
        default=0,
        ge=0,
        le=64,
        description="How many searches run side by side; the best wins. 0 runs as many as the "
        "hardware takes with little delay.",
    )
    learning_rate: float = Field(
        default=0.1, ge=0.001, le=10, description="How far the search moves in one step."
    )
    batch: int = Field(
        default=2, ge=1, le=limits.IMAGES, description="How many pictures each step looks at."
    )
    vocabulary: Literal["words", "all_tokens"] = Field(
        default="words",
        description="words uses whole English words alone. all_tokens is the paper's way, and "
        "also gives fragments and symbols.",
    )
    polish: bool = Field(
        default=True,
        description="Also try swapping single words, which finds more traits and less noise. "
        "Off leaves the paper's search alone.",
    )
    full_precision: bool = Field(
        default=False,
        description="Search in float32 even where the hardware is faster in bfloat16.",
    )


class ExpansionSettings(Settings):
    candidates: int = Field(
        default=24,
        ge=1,
        le=limits.CANDIDATES,
        description="How many new prompts to write and render.",
    )
    keep: int = Field(
        default=10,
        ge=1,
        le=limits.CANDIDATES,
        description="How many of them to keep.",
    )
    faithfulness: float = Field(
        default=0.1,
        ge=0,
        le=10,
        description="The paper's lambda. Higher prefers prompts that stay close to your wording.",
    )
    spread: float = Field(
        default=1.0,
        ge=0,
        le=10,
        description="How much the kept pictures should differ from each other. 0 judges each "
        "alone, as the paper does.",
    )
    temperature: float = Field(
        default=0.8, ge=0, le=2, description="Higher gives bolder, less predictable prompts."
    )
    prune: bool = Field(
        default=False,
        description="Choose from quick sketches, and paint only those that are kept. It is "
        "quicker, and the set may be less varied. It needs 16 steps or more.",
    )


class Feedback(Settings):
    rating: int = Field(
        default=0,
        ge=0,
        le=BEST_RATING,
        description=f"How much you like the set, from 1 to {BEST_RATING}. 0 is no rating.",
    )
    most_liked: int = Field(
        default=0,
        ge=0,
        le=limits.CANDIDATES,
        description="Likes the picture with this number. On the canvas, clicking it does the same.",
    )
    least_liked: int = Field(
        default=0,
        ge=0,
        le=limits.CANDIDATES,
        description="Dislikes the picture with this number.",
    )
