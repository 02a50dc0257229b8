"""The people and animals that an English text names."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal

import regex

from ...core.matching import FUNCTION_WORDS, lemma
from ...core.words import words

Kind = Literal["people", "animals"]
_KINDS: tuple[Kind, ...] = ("people", "animals")
_DETERMINERS = {"a", "an", "the", "my", "his", "her", "our", "their", "your", "thy", "each", "two"}
_COMPARING = {"like", "as", "than", "no", "not"}
_MOST_ADJECTIVES = 2


def kind_of(name: str) -> Kind | None:
    """By the name's main noun: the last word before any "of" or "in"."""
    for word in _head(name)[-1:]:
        return next((kind for kind in _KINDS if {word, lemma(word)} & _nouns(kind)), None)
    return None


def beings_in(text: str) -> Iterator[str]:
    """Each mention such as "a silver snail", as its noun. Those in a simile are left out."""
    for clause in regex.split(r"[,.;:!?\n—]", text):
        found = words(clause.casefold())
        for start, word in enumerate(found):
            if word in _DETERMINERS and not _COMPARING & set(found[max(0, start - 1) : start]):
                yield from _first_being(found[start + 1 : start + 2 + _MOST_ADJECTIVES])


def _first_being(phrase: list[str]) -> list[str]:
    for word in phrase:
        if word in FUNCTION_WORDS | _DETERMINERS:
            break
        if kind_of(word):
            return [regex.sub(r"['’]s$", "", word)]
    return []


def _head(name: str) -> list[str]:
    return words(regex.split(r" (?:of|in|with|on|at|from) |,", name.casefold())[0])


@cache
def _nouns(kind: Kind) -> frozenset[str]:
    file = Path(__file__).with_name("wordnet") / f"{kind}.txt"
    return frozenset(file.read_text(encoding="utf-8").split())
