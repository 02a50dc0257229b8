"""Who is in a scene: the characters that it names, and those that its pronouns stand for."""

from collections import Counter
from collections.abc import Iterator, Sequence

import regex

from ...core.dictionary import is_word
from ...core.matching import ARTICLES, lemma
from ...core.requirements import COLOURS
from ...core.words import words
from .beings import kind_of
from .cast import Character
from .pronouns import Pronouns


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Names that are everyday words too. They count only with a capital: the sun rose, but Rose waved.
_ALSO_WORDS = _set(
    "art ash bill bob buck chase cliff daisy dawn don drew faith frank grace grant hazel heather "
    "holly hope iris ivy jack joy june lily mark may miles pat pearl penny poppy ray rob rose "
    "ruby sandy sky sue summer violet will willow brown green grey gray white black hill wood "
    "stone amber autumn brook clay coral crystal fern forest hunter jade olive rain river sage "
    "storm"
)
_TITLES = _set("mr mrs ms miss dr sir lady old young little big aunt uncle captain king queen")
_OPPOSITES = _set("old young little big small tall first second elder younger") | COLOURS
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Hangul}]")


def panels_naming(name: str, verses: Sequence[str]) -> list[int]:
    alone = [Character(name, "", None)]
    return [number for number, verse in enumerate(verses, 1) if named_in(verse, alone)]


def named_in(text: str, cast: Sequence[Character]) -> list[Character]:
    """In any case and number, and by any part of a name that no other character shares.

    A longer name goes first and uses its words up, so "Tom's dog" is not Tom.
    """
    found, left = set(), words(text)
    for form, character in sorted(_forms(cast), key=lambda each: -len(each[0])):
        if _UNSPACED.search(form[0]) and "".join(form) in "".join(left):
            found.add(character)
        for start in range(len(left) - len(form) + 1):
            before = left[start - 1] if start else ""
            if all(map(_is_one_word, form, left[start:])) and not (
                len(form) == 1 and _is_about_another(character, before, left[start])
            ):
                found.add(character)
                left[start : start + len(form)] = ["-"] * len(form)
    return [character for character in cast if character in found]


def present_in(
    scenes: Sequence[str], cast: Sequence[Character]
) -> tuple[list[list[Character]], list[str]]:
    """For each scene, in the cast's order; and a note on each pronoun that is in doubt."""
    present, pronouns = [], Pronouns(cast)
    for number, scene in enumerate(scenes, 1):
        here = named_in(scene, cast)
        here += [c for c in cast if c.panels and number in c.panels and c not in here]
        here = pronouns.with_those_meant(scene, number, here)
        present.append([c for c in cast if c in here or c.is_everywhere])
    return present, pronouns.doubts


def _forms(cast: Sequence[Character]) -> Iterator[tuple[list[str], Character]]:
    """Each way to name a character, as its words."""
    parts = {character: _parts(character.name) for character in cast}
    uses = Counter(w for c in cast for w in {_plain(word) for word in words(c.name)})
    for character in cast:
        for name in (character.name, *character.other_names):
            if whole := [word for word in words(name) if word.casefold() not in ARTICLES]:
                yield whole, character
        yield from (([part], character) for part in parts[character] if uses[_plain(part)] == 1)


def _parts(name: str) -> list[str]:
    """Mara and Quinn for Mara Quinn, and keeper for the old keeper of the light."""
    found = words(regex.split(r" (?:of|in|with) ", name)[0])
    if _UNSPACED.search(name) or not found:
        return []
    if all(word[0].isupper() for word in found) and not kind_of(name):
        return [word for word in found if word.casefold() not in _TITLES | ARTICLES]
    return found[-1:]


def _is_about_another(character: Character, before: str, written: str) -> bool:
    """For one word of a longer name. The moon is not Sailor Moon, nor a young man the old man."""
    name = [word for word in words(character.name) if word.casefold() not in ARTICLES]
    own = set(map(lemma, name))
    if len(name) < 2 or written.casefold() in map(str.casefold, character.other_names):
        return False
    if own & _OPPOSITES and lemma(before) in _OPPOSITES - own:
        return True
    is_proper = all(word[0].isupper() for word in name) and not kind_of(character.name)
    return is_proper and written.islower() and is_word(written)


def _plain(word: str) -> str:
    return regex.sub(r"['’]s$", "", word.casefold())


def _is_one_word(named: str, written: str) -> bool:
    if _plain(named) in _ALSO_WORDS and named[0].isupper() and not written[0].isupper():
        return False
    is_plural = _plain(written).endswith(("s", "en", "ice", "eese"))
    return _plain(named) == _plain(written) or (is_plural and lemma(named) == lemma(written))
