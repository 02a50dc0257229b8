"""A field type for the free text in a language model's JSON replies."""

from typing import Annotated, Any

import regex
from pydantic import AfterValidator, Field, ValidationInfo

from .dictionary import is_half_a_word
from .matching import ARTICLES, FUNCTION_WORDS
from .sense import nonsense_in
from .words import words

_FIRST = "[0-9A-Za-zÀ-ž]"
# A decoder that runs out of room may close the string up to one token before the limit.
_LONGEST_TOKEN = 12
# Where a text may be cut short, best first: after a sentence, before a clause, between words.
_CUTS = [
    regex.compile(r"""(?<=[.!?。]["'’”)]*) """),
    regex.compile(r"[,;] | (?:and|with|in|on|that|which|wearing) "),
    regex.compile(r" "),
]
# Words that wait for a noun, as in "a girl with long".
_DESCRIBING = regex.compile(
    r"long|short|tall|big|small|large|little|old|young|dark|light|pale|bright|deep|soft|warm|thin"
    r"|thick|round|few|some|black|white|red|blue|green|yellow|brown|gr[ae]y|pink|golden|his|her"
    r"|but|their|\w+(?:ful|ous|-like)"
)


def prose(
    least_words: int, most_characters: int, opening: str = "", phrase: bool = False, keep: int = 0
) -> Any:
    """The annotation for a string field that holds one line of text, and makes sense.

    With an `opening`, a constrained decoder must write sentences that start with those words,
    which lead a small model into the task and are taken off again. The decoder also closes the
    string at `most_characters`, perhaps in mid-word, so such text is cut back to a whole sentence
    or clause. A server that ignores the schema may leave the opening out, and write longer: its
    text is cut at `keep` characters, or else at three times the limit.
    A `phrase` is held to less than one sentence.
    """
    lead, stop = (f"{opening} ", r"\.") if opening else ("", "")
    room = most_characters - (2 if stop else 1)
    banned = r'"\\\n' + (".:;!?" if phrase else "")
    pattern = f"^{lead}{_FIRST}[^{banned}]{{{least_words * 4 - 3},{room}}}{stop}$"

    def checked(text: str, info: ValidationInfo) -> str:
        text, longest = text.removeprefix(lead), keep or 3 * most_characters
        is_unfinished = len(text) > longest or _ran_out_of_room(text, most_characters)
        is_unfinished |= bool(keep) and text.rpartition(" ")[2] in FUNCTION_WORDS | {"but"}
        text = " ".join(regex.sub(r"[\p{Cc}\p{Cs}\ufffd]", " ", text[:longest]).split())
        # Before the cut, which could hide the rest of a loop or a refusal.
        fault = nonsense_in(text.rpartition(" ")[0], info.context or "") if is_unfinished else None
        text = _cut_back(text, least_words) if is_unfinished else text
        if fault := fault or nonsense_in(text, info.context or ""):
            raise ValueError(fault)
        if len(words(text)) < least_words:
            raise ValueError(f"it has {len(words(text))} words and needs at least {least_words}")
        return text

    field = Field(json_schema_extra={"pattern": pattern})
    field.metadata.append(AfterValidator(checked))
    return field


def _ran_out_of_room(text: str, limit: int) -> bool:
    if len(text) == limit:
        return True
    if not 0 < limit - len(text) <= _LONGEST_TOKEN:
        return False
    *_, before, last = ["", "", *words(text)]
    lacks_its_noun = _waits_for_more(last) and before in ARTICLES | {"with", "very"}
    return (
        last in FUNCTION_WORDS | {"but", "his", "their"} or lacks_its_noun or is_half_a_word(last)
    )


def _cut_back(text: str, least_words: int) -> str:
    for cuts in _CUTS:
        for cut in reversed(list(cuts.finditer(text))):
            kept = text[: cut.start()].rstrip(",; ")
            is_whole = cuts is _CUTS[0] or not any(map(_waits_for_more, words(kept)[-1:]))
            if is_whole and len(words(kept)) >= least_words:
                return kept
    return text.rpartition(", ")[0] or text.rpartition(" ")[0] or text  # A list of colours, say.


def _waits_for_more(word: str) -> bool:
    return word.casefold() in FUNCTION_WORDS or bool(_DESCRIBING.fullmatch(word))


Phrase = Annotated[str, prose(1, 60, phrase=True)]
