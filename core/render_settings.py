"""Sampler defaults for rendering outside ComfyUI."""

from pydantic import Field

from .settings import Settings


class RenderSettings(Settings):
    width: int = Field(default=0, ge=0, le=4096, description="Picture width. 0 is the model's own.")
    height: int = Field(
        default=0, ge=0, le=4096, description="Picture height. 0 is the model's own."
    )
    steps: int = Field(default=25, ge=1, le=500, description="Sampling steps.")
    cfg: float = Field(default=6.0, ge=0, le=100, description="How strictly to follow the prompt.")
    negative: str = Field(
        default="text, lettering, watermark, frame, blurry, deformed",
        max_length=2000,
        description="What no picture should show.",
    )
