"""Words of a text, also in scripts that are written without spaces."""

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_LETTERS = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+"
_WORD = regex.compile(rf"[{_UNSPACED}]|{_LETTERS}(?:['’]{_LETTERS})*", regex.VERSION1)
# A colon between digits is part of a ratio or a time.
_COLON = regex.compile(r"(?<!\d)[:：]|[:：](?!\d)")


def words(text: str) -> list[str]:
    """The words of `text`. Each Chinese or Japanese character counts as one."""
    return _WORD.findall(text)


def split_feature(line: str) -> tuple[str, str]:
    """The two parts of "feature: value". A line with no colon is all value."""
    *feature, value = _COLON.split(line, maxsplit=1)
    return "".join(feature).strip(), value.strip()


def unescaped(text: str) -> str:
    r"""Tag completers write brackets as \( and \), since ComfyUI reads plain ones as weights."""
    return text.replace("\\(", "(").replace("\\)", ")")
