"""Sizes past which input is refused. They stand well above real use."""

from .errors import InputError

POEM_CHARACTERS = 50_000
POEM_LINES = 2_000
PANELS = 200
EARLIER_STORIES = 10
CAST_MEMBERS = 200
CAST_CHARACTERS = 20_000
PROMPT_CHARACTERS = 4_000
TITLE_CHARACTERS = 500
STORYBOARD_CHARACTERS = 400_000
IMAGES = 256
CANDIDATES = 128
PICKS = 256
RENDERED_PIXELS = 400_000_000
WORD_LIST_CHARACTERS = 10_000
PROFILE_CHARACTERS = 200_000
PAGE_PIXELS = 120_000_000
REQUIREMENTS = 200
REQUIREMENT_CHARACTERS = 500
CHECKS = 60
CHECK_CHARACTERS = 20_000
OVERLAYS = 400
TABLE_ROWS = 200_000
TURNS = 500
NAME_CHARACTERS = 80
DATA_CHARACTERS = 50_000_000
SESSION_CHARACTERS = 5_000_000


def check_limit(size: int, limit: int, what: str, remedy: str) -> None:
    """Refuse `size` past `limit`. `what` is plural, as in "lines in the poem"."""
    if size > limit:
        raise InputError(f"There are {size:,} {what}; the limit is {limit:,}. {remedy}")
