"""A plain list of scenes, with no poem and no language model."""

from dataclasses import dataclass, replace

import regex

from ...core import limits
from ...core.errors import InputError
from .cast import Cast, read_cast
from .lines import DIVIDER, without_markdown, written_lines
from .presence import named_in, present_in

_NUMBER = (
    r"(?:#?\d{1,3}(?:\.\d{1,2})?[a-z]?|one|two|three|four|five|six|seven|eight|nine|ten|eleven"
    r"|twelve)\b"
)
_LABEL = rf"(?:scene|panel|shot|page|frame|spread|image|picture) ?{_NUMBER}"
_LABELS = rf"{_LABEL}(?:,? {_LABEL})*"
_NUMBERING = regex.compile(
    rf"^(?:\[{_LABELS}\] ?|{_LABELS}(?: ?[.:：)–—-] ?|$| (?=(?-i:\p{{Lu}})|\())"
    r"|[(#]?\d{1,3}(?:[.:)](?: |$|(?=\p{L}))|[、：）] ?| [–—-] (?!\d))|#\d{1,3} )",
    regex.IGNORECASE,
)
_BRACKETED_SHOT = regex.compile(r"^\(([^()]+)\): ?")
_HEADING = regex.compile(rf"(?:act|chapter|part) (?:{_NUMBER}|[IVX]+)[.:]?|title:.*", regex.I)
_SHOT = regex.compile(
    r"^(?:extreme |medium )?(?:close[- ]?up|(?:wide|long|medium|establishing|aerial|overhead) shot"
    r"|(?:low|high)[- ]angle(?: shot)?|bird['’]s[- ]eye view|over the shoulder|wide|pov|e?cu|[mw]s)"
    r"(?: ?[:：—] ?| [–-] )(?=\S)",
    regex.IGNORECASE,
)


@dataclass(frozen=True)
class Scene:
    scene: str
    caption: str
    """The scene without a direction for the camera, such as "Close-up:"."""
    prompt: str
    characters: tuple[str, ...]
    named: tuple[str, ...]
    """Those of them who would be here whatever the scene's number."""


@dataclass(frozen=True)
class SceneList:
    scenes: list[Scene]
    given: Cast
    """As the artist typed it."""
    notes: list[str]
    """What was read as something other than it might have been."""


def read_scenes(text: str, cast_text: str) -> SceneList:
    """One scene to a line. A character is in the scenes that name them, and those listed."""
    limits.check_limit(len(text), limits.POEM_CHARACTERS, "characters in the scenes", "Split them.")
    captions, skipped = [], []
    for line in written_lines(text):
        caption = without_markdown(_NUMBERING.sub("", without_markdown(line.text)))
        is_heading = _HEADING.fullmatch(caption) or line.text == f"# {caption}"
        if caption and not (is_heading or DIVIDER.fullmatch(line.text)):
            captions.append(_BRACKETED_SHOT.sub(r"\1: ", caption))
        else:
            skipped.append(f"{line.text} (line {line.number})")
    if not captions:
        raise InputError("There are no scenes. Write one to a line.")
    limits.check_limit(len(captions), limits.PANELS, "scenes", "Split the story.")

    given = read_cast(cast_text, len(captions)) or Cast("", ())
    present, doubts = present_in(captions, given.characters)
    placed = tuple(
        replace(each, panels=frozenset(n for n, here in enumerate(present, 1) if each in here))
        for each in given.characters
    )
    cast = replace(given, characters=placed)
    notes = [f"Not scenes: {', '.join(skipped)}"] if skipped else []
    notes += [
        f"No scene names {each.name}, who is in no panel. Name them in a scene, or write "
        f"'{each.name} (all):' or '{each.name} (panels 1, 2):'."
        for each in placed
        if not each.panels
    ]
    scenes = []
    for n, (text, here) in enumerate(zip(captions, present, strict=True), 1):
        by_name = named_in(text, given.characters)
        named = tuple(c.name for c in here if c in by_name or n not in (c.panels or ()))
        names = tuple(c.name for c in here)
        scenes.append(Scene(text, _caption(text), cast.prompt(n, text), names, named))
    return SceneList(scenes, given, [*given.notes, *notes, *doubts])


def _caption(scene: str) -> str:
    caption = _SHOT.sub("", scene)
    return scene if caption == scene else caption[0].upper() + caption[1:]
