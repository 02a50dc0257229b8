"""Applies what the artist did to the last turn. A new value overwrites its feature's old one."""

from collections.abc import Sequence
from difflib import get_close_matches

from ...core import limits
from ...core.dictionary import is_word
from ...core.errors import InputError
from ...core.matching import content_words, key_of
from ...core.requirements import Requirement, quoted, read_requirements, typed
from .session import Move, Turn

# A new prompt that keeps this share of the old one's words is the same idea, reworded.
_REWORDING = 0.5
_TYPO = 0.8
_KEPT = "Your answers were kept. For a new idea, press Start over."


def apply_move(turn: Turn, move: Move) -> Turn:
    question = turn.question
    turn = _successor(turn)
    if move.requirements is not None:
        turn = _edited(turn, read_requirements(move.requirements))
        if move != Move(requirements=move.requirements):
            turn = turn.model_copy(update={"edit": move.requirements})
    if move.more:
        turn = turn.model_copy(update={"open_ended": True})
    if move.answer is None and not move.skip:
        return turn
    if question is None:
        raise InputError('No question is open. Send the move {"more": true} to get one.')
    turn = turn.model_copy(update={"asked": turn.asked + 1})
    if move.answer is None:
        return turn.model_copy(update={"skipped": [*turn.skipped, key_of(question.feature)]})
    answer = typed(question.feature, move.answer)
    if not answer.value:
        raise InputError("The answer is empty. Pick an option, type your own, or skip.")
    return _with(turn, answer)


def is_rewording(old: str, new: str) -> bool:
    before, after = content_words(old), content_words(new)
    kept = [word for word in before if word in after or _is_typo(word, after)]
    return len(kept) >= _REWORDING * len(before)


def _is_typo(word: str, others: set[str]) -> bool:
    """A horse is no misspelt house."""
    close = get_close_matches(word, others, 1, _TYPO)
    return bool(close) and not (is_word(word) and is_word(close[0]))


def reworded(turn: Turn, prompt: str, stated: Sequence[Requirement]) -> Turn:
    """All that was settled stays, but for what the new wording itself decides."""
    typed_now = {each.key for each in stated if not quoted(each.value).search(turn.prompt)}
    kept = [each for each in stated if each.key in typed_now or each.key not in turn.skipped]
    update = {"prompt": prompt, "idea": prompt, "requirements": kept, "notes": [_KEPT]}
    fresh = _successor(turn).model_copy(update=update)
    for each in turn.certain:
        if each.source != "prompt" and each.key not in typed_now:
            fresh = _with(fresh, each.model_copy(update={"source": "artist"}))
    assumed = [r for r in turn.requirements if r.source == "assumed" and r.key not in fresh.closed]
    return fresh.model_copy(update={"requirements": fresh.requirements + assumed})


def _successor(turn: Turn) -> Turn:
    return turn.model_copy(
        update={"belief": None, "question": None, "outcome": None, "edit": None, "notes": []}
    )


def _edited(turn: Turn, lines: list[Requirement]) -> Turn:
    """A removed line means that its feature does not matter, so it is not asked about again."""
    shown = {each.key: each for each in turn.requirements}
    kept = {each.key for each in lines}
    for gone in (each for key, each in shown.items() if key not in kept):
        turn = turn.model_copy(
            update={
                "notes": [*turn.notes, *_still_in_the_idea(turn.idea, gone, lines)],
                "requirements": [each for each in turn.requirements if each.key != gone.key],
                "skipped": [*turn.skipped, gone.key],
            }
        )
    added: dict[str, Requirement] = {}
    for line in lines:
        if line.key in added and line.value != added[line.key].value:  # A hat, and a scarf too.
            added[line.key] = typed(line.feature, f"{added[line.key].value}, {line.value}")
        elif line.key not in shown or line.value != shown[line.key].value:
            added[line.key] = line
    for line in added.values():
        turn = _with(turn, line)
    return turn


def _still_in_the_idea(idea: str, gone: Requirement, lines: list[Requirement]) -> list[str]:
    """The artist's own sentence is never cut, since that would leave "an app icon for"."""
    is_renamed = any(each.value == gone.value for each in lines)
    if gone.source == "prompt" and quoted(gone.value).search(idea) and not is_renamed:
        return [f"Your idea still says “{gone.value}”. Reword the idea to drop it."]
    return []


def _with(turn: Turn, new: Requirement) -> Turn:
    old = next((each for each in turn.certain if each.key == new.key), None)
    idea, notes = turn.idea, turn.notes
    if old and old.value != new.value:
        idea = _revised_idea(idea, old, new.value)
        notes = [*notes, f"{new.feature}: {new.value} replaces {old.value}."]
    if old and old.source != "artist":
        new = new.model_copy(update={"source": "revised"})
    requirements = list(({each.key: each for each in turn.requirements} | {new.key: new}).values())
    limits.check_limit(len(requirements), limits.REQUIREMENTS, "requirements", "Remove some.")
    limits.check_limit(len(idea), limits.PROMPT_CHARACTERS, "characters in the idea", "Shorten it.")
    return turn.model_copy(update={"idea": idea, "requirements": requirements, "notes": notes})


def _revised_idea(idea: str, old: Requirement, value: str) -> str:
    """Otherwise the opening prompt would go on contradicting the edit in every picture."""
    # Of two places with the same words, we cannot know which is meant. The requirement still wins.
    if old.source not in ("prompt", "revised") or len(quoted(old.value).findall(idea)) != 1:
        return idea
    return " ".join(quoted(old.value).sub(lambda _: value, idea, count=1).split())
