"""Which strings are English words."""

from bisect import bisect_left
from functools import cache

_LONGEST_FRAGMENT = 5
_RARE = 50


@cache
def common_words() -> frozenset[str]:
    from spellchecker import SpellChecker

    counts = SpellChecker(language="en").word_frequency.dictionary
    # Its rarest short entries are mostly fragments, such as "tors".
    common = (w for w, count in counts.items() if count > _RARE or len(w) > _LONGEST_FRAGMENT)
    return frozenset(common) - {"ing", "ness"}


def is_word(text: str) -> bool:
    import simplemma

    return simplemma.is_known(text, lang="en") or text.casefold() in common_words()


def is_half_a_word(text: str) -> bool:
    """Whether `text` is no word, but the start of one: "watercol", though not "bokeh"."""
    if not (text.isascii() and text.isalpha() and text.islower()) or is_word(text):
        return False
    ordered = _in_order()
    following = ordered[bisect_left(ordered, text) :][:1]
    return any(word.startswith(text) for word in following)


@cache
def _in_order() -> list[str]:
    return sorted(common_words())
