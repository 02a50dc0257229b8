"""Defaults for checking and retrying, read by both the widgets and the flags."""

from pydantic import Field

from ...core import limits
from ...core.settings import Settings


class CheckSettings(Settings):
    outline_all: bool = Field(
        default=False,
        description="Outline every object that is found, for exact masks. Off, an object is only "
        "boxed unless a check of colour or size needs its outline, which is much quicker.",
    )


class RetrySettings(Settings):
    budget: int = Field(
        default=8,
        ge=1,
        le=limits.IMAGES,
        description="The most pictures to try. It stops at the first that passes its checks.",
    )
    prune: bool = Field(
        default=False,
        description="Check a quick sketch first, and do not paint a seed that fails it. It needs "
        "16 steps or more, and suits counts and positions, not lettering or fine detail.",
    )
