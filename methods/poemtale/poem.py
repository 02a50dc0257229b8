"""Reads a poem as people type and save it: its title, its lines and its stanza breaks."""

import unicodedata
from dataclasses import dataclass, replace
from statistics import median

import regex

from ...core import limits
from ...core.errors import InputError
from ...core.words import words

# A line with this many words is a paragraph of prose rather than a line of verse.
PROSE_WORDS = 25
_TITLE_WORDS = 12

_LINE_BREAK = regex.compile(r"\r\r?\n|[\r\n\v\f\x85\u2028\u2029]")
_INVISIBLE = regex.compile(r"[\ufeff\u200b\u2060\xad]")
_CONTROL = regex.compile(r"[\x00-\x08\x0e-\x1b\x7f]")
_NUMERAL = (
    r"(?:\d{1,3}|(?=[ivxlc])c{0,3}(?:xc|xl|l?x{0,3})(?:ix|iv|v?i{0,3})|[一二三四五六七八九十]+)"
)
_NUMBERED_HEADING = regex.compile(
    rf"[#(\[ ]*(?:(?:part|canto|stanza|verse|section) )?{_NUMERAL}[.:)\]、]?", regex.IGNORECASE
)
_LEADING_NUMERAL = regex.compile(rf"^\(?{_NUMERAL}[.)] (?=\S)", regex.IGNORECASE)
_TITLE_MARK = regex.compile(r"#+ (.+)|title: ?(.+)|\*\*(.+)\*\*|《(.+)》", regex.IGNORECASE)
_NAME = r"(?:\p{Lu}[\w.'’-]* ){0,4}\p{Lu}[\w'’-]*"
_BYLINE = regex.compile(
    rf"(?:[Bb]y |BY |[—–-] ?)(?:{_NAME} (?:\p{{Ll}}{{2,3}} ){{1,2}})?{_NAME}"
    r"(?:,? \(?[\d –-]{4,}\)?)?"
)
_BARE_NAME = regex.compile(rf"(?=.* ){_NAME}|\p{{Han}}{{2,4}}")
_CLOSERS = r"""[)\]"'’”»」』）—–-]*"""
SENTENCE_END = regex.compile(rf"[.!?…。！？؟।]{_CLOSERS}$")
CLAUSE_END = regex.compile(rf"(?:[;:；：—–]|--){_CLOSERS}$")
_RUNS_ON = regex.compile(r"[,;:—–，、；-]$")


@dataclass(frozen=True)
class Line:
    number: int
    """In the text as given, from 1."""
    text: str
    gap: int
    """Blank lines before it. In a `Poem`, 1 where a stanza starts and else 0."""


@dataclass(frozen=True)
class Poem:
    title: str
    lines: tuple[Line, ...]


def read_poem(text: str) -> Poem:
    limits.check_limit(
        len(text), limits.POEM_CHARACTERS, "characters in the poem", "Split it into parts."
    )
    if _CONTROL.search(text):
        raise InputError("The poem holds control characters. Save it as plain UTF-8 text.")
    lines = _written_lines(text)
    limits.check_limit(len(lines), limits.POEM_LINES, "lines in the poem", "Split it into parts.")
    if not any(words(line.text) for line in lines):
        raise InputError("The poem is empty. Give at least one line of words.")
    title, lines = _split_title(_without_dividers(_single_spaced(lines)))
    return Poem(title, tuple(_without_leading_numerals([replace(lines[0], gap=1), *lines[1:]])))


def _written_lines(text: str) -> list[Line]:
    text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    lines: list[Line] = []
    for number, raw in enumerate(_LINE_BREAK.split(text), 1):
        if clean := " ".join(raw.split()):
            lines.append(Line(number, clean, number - lines[-1].number - 1 if lines else 0))
    return lines


