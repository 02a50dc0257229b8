"""Reads a poem as people type and save it: its title, its lines and its stanza breaks."""

from dataclasses import dataclass, replace
from statistics import median

import regex

from ...core import limits
from ...core.errors import InputError
from ...core.words import words
from .heading import split_heading
from .lines import DIVIDER, SENTENCE_END, Line, written_lines
from .numerals import stanza_numerals, without_leading_numerals

# A line with this many words is a paragraph of prose rather than a line of verse.
PROSE_WORDS = 25
CUT_MARK = "[cut]"
_CONTROL = regex.compile(r"[\x00-\x08\x0e-\x1b\x7f]")


@dataclass(frozen=True)
class Poem:
    """Every line of the text with a visible character is in exactly one of the three."""

    title: str
    lines: tuple[Line, ...]
    breaks: tuple[Line, ...]
    """Numerals, rows of stars and cut marks, which were read as breaks between stanzas."""


def read_poem(text: str) -> Poem:
    limits.check_limit(
        len(text), limits.POEM_CHARACTERS, "characters in the poem", "Split it into parts."
    )
    if _CONTROL.search(text):
        raise InputError("The poem holds control characters. Save it as plain UTF-8 text.")
    lines = written_lines(text)
    limits.check_limit(len(lines), limits.POEM_LINES, "lines in the poem", "Split it into parts.")
    if all(map(_is_mark, lines)):
        raise InputError("The poem is empty. Give at least one line of words.")
    lines, breaks = _without_breaks(_single_spaced(lines))
    title, lines = split_heading(lines)
    verse = without_leading_numerals([replace(lines[0], gap=1), *lines[1:]])
    return Poem(title, tuple(verse), tuple(breaks))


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


def _is_mark(line: Line) -> bool:
    return line.text.lower() == CUT_MARK or bool(DIVIDER.fullmatch(line.text))


def _without_breaks(lines: list[Line]) -> tuple[list[Line], list[Line]]:
    """The verse, and the marks and numerals. A stanza starts after each of those."""
    numerals = stanza_numerals(lines)
    verse, breaks = [], []
    just_before: list[str] = []
    for line in lines:
        if line in numerals or _is_mark(line):
            breaks.append(line)
            just_before.append(line.text.lower())
        else:
            verse.append(
                replace(line, gap=1, is_cut=CUT_MARK in just_before) if just_before else line
            )
            just_before = []
    return (verse, breaks) if verse else (lines, [])
