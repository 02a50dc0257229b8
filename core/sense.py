"""Text that fits its form and still is no answer: a refusal, a loop, or half a word."""

from collections import Counter

import regex

from .dictionary import is_half_a_word
from .words import words

_REFUSAL = regex.compile(
    r"""\b(?: I(?:'m|\ am)\ (?:so\ |very\ |really\ )?
             (?:sorry|afraid|unable|not\ (?:able|allowed|comfortable|going\ to))
           | ^(?:sorry(?=,)|unable\ to\ (?:generate|create|write|provide|describe))
           | (?:this|that|your)\ request\ (?:is|cannot|can't)
           | I\ (?:apologi[sz]e|must\ (?:decline|refuse))
           | I\ (?:can't|cannot|can\ not|won't|will\ not|don't\ have|do\ not\ have)
           | as\ an?\ (?:AI|language\ model)\b(?=,|\ language|\ model|\ assistant|\ I\b)
           | (?:can't|cannot|unable\ to)\ (?:help|assist|comply)\ with
           | (?:against|violates?)\ (?:my|our|the)\ (?:\w+\ )?(?:guidelines|polic(?:y|ies))
         )\b""",
    regex.IGNORECASE | regex.VERBOSE,
)
_CLAUSE_BREAK = regex.compile(r"[,.;:!?，。、]")
_LONGEST_LOOP = 30
# Studio shorthand that is also the start of a longer word.
_SHORTHAND = {"synth", "cyber", "iso", "neo", "lofi", "vapor", "mech", "mecha", "photoreal", "riso"}
_SHORTHAND |= {"conte", "plushie", "bindi", "croc", "inu"}
# Such as the words on a sign, or in a speech bubble.
_QUOTATION = regex.compile(r'(?<=\S )["“][^"”]*["”]')


def nonsense_in(text: str, given: str = "") -> str | None:
    """What is wrong with a model's `text`, if anything.

    Words that stand in `given`, which is what the model was sent, are the artist's and pass.
    """
    theirs = " ".join(words(given.casefold().replace("’", "'")))
    for refusal in _REFUSAL.finditer(_QUOTATION.sub("", text).replace("’", "'")):
        if refusal[0].casefold() not in theirs:
            return "it is a refusal"
    if (loop := _loop_in(text.casefold())) and loop not in theirs:
        return "it repeats itself"
    last = text.rstrip().rpartition(" ")[2]  # With a full stop, it is no half of a word.
    if (
        len(last) > 2
        and last not in _SHORTHAND
        and last not in theirs.split()
        and is_half_a_word(last)
    ):
        return "it ends in the middle of a word"
    return None


def _loop_in(text: str) -> str | None:
    """The words of a loop: one or two words three times over, or more words twice over."""
    found = words(text)
    for size in range(1, min(_LONGEST_LOOP, len(found) // 2) + 1):
        times = 3 if size < 3 else 2
        for start in range(len(found) - size * times + 1):
            run = found[start : start + size * times]
            if run == run[:size] * times:
                return " ".join(run)
    clauses = Counter(tuple(words(clause)) for clause in _CLAUSE_BREAK.split(text))
    for clause, count in clauses.items():
        if clause and count >= (3 if len(clause) < 3 else 2):
            return " ".join(clause * count)
    return None
