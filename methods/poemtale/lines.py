"""The lines of a text as people type and save it."""

import unicodedata
from dataclasses import dataclass

import regex

from ...core.words import unescaped

_LINE_BREAK = regex.compile(r"\r\r?\n|[\r\n\v\f\x85\u2028\u2029]")
_INVISIBLE = regex.compile(r"[\ufeff\u200b\u2060\xad]")
_CLOSERS = r"""[)\]"'’”»」』）—–-]*"""
SENTENCE_END = regex.compile(rf"[.!?…。！？؟।]{_CLOSERS}$")
CLAUSE_END = regex.compile(rf"(?:[;:；：—–]|--){_CLOSERS}$")
# One ornament or several, or a rule of three strokes or more. A lone dash or "..." is verse.
DIVIDER = regex.compile(r"[*#~⁂❦§•·◆◇ ]+|(?:[-_=—–+] ?){3,}")
_BULLET = regex.compile(r"^(?:(?:[-*+•–>]|#{1,6}) +)+")
_EMPHASIS = regex.compile(r"(?<![\w*])(\*{1,3}|_{1,3}|`)(?=\S)(.+?)(?<=\S)\1(?![\w*])")


@dataclass(frozen=True)
class Line:
    number: int
    """In the text as given, from 1."""
    text: str
    gap: int
    """Blank lines before it. In a `Poem`, 1 where a stanza starts and else 0."""
    is_cut: bool = False
    """Whether the artist wants a panel to start here."""


def written_lines(text: str) -> list[Line]:
    """Those with something to see in them, with their spaces tidied."""
    text = unescaped(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)))
    lines: list[Line] = []
    for number, raw in enumerate(_LINE_BREAK.split(text), 1):
        if clean := " ".join(raw.split()):
            lines.append(Line(number, clean, number - lines[-1].number - 1 if lines else 0))
    return lines


def without_markdown(line: str) -> str:
    return _EMPHASIS.sub(r"\2", _BULLET.sub("", line))