def _single_spaced(lines: list[Line]) -> list[Line]:
    """Where every line is followed by a blank one, only wider gaps separate stanzas."""
    # A title and a byline may be spaced otherwise than the verse.
    spacing = min((line.gap for line in lines[3 if len(lines) > 5 else 1 :]), default=0)
    sentences = sum(bool(SENTENCE_END.search(line.text)) for line in lines)
    is_prose = median(
        len(words(line.text)) for line in lines
    ) >= PROSE_WORDS * 0.7 and 2 * sentences >= len(lines)
    if is_prose:  # Each line is a paragraph, with or without blank lines.
        return [replace(line, gap=1) for line in lines]
    return [replace(line, gap=int(line.gap > spacing)) for line in lines]


def _without_dividers(lines: list[Line]) -> list[Line]:
    """Numerals and rows of stars are no verse, but they do start a stanza."""
    numbered = [bool(_NUMBERED_HEADING.fullmatch(line.text)) for line in lines]
    # Numerals that follow each other are a count within the verse.
    padded = [False, *numbered, False]
    numbered = [n and not padded[i] and not padded[i + 2] for i, n in enumerate(numbered)]
    # "I" is a word, unless other numerals stand on lines of their own too.
    others = any(n and line.text not in "Ii" for line, n in zip(lines, numbered, strict=True))
    several = sum(numbered) > 1
    kept: list[Line] = []
    after_divider = False
    for line, is_numbered in zip(lines, numbered, strict=True):
        is_numeral = is_numbered and others and (several or bool(line.gap) or not kept)
        if is_numeral or not regex.search(r"[\p{L}\p{N}\p{Emoji_Presentation}]", line.text):
            after_divider = True
        else:
            kept.append(replace(line, gap=1) if after_divider else line)
            after_divider = False
    return kept or lines


def _without_leading_numerals(lines: list[Line]) -> list[Line]:
    """Drop the "1." of "1. The tide came in" when every stanza starts that way."""
    starts = [line for line in lines if line.gap]
    if len(starts) < 2 or not all(_LEADING_NUMERAL.match(line.text) for line in starts):
        return lines
    return [
        replace(line, text=_LEADING_NUMERAL.sub("", line.text)) if line.gap else line
        for line in lines
    ]


def _split_title(lines: list[Line]) -> tuple[str, list[Line]]:
    """The title, with the poet's name on a second line if given, and the verse after it."""
    has_byline = len(lines) > 2 and (
        _BYLINE.fullmatch(lines[1].text)
        or (lines[2].gap and _BARE_NAME.fullmatch(lines[1].text) and not _in_capitals(lines[2:]))
    )
    heading, verse = lines[0].text, lines[2 if has_byline else 1 :]
    if not verse or len(heading) > limits.TITLE_CHARACTERS // 2:
        return "", lines
    if marked := _TITLE_MARK.fullmatch(heading):
        heading = marked[marked.lastindex or 0]
    elif not _is_title(heading, verse, bool(has_byline)):
        return "", lines
    return (f"{heading}\n{lines[1].text}" if has_byline else heading), verse


def _is_title(text: str, verse: list[Line], has_byline: bool) -> bool:
    if len(words(text)) > _TITLE_WORDS or _RUNS_ON.search(text):
        return False
    if verse[0].gap or has_byline:
        return _is_capitalised(text) or not SENTENCE_END.search(text)
    return (
        _is_capitalised(text)
        and not SENTENCE_END.search(text)
        and not verse[0].text[0].islower()
        and not _in_capitals(verse)
    )


def _in_capitals(verse: list[Line]) -> bool:
    """Whether the verse itself is set like titles, so that capitals tell nothing."""
    return sum(_is_capitalised(line.text) for line in verse) * 4 >= len(verse)


def _is_capitalised(text: str) -> bool:
    """Whether the text is set as a title: all but its short words start with a capital."""
    found = words(text)
    major = [word for word in found[:-1] if len(word) > 3] + found[-1:]
    return bool(major) and all(word[0].isupper() for word in major)
