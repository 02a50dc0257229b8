"""Tells a title and a byline from verse. In doubt, a line is verse."""

from itertools import pairwise
from statistics import median

import regex

from ...core import limits
from ...core.words import words
from .lines import SENTENCE_END, Line

_TITLE_WORDS = 12
_TITLE_MARK = regex.compile(
    r"#+ (.+)|title: ?(.+)|\*\*([^*]*[^*,;!])\*\*|《(.+)》", regex.IGNORECASE
)
_NAME = r"(?:\p{Lu}[\w.'’-]* ){0,4}\p{Lu}[\w'’-]*"
_BYLINE = regex.compile(
    rf"(?:[Bb]y |BY |[—–-] ?)(?:{_NAME} (?:\p{{Ll}}{{2,3}} ){{1,2}})?{_NAME}"
    r"(?:,? \(?[\d –-]{4,}\)?)?"
)
_BARE_NAME = regex.compile(rf"(?=.* ){_NAME}|\p{{Han}}{{2,4}}")
_RUNS_ON = regex.compile(r"[,;:—–，、；-]$")
_SMALL_WORDS = frozenset(
    "a an the and but or nor of in on at to for by with from as upon into over de la le du".split()  # noqa: SIM905
)


def split_heading(lines: list[Line]) -> tuple[str, list[Line]]:
    """The title, with the poet's name on a second line if given, and the verse after it."""
    if len(lines) < 2 or len(lines[0].text) > limits.TITLE_CHARACTERS // 2:
        return "", lines
    has_byline = _has_byline(lines)
    title, verse = lines[0].text, lines[2 if has_byline else 1 :]
    if marked := _TITLE_MARK.fullmatch(title):
        title = marked[marked.lastindex or 0]
    elif not (_reads_like_a_title(title, verse) and (has_byline or _stands_apart(verse))):
        return "", lines
    return (f"{title}\n{lines[1].text}" if has_byline else title), verse


def _has_byline(lines: list[Line]) -> bool:
    """Verse goes on in the next line, as in "By Severn Side / I walked". A byline does not."""
    if len(lines) < 3:
        return False
    name, following = lines[1].text, lines[2]
    if _BYLINE.fullmatch(name):
        return bool(following.gap) or (name.startswith("by ") and _stands_apart(lines[2:]))
    return bool(following.gap and _BARE_NAME.fullmatch(name)) and not _in_capitals(lines[2:])


def _stands_apart(verse: list[Line]) -> bool:
    """By a blank line, or because three stanzas or more are of one length without the title."""
    starts = [0, *(n for n, line in enumerate(verse) if n and line.gap), len(verse)]
    lengths = [end - start for start, end in pairwise(starts)]
    return bool(verse[0].gap) or (len(lengths) > 2 and len(set(lengths)) == 1)


def _reads_like_a_title(text: str, verse: list[Line]) -> bool:
    if len(words(text)) > _TITLE_WORDS or _RUNS_ON.search(text):
        return False
    if SENTENCE_END.search(text) and not (text.isupper() or len(words(text)) > 2):
        return False
    if text.lower() == text.upper():  # A script without capitals.
        is_short = len(text) < median(len(line.text) for line in verse)
        return is_short and any(map(str.isalpha, text)) and not SENTENCE_END.search(text)
    if text.isupper():
        return len(text) > 1 and not any(line.text.isupper() for line in verse[:2])
    return _is_capitalised(text) and not _in_capitals(verse)


def _in_capitals(verse: list[Line]) -> bool:
    """Whether the verse itself is set like titles, so that capitals tell nothing."""
    return sum(_is_capitalised(line.text) for line in verse) * 2 > len(verse)


def _is_capitalised(text: str) -> bool:
    """Whether the text is set as a title: all but its small words start with a capital."""
    major = [word for word in words(text) if word not in _SMALL_WORDS and word[0].isalpha()]
    return bool(major) and all(word[0].isupper() for word in major)
