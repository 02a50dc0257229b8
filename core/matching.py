"""Whether a text says a word or a phrase, in whatever case, number or tense."""

from functools import lru_cache

import regex

from .words import words

ARTICLES = frozenset({"a", "an", "the"})
FUNCTION_WORDS = ARTICLES | frozenset(
    "of in on at to for with by from and or is are was were be been being it its this "  # noqa: SIM905
    "that these those as into very".split()
)
# Each of these ends the description of one thing, and leads to another.
LINKS = FUNCTION_WORDS | frozenset(
    "near beside behind above below beneath under over against across along among around "  # noqa: SIM905
    "between inside outside past through toward towards upon onto without but while".split()
)
# Where the lemmatiser reads a noun as a verb, or keeps two spellings apart.
_SAME_AS = {"leaves": "leaf", "people": "person", "grey": "gray", "lives": "life"}
_BRITISH = regex.compile(r"(?<=\w{3})our$")
_CLAUSE_BREAK = regex.compile(r"[,.;:!?()\n，。；：！？、]")
_MOST_WORDS_BETWEEN = 2


@lru_cache(maxsize=65_536)
def lemma(word: str) -> str:
    """One form for all of a word's: children and Child's give child."""
    import simplemma

    word = word.casefold().replace("’", "'").removesuffix("'s")
    if word in _SAME_AS:
        return _SAME_AS[word]
    base = simplemma.lemmatize(word, lang="en").casefold() if word.isalpha() else word
    if base.endswith("s") and len(base) > 3 and not simplemma.is_known(base, lang="en"):
        base = base[:-1]  # A new word, such as chibis.
    return _BRITISH.sub("or", _SAME_AS.get(base, base))


def lemmas(text: str) -> list[str]:
    return [lemma(word) for word in words(text)]


def content_words(text: str) -> set[str]:
    return {lemma(word) for word in words(text.casefold()) if word not in FUNCTION_WORDS}


def key_of(name: str) -> str:
    """The same for names that differ only in case, punctuation, articles or inflection."""
    kept = [lemma(word) for word in words(name.casefold()) if word not in ARTICLES]
    return " ".join(kept) or name.strip()


def places(phrase: str, text: str) -> list[range]:
    """Where `phrase` stands, word for word, among the words of `text`."""
    wanted, found = lemmas(phrase), lemmas(text)
    runs = (range(start, start + len(wanted)) for start in range(len(found) - len(wanted) + 1))
    return [run for run in runs if wanted and found[run.start : run.stop] == wanted]


def mentions(text: str, phrase: str) -> bool:
    """Whether `text` holds the words of `phrase` in their order, and about one thing.

    A red mountain goat is a red goat. A white goat in a red barn is not.
    """
    parts = [
        _bare(lemmas(part)) or lemmas(part) for part in _CLAUSE_BREAK.split(phrase) if words(part)
    ]
    clauses = [lemmas(clause) or clause.split() for clause in _CLAUSE_BREAK.split(text)]
    return bool(parts) and all(
        any(_follows(part, clause[start:]) for clause in clauses for start in range(len(clause)))
        for part in parts
    )


def _follows(wanted: list[str], found: list[str]) -> bool:
    """Whether `found` starts with `wanted`, give or take a few describing words in between."""
    if not found or found[0] != wanted[0]:
        return False
    rest, later = wanted[1:], found[1:]
    if wanted[0] in LINKS or rest != _bare(rest):  # Here any article, or none, will do.
        rest, later = _bare(rest), _bare(later)
    if not rest:
        return True
    for skipped, word in enumerate(later[: 1 + _MOST_WORDS_BETWEEN]):
        if _follows(rest, later[skipped:]):
            return True
        if word in LINKS:
            break
    return False


def _bare(phrase: list[str]) -> list[str]:
    return phrase[1:] if phrase and phrase[0] in ARTICLES else phrase
