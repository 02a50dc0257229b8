"""Which tokens an inverted prompt may use, and which it starts from."""

from collections.abc import Sequence
from functools import lru_cache

from ...core import limits
from ...core.dictionary import common_words
from ...core.errors import InputError
from ...core.matching import FUNCTION_WORDS, lemma, lemmas
from ...core.protocols import TokenTower
from ...core.words import words

_SHORTEST_WORD = 3


def allowed_tokens(tower: TokenTower, vocabulary: str, blocked: str) -> list[int]:
    limits.check_limit(
        len(blocked), limits.WORD_LIST_CHARACTERS, "characters in the block list", "Shorten it."
    )
    spellings, banned = tower.spellings, set(lemmas(blocked))
    usable = _whole_words(spellings) if vocabulary == "words" else range(len(spellings))
    if not banned:
        return list(usable)
    return [token for token in usable if lemma(spellings[token].strip()) not in banned]


def starting_tokens(tower: TokenTower, prompt: str, count: int) -> tuple[list[int], bool]:
    """At most `count` tokens of the prompt, and whether any had to go.

    A longer prompt first loses its punctuation and function words, and then its end.
    """
    if count > tower.max_tokens:
        raise InputError(f"This model reads {tower.max_tokens} tokens. Lower tokens from {count}.")
    tokens = tower.tokenize(prompt)
    if len(tokens) <= count:
        return tokens, False
    content = [word for word in words(prompt.casefold()) if word not in FUNCTION_WORDS]
    return tower.tokenize(" ".join(content))[:count], True


@lru_cache(maxsize=2)
def _whole_words(spellings: Sequence[str]) -> list[int]:
    """Ending a word is not enough: "tion" and hashtags do that too."""
    dictionary = common_words()
    return [
        token
        for token, text in enumerate(spellings)
        if text.endswith(" ") and len(text) > _SHORTEST_WORD and text[:-1] in dictionary
    ]
