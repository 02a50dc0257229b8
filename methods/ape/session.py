"""A conversation as the workflow stores it. This is a stored format: see docs/ape.md."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from ...core import limits
from ...core.dictionary import is_word
from ...core.errors import InputError
from ...core.matching import key_of
from ...core.requirements import Requirement
from .settings import HIGHEST_IMPORTANCE, MOST_FEATURES, MOST_INTENTS, MOST_OPTIONS

OTHER = MOST_OPTIONS
"""In an intent, the choice that is none of the feature's options."""

Reason = Literal["asked_to", "little_to_gain", "question_limit", "nothing_to_ask"]
_Text = Annotated[str, Field(max_length=limits.PROMPT_CHARACTERS)]


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Feature(_Stored):
    name: _Text
    importance: int = Field(ge=1, le=HIGHEST_IMPORTANCE)
    """The alpha of Eq. 2."""
    options: list[_Text] = Field(min_length=2, max_length=MOST_OPTIONS)

    @property
    def key(self) -> str:
        return key_of(self.name)

    def choice(self, value: str) -> int:
        keys = [key_of(option) for option in self.options]
        return keys.index(key_of(value)) if key_of(value) in keys else OTHER


class Belief(_Stored):
    """The feature space V, and K complete intents sampled from the language model."""

    features: list[Feature] = Field(max_length=MOST_FEATURES)
    intents: list[list[Annotated[int, Field(ge=0, le=OTHER)]]] = Field(max_length=2 * MOST_INTENTS)
    """For each intent, its choice for each feature."""
    given: list[Requirement]
    """What was known when they were sampled."""
    asked: int
    seed: int

    @model_validator(mode="after")
    def _is_rectangular(self) -> Belief:
        if any(len(intent) != len(self.features) for intent in self.intents):
            raise ValueError("an intent does not have one choice for each feature")
        return self


class Option(_Stored):
    label: _Text
    prompt: str
    """What its preview shows."""
    preview: str = ""
    """The name of the preview's file, where a program has made one."""


class Query(_Stored):
    feature: _Text
    text: str
    gain: float
    options: list[Option] = Field(max_length=MOST_OPTIONS)


class Outcome(_Stored):
    reason: Reason
    prompt: str
    appended: list[str]
    """What the language model left out of the prompt, and was added to it."""
    target: str
    seed: int


def _current_key(stored: str) -> str:
    """Release 0.2 made its keys by cutting an s off each word, which gave "accessorie"."""
    mark, name = (":", stored[1:]) if stored.startswith(":") else ("", stored)
    whole = (w if is_word(w) or not is_word(f"{w}s") else f"{w}s" for w in name.split())
    return mark + key_of(" ".join(whole))


class Turn(_Stored):
    """All that is known after one move. It ends in a question or in an outcome."""

    prompt: _Text
    idea: _Text
    """The opening prompt, with the artist's revisions of what it states."""
    requirements: list[Requirement] = Field(default=[], max_length=2 * limits.REQUIREMENTS)
    skipped: list[Annotated[str, AfterValidator(_current_key)]] = []
    """The keys of features that the artist leaves open."""
    asked: int = 0
    open_ended: bool = False
    """Whether the artist has asked to go on, so that they alone say when to stop."""
    notes: list[str] = []
    edit: str | None = None
    """The edited requirements that came with this turn's click. Undo gives them back."""
    belief: Belief | None = None
    """Set only in the turn that sampled it."""
    question: Query | None = None
    outcome: Outcome | None = None

    @property
    def certain(self) -> list[Requirement]:
        return [each for each in self.requirements if each.source != "assumed"]

    @property
    def closed(self) -> set[str]:
        return {*self.skipped, *(each.key for each in self.certain)}


class Move(_Stored):
    """What the artist does next. An edit of the requirements comes before the rest."""

    requirements: str | None = None
    answer: str | None = None
    skip: bool = False
    generate: bool = False
    more: bool = False


class Session(_Stored):
    version: Literal[1] = 1
    guidelines: dict[str, list[_Text]] = {}
    """For each target model, the advice of section 3.6."""
    turns: list[Turn] = Field(default=[], max_length=limits.TURNS)
    move: Move | None = None
    hold: bool | None = None
    """Set by the canvas. It stores a newly written prompt first, and then runs again to paint."""

    def then(self, **move: str | bool) -> Session:
        return self.model_copy(update={"move": Move.model_validate(move)})

    def with_last(self, turn: Turn) -> Session:
        return self.model_copy(update={"turns": [*self.turns[:-1], turn]})


def read_session(text: str) -> Session:
    remedy = "Undo the last change to it, or press Start over (without a canvas: empty it)."
    limits.check_limit(len(text), limits.SESSION_CHARACTERS, "characters in the session", remedy)
    try:
        return Session.model_validate_json(text.strip() or "{}")
    except ValidationError as error:
        fault = error.errors()[0]
        if fault["loc"] == ("version",):
            remedy = "It comes from a later Prompt Atelier. Update the pack."
        place = ".".join(["session", *map(str, fault["loc"])])
        raise InputError(f"{place} cannot be read: {fault['msg']}. {remedy}") from None
