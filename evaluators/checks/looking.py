"""Judges lettering and free questions with a vision model. All pictures go in one batch."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from pydantic import Field

from ...core import ask
from ...core.protocols import Message
from ...core.replies import Form
from ...core.words import words
from .kinds import Lettering, Question
from .measuring import Outcome, outcome

# The model is not told what it should find, or it would read that into any scribble.
_READING = """\
Read all the lettering in this picture, exactly as it is spelt, mistakes included. Reply with one \
JSON object alone, whose only key is lettering. Leave it empty if there is none."""


class _Read(Form):
    lettering: str = Field(json_schema_extra={"maxLength": 600})


def answer_questions(
    checks: Sequence[Question], jpegs: Sequence[bytes], asker: ask.Asker
) -> list[list[Outcome]]:
    """For each picture, the outcome of each check."""
    questions = [
        (Message("user", f"{check.question} Answer yes or no.", (jpeg,)),)
        for jpeg in jpegs
        for check in checks
    ]
    answers = iter(asker.ask_yes_or_no(questions))
    return [[_answered(check, next(answers)) for check in checks] for _ in jpegs]


def read_lettering(
    checks: Sequence[Lettering], jpegs: Sequence[bytes], asker: ask.Asker
) -> list[list[Outcome]]:
    """Each picture is read once, whatever the number of checks."""
    if not checks:
        return [[] for _ in jpegs]
    questions = [ask.Question((Message("user", _READING, (jpeg,)),), 0, 0, 512) for jpeg in jpegs]
    return [
        [_compared(check, read.lettering) for check in checks]
        for read in asker.ask(questions, _Read)
    ]


def _answered(check: Question, answer: ask.YesOrNo) -> Outcome:
    chance = float(answer.is_yes) if answer.chance is None else answer.chance
    found = f"the vision model says {'yes' if answer.is_yes else 'no'}"
    if not check.wants_yes:
        found = f"the vision model sees {'one' if answer.is_yes else 'none'}"
    elif answer.chance is not None:
        found += f" ({chance:.0%} for yes)"
    nearness = chance if check.wants_yes else 1 - chance
    return outcome(check.line, answer.is_yes == check.wants_yes, found, nearness)


def _compared(check: Lettering, read: str) -> Outcome:
    """Case, punctuation and line breaks do not count. Spelling does."""
    plain = (re.sub("['’]", "", text.casefold()) for text in (check.text, read))
    wanted, seen = (" ".join(words(text)) or text for text in plain)
    found = f"it reads “{' '.join(read.split())}”" if read.strip() else "found no lettering"
    nearness = SequenceMatcher(None, wanted, seen).ratio()
    return outcome(check.line, f" {wanted} " in f" {seen} ", found, nearness)
