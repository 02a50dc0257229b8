"""Names of objects as people type them: in any case or number, and with an article or none."""

from dataclasses import dataclass

from . import limits
from .errors import InputError
from .matching import ARTICLES, lemmas, places
from .words import words

_ARTICLES = ARTICLES | {"some", "one"}


@dataclass(frozen=True)
class Pair:
    """`small` and `big` are the objects' sizes in real life. The picture should reverse them."""

    small: str
    big: str

    @property
    def names(self) -> tuple[str, str]:
        return self.small, self.big

    def __str__(self) -> str:
        return f"{self.small},{self.big}"


def read_pair(small: str, big: str) -> Pair:
    pair = Pair(read_name(small, "small"), read_name(big, "big"))
    if is_same(*pair.names):
        raise InputError(f"small and big are both {pair.big!r}. Name two different objects.")
    return pair


def read_name(text: str, what: str) -> str:
    limits.check_limit(
        len(text), limits.NAME_CHARACTERS, f"characters in {what}", "Give the object's name alone."
    )
    parts = text.lower().replace("_", " ").split()
    if len(parts) > 1 and parts[0] in _ARTICLES:
        del parts[0]
    name = " ".join(parts).strip(" .,;:!?\"'")
    if not words(name):
        raise InputError(f"{what} names no object. Type one, such as button or walrus.")
    return name


def is_same(one: str, other: str) -> bool:
    return lemmas(one) == lemmas(other)


def has_both(pair: Pair, text: str) -> bool:
    """Each in a place of its own: a teddy bear is not also the bear."""
    small, big = (places(name, text) for name in pair.names)
    return any(set(one).isdisjoint(other) for one in small for other in big)
