"""Tells the numbers of stanzas from numbers that are part of the verse."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import regex

from .lines import Line

_NUMERAL = r"(\d{1,3}|[ivxlc]{1,8}|[一二三四五六七八九十]{1,3})"
_HEADING = regex.compile(
    rf"([#(\[ ]*(?:(?:part|canto|stanza|verse|section) )?){_NUMERAL}([.:)\]、]?)", regex.IGNORECASE
)
_LEADING = regex.compile(rf"^\(?{_NUMERAL}[.)] (?=\S)", regex.IGNORECASE)
_ROMAN = {"i": 1, "v": 5, "x": 10, "l": 50, "c": 100}
_CHINESE = "一二三四五六七八九"


def stanza_numerals(lines: Sequence[Line]) -> set[Line]:
    """Lines that hold a number alone, head a stanza, and count up by one."""
    found = {n: match for n, line in enumerate(lines) if (match := _HEADING.fullmatch(line.text))}
    heads = [
        (lines[n], _value(match[2]))
        for n, match in found.items()
        # Numbers that follow each other are a count within the verse, and the last heads nothing.
        if n - 1 not in found and n + 1 not in found and n + 1 < len(lines)
        if lines[n].gap or n == 0 or match[1] or match[3]
    ]
    numerals = set()
    for (first, value), (second, next_value) in pairwise(heads):
        if next_value == value + 1:
            numerals |= {first, second}
    return numerals


def without_leading_numerals(lines: list[Line]) -> list[Line]:
    """Drop the "1." of "1. The tide came in" when the stanzas are counted that way."""
    starts = [_LEADING.match(line.text) for line in lines if line.gap]
    values = [_value(start[1]) if start else 0 for start in starts]
    if len(values) < 2 or values != list(range(1, len(values) + 1)):
        return lines
    return [replace(line, text=_LEADING.sub("", line.text)) if line.gap else line for line in lines]


def _value(numeral: str) -> int:
    if numeral.isdecimal():
        return int(numeral)
    if numeral.isascii():
        values = [_ROMAN[letter] for letter in numeral.lower()]
        return sum(-a if a < b else a for a, b in pairwise([*values, 0]))
    tens, ten, ones = numeral.rpartition("十")
    value = _CHINESE.find(ones) + 1 if ones else 0
    return value + 10 * (_CHINESE.find(tens) + 1) if ten else value
