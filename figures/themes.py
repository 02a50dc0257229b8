"""The colours of a page."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Theme:
    paper: str
    ink: str
    faint: str
    accent: str
    card: str


THEMES = {
    "paper": Theme("#f6f1e7", "#27221d", "#675d51", "#a4482c", "#ebe3d3"),
    "night": Theme("#15171c", "#ece7dc", "#a9a69e", "#d9a85b", "#22252d"),
    "white": Theme("#ffffff", "#161616", "#5f5f5f", "#5f5f5f", "#f1f1f1"),
}
