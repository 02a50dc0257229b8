"""Which split a pair of objects belongs to.

Everything here is part of the stored format, the way that names are shortened included. A change
would move pairs that a stored model was trained on into the test split.
"""

from typing import Literal

import regex

from ...core.names import Pair
from ...core.seeds import derive_seed
from ...core.words import words

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")
# The paper tests on 1,004 of 2,070 pairs.
_TEST_SHARE, _VALIDATION_SHARE = 0.485, 0.05
_SINGULARS = {
    "children": "child",
    "feet": "foot",
    "geese": "goose",
    "men": "man",
    "mice": "mouse",
    "oxen": "ox",
    "people": "person",
    "teeth": "tooth",
    "women": "woman",
    "cacti": "cactus",
}


def split_of(pair: Pair) -> Split:
    """By the two names alone, so a pair is in the same split in every data set and log."""
    place = derive_seed("split", *sorted(map(_hashed_form, pair.names))) / 2**31
    if place < _TEST_SHARE:
        return "test"
    return "validation" if place < _TEST_SHARE + _VALIDATION_SHARE else "train"


def _hashed_form(name: str) -> str:
    plain = (word.removesuffix("'s") for word in words(name.casefold().replace("’", "'")))
    stems = (_SINGULARS.get(word, word) for word in plain)
    return " ".join(regex.sub(r"(?<=.)[iyvf]?[es]*$", "", stem) for stem in stems)
