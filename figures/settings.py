"""How a storyboard page and a book look."""

from typing import Literal

from pydantic import Field

from ..core.settings import Settings

BUNDLED_FONT = "Vollkorn"
TRIMS = ("8.5x8.5in", "8x8in", "8x10in", "8.5x11in", "11x8.5in", "6x9in", "210x210mm", "210x297mm")
_FONT_HELP = "The name of an installed font. Others fill in the characters that it lacks."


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
    font: str = Field(default=BUNDLED_FONT, max_length=200, description=_FONT_HELP)


class BookSettings(Settings):
    layout: Literal["verse_beneath", "facing_page", "grid"] = Field(
        default="verse_beneath",
        description="verse_beneath sets each picture above its verse. facing_page fills a page "
        "with the picture, opposite its verse. grid is a storyboard, six panels to a page.",
    )
    text_size: float = Field(
        default=16,
        ge=7,
        le=72,
        description="In points. Less is used if the longest verse needs it.",
    )
    page_dpi: int = Field(
        default=100, ge=10, le=300, description="For the pages as pictures. The PDF is unaffected."
    )
