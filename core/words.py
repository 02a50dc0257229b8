"""Words of a text, also in scripts that are written without spaces."""

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_LETTERS = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+"
_WORD = regex.compile(rf"[{_UNSPACED}]|{_LETTERS}(?:['’]{_LETTERS})*", regex.VERSION1)


def words(text: str) -> list[str]:
    """The words of `text`. Each Chinese or Japanese character counts as one."""
    return _WORD.findall(text)
