"""The cast and style that all panels share, and the text form in which an artist edits them."""

import re
from dataclasses import dataclass, field

from ...core import limits
from ...core.errors import InputError
from ...core.matching import content_words, key_of
from .lines import DIVIDER, without_markdown, written_lines

_FORM = (
    "Write one entry to a line, as in 'Style: pale watercolour' or "
    "'the keeper (panels 1, 3-4): an old man in a yellow coat'."
)
_ENTRY = re.compile(
    r"(?:\d{1,2}[.)] )?\[?([^:：()（）\[\]]+)\]?((?: ?[(（][^()（）]*[)）])*) ?[:：] ?(.*)"
)
_BRACKETED = re.compile(r"[(（]([^()（）]*)[)）]")
_PANEL_WORD = r"\b(?:panel|scene|page|shot)s?"
_PANEL_RANGE = re.compile(r"(\d{1,4})(?:[-–—](\d{1,4}))?")
_EVERYWHERE = re.compile(
    rf"(?:in )?(?:all|every|always|everywhere)(?: {_PANEL_WORD})?", re.IGNORECASE
)
_AGE = re.compile(r"(?:aged? )?(\d{1,3})(?: years? old| y/?o)?", re.IGNORECASE)
# An entry whose name holds only these words describes every picture, and is nobody.
_SHARED_WORDS = content_words(
    "style medium palette colour scheme mood lighting setting location background time place "
    "weather season era period camera lens atmosphere tone technique"
)
_QUALIFIERS = content_words("art visual overall general day year illustration drawing")
_HEADINGS = {"cast", "character", "cast and style", "cast list"}


@dataclass(frozen=True)
class Character:
    name: str
    look: str
    panels: frozenset[int] | None
    """Numbered from 1. None where the artist has listed none."""
    other_names: tuple[str, ...] = ()
    is_everywhere: bool = False

    @property
    def described(self) -> str:
        """For a prompt. What stood in brackets stays there, as a tag's series does."""
        return "".join(
            [self.name, *(f" ({each})" for each in self.other_names), f", {self.look}"]
        ).rstrip(", ")


@dataclass(frozen=True)
class Cast:
    style: str
    characters: tuple[Character, ...]
    directions: dict[int, str] = field(default_factory=dict)
    """What is to be added to single panels, by their number."""
    notes: tuple[str, ...] = field(default=(), compare=False)
    """How doubtful entries were read."""

    def present(self, panel: int) -> list[Character]:
        return [c for c in self.characters if c.panels is None or panel in c.panels]

    def looks(self, panel: int) -> list[str]:
        return [character.described for character in self.present(panel)]

    def prompt(self, panel: int, description: str) -> str:
        return joined(self.style, *self.looks(panel), self.directions.get(panel, ""), description)

    def text(self) -> str:
        """The form that `read_cast` reads."""
        lines = [f"Style: {self.style}"] if self.style else []
        for c in self.characters:
            brackets = [*c.other_names, *(["all"] if c.is_everywhere else [])]
            if c.panels:
                brackets.append(f"panels {', '.join(map(str, sorted(c.panels)))}")
            lines.append(f"{c.name}{''.join(f' ({each})' for each in brackets)}: {c.look}")
        lines += [f"Panel {panel}: {text}" for panel, text in self.directions.items()]
        return "\n".join(lines)


def joined(*parts: str) -> str:
    """A prompt. Style and looks lead, in the same words in every panel."""
    return " ".join(_sentence(part) for part in map(str.strip, parts) if part)


def read_cast(text: str, panel_count: int | None = None) -> Cast | None:
    """Read an artist's cast. Blank text gives None, and a language model writes one."""
    limits.check_limit(len(text), limits.CAST_CHARACTERS, "characters in the cast", "Shorten it.")
    styles, characters = [], []
    directions: dict[int, str] = {}
    notes: list[str] = []
    for line in written_lines(text):
        plain = without_markdown(line.text)
        if DIVIDER.fullmatch(line.text) or key_of(plain) in _HEADINGS:
            continue
        entry = _ENTRY.fullmatch(plain)
        if not entry or not (name := entry[1].strip()) or not (look := entry[3]):
            raise InputError(
                f"Line {line.number} of the cast, {line.text!r}, cannot be read. {_FORM}"
            )
        if _is_shared(name) and (not entry[2] or _EVERYWHERE.fullmatch(entry[2].strip("() "))):
            styles.append(look)
        elif re.fullmatch(rf"{_PANEL_WORD} [\d, –-]+", name, re.IGNORECASE):
            for panel in _read_panels(name, name, panel_count):
                directions[panel] = ", ".join(filter(None, [directions.get(panel), look]))
        else:
            characters.append(_character(name, entry[2], look, panel_count, notes))
    if not (styles or characters or directions):
        return None
    return Cast(", ".join(styles), tuple(characters), directions, tuple(notes))


def plain_name(name: str) -> str:
    """A name that `read_cast` reads back as the same character."""
    name = " ".join(re.sub(r"[:：()（）\[\]*_`]", " ", name).split()).strip("-+•#> .,")
    return f"the {name.lower()}" if _is_shared(name) else name


def _is_shared(name: str) -> bool:
    said = content_words(name) - _QUALIFIERS
    return bool(said) and said <= _SHARED_WORDS and not name.lower().startswith("the ")


def _character(
    name: str, brackets: str, look: str, panel_count: int | None, notes: list[str]
) -> Character:
    panels, other_names, is_everywhere = None, [], False
    for text in map(str.strip, _BRACKETED.findall(brackets)):
        if _EVERYWHERE.fullmatch(text):
            is_everywhere = True
        elif age := _AGE.fullmatch(text):
            look = f"aged {age[1]}, {look}"
            if text.isdecimal():
                notes.append(
                    f"{name} ({text}) is read as an age. For a panel, write (panel {text})."
                )
        elif re.match(rf"{_PANEL_WORD}|[\d,; –—-]+$|\d.* and \d+$", text, re.IGNORECASE):
            panels = _read_panels(text, name, panel_count)
        elif text:
            other_names.append(text)
    return Character(
        name, look, None if is_everywhere else panels, tuple(other_names), is_everywhere
    )


def _read_panels(text: str, name: str, panel_count: int | None) -> frozenset[int]:
    listed = re.sub(rf"{_PANEL_WORD}|\band\b", " ", text.lower())
    panels: set[int] = set()
    for part in re.split(r"[,; ]+", re.sub(r" ?([-–—]) ?", r"\1", listed).strip(",; ")):
        span = _PANEL_RANGE.fullmatch(part)
        first, last = (int(span[1]), int(span[2] or span[1])) if span else (0, 0)
        if not 1 <= first <= last:
            raise InputError(
                f"The panels of {name!r} in the cast, ({text}), cannot be read. {_FORM}"
            )
        if last > (panel_count or limits.PANELS):
            raise InputError(
                f"The cast puts {name!r} in panel {last}, but the last panel is "
                f"{panel_count or limits.PANELS}. Correct the number, or clear the cast to have "
                "a new one written."
            )
        panels.update(range(first, last + 1))
    return frozenset(panels)


def _sentence(text: str) -> str:
    text = text[0].upper() + text[1:].rstrip(",;: ")
    return text if re.search(r"""[.!?…。]["'’”)]*$""", text) else f"{text}."
