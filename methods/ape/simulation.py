"""Section 4.1: simulated users, and the baselines' instructions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, create_model

from ...core.ask import Asker, Question, task_messages
from ...core.matching import key_of
from ...core.prose import prose
from ...core.replies import Form
from ...core.requirements import Requirement
from ...core.seeds import derive_seed
from . import instructions
from .instructions import MATERIAL
from .session import Feature

_ANSWERING = f"""\
You play a client who wants one particular picture, and answers a designer's question about it. \
{MATERIAL} First think in one sentence about how the options compare with the picture you want. \
Then pick the option that is closest. Only if none comes near, pick other and give a few words of \
your own. Say nothing about other features. Reply with one JSON object alone, with the keys \
thought, pick and own_words."""

_REWRITING = f"""\
You improve a prompt for an image model without asking its author anything. {MATERIAL} Keep all \
that it asks for, and add the detail on style, setting, light and framing that would make a good \
picture, in at most 110 words. Reply with one JSON object alone, whose only key is prompt."""


@dataclass(frozen=True)
class SimulatedUser:
    """Knows the wanted picture as a `description` (the intent-based user) or as a `picture`."""

    asker: Asker
    seed: int
    description: str = ""
    picture: bytes | None = None

    def answer(self, feature: str, labels: Sequence[str], previews: Sequence[bytes]) -> str:
        """The thought is dropped, so that nothing but the answer reaches the method."""
        pictures = [self.picture, *previews] if self.picture else []
        fields = {
            "The picture you want": "the first one shown" if self.picture else self.description,
            "The question is about": feature,
            "Options": labels,
            "The other pictures": "the options, in order" if pictures[1:] else "",
        }
        form = create_model(
            "Answer",
            __base__=Form,
            thought=(Annotated[str, prose(1, 200)], ...),
            pick=(str, Field(json_schema_extra={"enum": [*labels, "other"]})),
            own_words=(str, Field("", json_schema_extra={"maxLength": 60})),
        )
        messages = task_messages(_ANSWERING, fields, "Which option do you pick?", pictures)
        [reply] = self.asker.ask([Question(messages, derive_seed(self.seed, "user"), 0.3)], form)
        pick, own = reply.pick, reply.own_words  # type: ignore[attr-defined]
        return " ".join((own if key_of(pick) == "other" else pick).split())[:180]


def rewrite(asker: Asker, prompt: str, seed: int) -> str:
    """The automatic baseline."""
    messages = task_messages(_REWRITING, {"Idea": prompt}, "Improve the prompt.")
    return asker.ask([Question(messages, seed, 0.4)], instructions.Written)[0].prompt


def next_in_context(
    asker: Asker, idea: str, known: Sequence[Requirement], asked: Sequence[str], seed: int
) -> Feature:
    """The interactive baseline: the model names one question, and nothing weighs it."""
    messages = instructions.proposing_messages(idea, known, asked, 1)
    question = Question(messages, derive_seed(seed, "in context", len(asked)))
    [reply] = asker.ask([question], instructions.proposals_form(1, needed=True))
    return next(filter(None, (proposal.as_feature() for proposal in reply.features)))
