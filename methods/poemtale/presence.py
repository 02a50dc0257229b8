"""Who is in a scene: the characters that it names, and those that its pronouns stand for."""

from collections import Counter
from collections.abc import Iterator, Sequence

import regex

from ...core.matching import ARTICLES, FUNCTION_WORDS, lemma
from ...core.words import words
from .beings import kind_of
from .cast import Character


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Names that are everyday words too. They count only with a capital: the sun rose, but Rose waved.
_ALSO_WORDS = _set(
    "art ash bill bob buck chase cliff daisy dawn don drew faith frank grace grant hazel heather "
    "holly hope iris ivy jack joy june lily mark may miles pat pearl penny poppy ray rob rose "
    "ruby sandy sky sue summer violet will willow brown green grey gray white black hill wood stone"
)
_TITLES = _set("mr mrs ms miss dr sir lady old young little big aunt uncle captain king queen")
_FEMALE = _set("woman girl lady mother sister daughter grandmother aunt queen princess wife witch")
_MALE = _set("man boy gentleman father brother son grandfather grandson uncle king prince husband")
_FEMALE |= _set("she her mrs ms miss female")
_MALE |= _set("he his mr sir male beard bearded")
# Not the "her" of "her bicycle", nor the "it" of "it rains".
_PRONOUN = regex.compile(
    r"\b(she|he|him|they|them|both)\b|\b(her)(?=\W*$|[,.;!?]| \L<after_her>\b)"
    r"|^(it) (?!is|was|rains|snows|gets|grows)",
    regex.IGNORECASE,
    after_her=sorted(FUNCTION_WORDS | {"up", "down", "home", "away"}),
)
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
            if all(map(_is_one_word, form, left[start:])):
                found.add(character)
                left[start : start + len(form)] = ["-"] * len(form)
    return [character for character in cast if character in found]


def present_in(scenes: Sequence[str], cast: Sequence[Character]) -> list[list[Character]]:
    """For each scene, in the cast's order. A pronoun stands for the latest character that fits."""
    present = []
    latest: list[list[Character]] = []
    for number, scene in enumerate(scenes, 1):
        here = named_in(scene, cast)
        here += [c for c in cast if c.panels and number in c.panels and c not in here]
        for pronoun in _PRONOUN.finditer(scene):
            word = pronoun[pronoun.lastindex or 0].lower()
            # "Tom waves to him" needs a second person, and "Tom waves, and he smiles" does not.
            is_object = word in ("him", "her") and len(here) == 1
            if is_object or not _meant_by(word, [here]):
                earlier = [[c for c in group if not is_object or c not in here] for group in latest]
                here += [
                    c for c in _meant_by(word, earlier) or _only_fit(word, cast) if c not in here
                ]
        latest = [here, *latest] if here else latest
        present.append([c for c in cast if c in here or c.is_everywhere])
    return present


def _meant_by(pronoun: str, groups: Sequence[list[Character]]) -> list[Character]:
    """`groups` are the characters of earlier scenes, the latest first."""
    if pronoun in ("they", "them", "both"):
        seen: list[Character] = []
        for group in groups:
            seen += [each for each in group if each not in seen]
            if len(seen) > 1:
                break
        return seen if len(seen) > 1 or len(groups) > 1 else []
    fitting = [each for group in groups for each in group if _fit(pronoun, each)]
    return sorted(fitting, key=lambda each: -_fit(pronoun, each))[:1]


def _only_fit(pronoun: str, cast: Sequence[Character]) -> list[Character]:
    """Before anyone has been named, a pronoun counts only if the cast leaves no doubt."""
    if pronoun in ("they", "them", "both"):
        return list(cast) if len(cast) <= 2 else []
    fitting = [each for each in cast if _fit(pronoun, each) == 2]
    return fitting if len(fitting) == 1 else []


def _fit(pronoun: str, character: Character) -> int:
    """2 if the pronoun suits the character, 1 if it might, and 0 if it cannot."""
    said = set(words(f"{character.name} {character.look}".casefold()))
    is_animal = "animals" in (kind_of(character.name), kind_of(character.look))
    if pronoun == "it":
        return 2 if is_animal else 0
    own, other = (_FEMALE, _MALE) if pronoun in ("she", "her") else (_MALE, _FEMALE)
    if said & own:
        return 2
    if said & other:
        return 0
    return 1 if is_animal else 2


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


def _plain(word: str) -> str:
    return regex.sub(r"['’]s$", "", word.casefold())


def _is_one_word(named: str, written: str) -> bool:
    if _plain(named) in _ALSO_WORDS and named[0].isupper() and not written[0].isupper():
        return False
    is_plural = _plain(written).endswith(("s", "en", "ice", "eese"))
    return _plain(named) == _plain(written) or (is_plural and lemma(named) == lemma(written))
