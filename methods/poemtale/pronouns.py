"""Whom the pronouns of a scene stand for: the latest character that fits."""

from collections.abc import Sequence
from itertools import pairwise

import regex

from ...core.dictionary import is_word
from ...core.matching import FUNCTION_WORDS, lemma
from ...core.words import words
from .beings import kind_of
from .cast import Character

_SIGNS = {
    "she": "woman girl lady mother sister daughter grandmother aunt queen princess wife witch she "
    "her mrs ms miss female ada alice amy anna anne clara ella emily emma eva grace hannah jane "
    "julia kate laura lily lucy mara maria mary maya mia nina olivia rose sara sarah sophie zoe",
    "he": "man boy gentleman father brother son grandfather grandson uncle king prince husband he "
    "his mr sir male beard bearded adam ben bob daniel david george harry henry jack james joe "
    "john leo luke mark michael noah oliver omar paul peter robert thomas tim tom william",
}
_PLURAL = ("they", "them", "both")
_BODY = ["face", "hand", "hands", "eyes", "feet", "hair", "fingers", "arm", "arms", "silhouette"]
# Not the "her" of "her bicycle", nor the "it" of "it rains".
_PRONOUN = regex.compile(
    r"\b(she|he|him|they|them|both)\b|\b(her)(?=\W*$|[,.;!?]| \L<after_her>\b)"
    r"|^(his|her) (?=\L<body>\b)|^(it) (?!is|was|rains|snows|gets|grows)",
    regex.IGNORECASE,
    after_her=sorted(FUNCTION_WORDS | {"up", "down", "home", "away"}),
    body=_BODY,
)
_SUBJECT = {"him": "he", "his": "he", "her": "she"}
_CANNOT, _MIGHT, _MAY, _SUITS = range(4)


class Pronouns:
    """Follows a story scene by scene."""

    def __init__(self, cast: Sequence[Character]) -> None:
        self.doubts: list[str] = []
        self._cast = cast
        self._latest: list[list[Character]] = []
        self._called: dict[Character, str] = {}

    def with_those_meant(self, scene: str, number: int, named: list[Character]) -> list[Character]:
        here = list(named)
        for pronoun in _PRONOUN.finditer(scene):
            word = pronoun[pronoun.lastindex or 0].lower()
            if word not in _PLURAL:
                meant = self._one(word, here, number)
            elif len(here) > 1 or _has_plural_noun(scene[: pronoun.start()]):
                meant = []
            else:
                meant = self._several()
            here += [each for each in meant if each not in here]
        self._latest = [here, *self._latest] if here else self._latest
        return here

    def _several(self) -> list[Character]:
        seen: list[Character] = []
        for group in self._latest:
            seen += [each for each in group if each not in seen]
            if len(seen) > 1:
                break
        if len(seen) > 1 or len(self._latest) > 1:
            return seen
        return list(self._cast) if len(self._cast) <= 2 else []

    def _one(self, word: str, here: list[Character], number: int) -> list[Character]:
        subject = _SUBJECT.get(word, word)
        # "Tom waves to him" needs a second person, and "Tom waves, and he smiles" does not.
        is_object = word in ("him", "her") and len(here) == 1
        fits = {c: self._fit(subject, c) for c in self._cast if not (is_object and c in here)}
        for least in (_MAY, _MIGHT):
            for group in [here, *self._latest]:
                if fitting := [c for c in group if fits.get(c, _CANNOT) >= least]:
                    return [self._best(subject, fitting, fits, f"“{word}” in scene {number}")]
        # Before anyone has been named, a pronoun counts only if the cast leaves no doubt.
        likely = [c for c, fit in fits.items() if fit == max(_MAY, *fits.values())]
        return likely if len(likely) == 1 else []

    def _best(
        self, subject: str, fitting: list[Character], fits: dict[Character, int], place: str
    ) -> Character:
        best, *others = sorted(fitting, key=lambda each: -fits[each])
        if others and fits[others[0]] == fits[best] and others[0].name != best.name:
            self.doubts.append(f"{place} is read as {best.name}. If it is not, write the name.")
        if subject != "it":
            self._called[best] = subject
        return best

    def _fit(self, subject: str, character: Character) -> int:
        said = set(words(f"{character.name} {character.look}".casefold()))
        known = {each for each, signs in _SIGNS.items() if said & set(signs.split())}
        kinds = kind_of(character.name), kind_of(character.look)
        if subject == "it":
            is_thing = not (known or any(kinds)) and all(
                map(is_word, words(character.name.lower()))
            )
            return _MAY if "animals" in kinds or is_thing else _CANNOT
        if known:
            return _SUITS if subject in known else _CANNOT
        if self._called.get(character, subject) != subject:
            return _CANNOT
        return _MIGHT if "animals" in kinds else _MAY


def _has_plural_noun(text: str) -> bool:
    """As in "Tom picks apples", where "picks" is told from a noun by the word before it."""
    for before, word in pairwise(["", *words(text)]):
        is_verb = before.islower() and before.endswith("s")
        leads_to_a_noun = not before or is_verb or before.lower() in FUNCTION_WORDS - {"and", "it"}
        if leads_to_a_noun and word.endswith("s") and lemma(word) not in (word.lower(), "be"):
            return True
    return False
