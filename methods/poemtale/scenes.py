"""A plain list of scenes, with no poem and no language model."""

from dataclasses import dataclass, replace

import regex

from ...core import limits
from ...core.errors import InputError
from .cast import Cast, read_cast
from .lines import DIVIDER, without_markdown, written_lines
from .presence import present_in

_LABEL = r"(?:scene|panel|shot|page|frame|spread) ?#?\d{1,3}[a-z]?"
_NUMBERING = regex.compile(
    rf"^(?:{_LABEL}(?: ?[.:：)–—-] ?|$)|"
    r"[(#]?\d{1,3}(?:[.:)](?: |$)|[、：）] ?| [–—-] )|#\d{1,3} )",
    regex.IGNORECASE,
)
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


@dataclass(frozen=True)
class SceneList:
    scenes: list[Scene]
    cast: Cast
    notes: list[str]
    """What was read as something other than it might have been."""


def read_scenes(text: str, cast_text: str) -> SceneList:
    """One scene to a line. A character is in the scenes that name them, and those listed."""
    limits.check_limit(len(text), limits.POEM_CHARACTERS, "characters in the scenes", "Split them.")
    captions, skipped = [], []
    for line in written_lines(text):
        caption = without_markdown(_NUMBERING.sub("", without_markdown(line.text)))
        if caption and not DIVIDER.fullmatch(line.text):
            captions.append(caption)
        else:
            skipped.append(f"{line.text} (line {line.number})")
    if not captions:
        raise InputError("There are no scenes. Write one to a line.")
    limits.check_limit(len(captions), limits.PANELS, "scenes", "Split the story.")

    given = read_cast(cast_text, len(captions)) or Cast("", ())
    present = present_in(captions, given.characters)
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
    scenes = [
        Scene(text, _caption(text), cast.prompt(n, text), tuple(c.name for c in cast.present(n)))
        for n, text in enumerate(captions, 1)
    ]
    return SceneList(scenes, cast, [*given.notes, *notes])


def _caption(scene: str) -> str:
    caption = _SHOT.sub("", scene)
    return scene if caption == scene else caption[0].upper() + caption[1:]
