"""Which line of a changed text is which line of the text before."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from ....core.matching import lemmas

_SAME_LINE = 0.4
# A text that keeps less than this share of its wording is another poem.
_SAME_TEXT = 0.3


def earlier_lines(old: Sequence[str], new: Sequence[str]) -> list[int | None]:
    """For each new line, the old one that it is, was moved from, or rewords. None if it is new."""
    blocks = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    found: dict[int, int] = {}
    for kind, old_start, old_end, start, end in blocks:
        if kind == "equal":
            found.update(zip(range(start, end), range(old_start, old_end), strict=True))

    gone: dict[str, list[int]] = {}
    for n in sorted(set(range(len(old))) - set(found.values())):
        gone.setdefault(old[n], []).append(n)
    for n, text in enumerate(new):
        if n not in found and gone.get(text):
            found[n] = gone[text].pop(0)

    used = set(found.values())
    for _, old_start, old_end, start, end in blocks:
        before = {n: old[n] for n in range(old_start, old_end) if n not in used}
        found |= _reworded(before, {n: new[n] for n in range(start, end) if n not in found})
    return [found.get(n) for n in range(len(new))]


def is_another_text(old: Sequence[str], new: Sequence[str]) -> bool:
    """By pairs of neighbouring words, since any two poems share many single ones."""
    before, after = (
        {pair for line in text for pair in pairwise(["", *lemmas(line)])} for text in (old, new)
    )
    return len(before & after) < _SAME_TEXT * min(len(before), len(after))


def are_alike(old: str, new: str) -> bool:
    return old == new or _likeness(set(lemmas(old)), set(lemmas(new))) >= _SAME_LINE


def _likeness(one: set[str], other: set[str]) -> float:
    return len(one & other) / max(1, len(one | other))


def _reworded(old: dict[int, str], new: dict[int, str]) -> dict[int, int]:
    """Within one changed passage: line for line if the count is the same, else by shared words."""
    if len(old) == len(new):
        return dict(zip(new, old, strict=True))
    left, found = {n: set(lemmas(text)) for n, text in old.items()}, {}
    for n, text in new.items():
        words = set(lemmas(text))
        shares = {k: _likeness(words, own) for k, own in left.items()}
        if shares and max(shares.values()) >= _SAME_LINE:
            found[n] = max(shares, key=shares.__getitem__)
            del left[found[n]]
    return found
