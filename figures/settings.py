"""How a storyboard page looks."""

from typing import Literal

from pydantic import Field

from ..core.settings import Settings


class PageSettings(Settings):
    columns: int = Field(
        default=0, ge=0, le=8, description="Panels in a row. 0 picks what fills the page best."
    )
    theme: Literal["paper", "night", "white"] = Field(
        default="paper", description="The colours of the page."
    )
    panel_width: int = Field(
        default=768, ge=256, le=2048, description="The width of each panel on the page, in pixels."
    )
    panels_per_page: int = Field(
        default=12, ge=1, le=24, description="A longer story is spread evenly over several pages."
    )
