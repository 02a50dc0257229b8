"""Section 3.6: from requirements to a prompt for the target model."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...core.ask import Asker, Question
from ...core.matching import content_words
from ...core.requirements import Requirement, quoted, unmet
from ...core.seeds import derive_seed
from . import instructions

_UNNAMED_TARGET = "a current text-to-image diffusion model"
# The share of the idea's words that a prompt may put differently.
_PARAPHRASE = 0.5

Specification = tuple[str, Sequence[Requirement]]
"""An idea and its requirements."""


@dataclass(frozen=True)
class WrittenPrompt:
    text: str
    appended: list[str]


class Writer:
    """Eq. 4 in its two stages. `guidelines` keeps the first stage's result for each target."""

    def __init__(
        self, asker: Asker, target: str, guidelines: dict[str, list[str]], seed: int
    ) -> None:
        self.target = target.strip() or _UNNAMED_TARGET
        self.guidelines = dict(guidelines)
        self._asker, self._seed = asker, seed

    def write(self, specifications: Sequence[Specification]) -> list[WrittenPrompt]:
        if self.target not in self.guidelines:
            # With one seed for all, a loaded model's memory serves other conversations too.
            question = Question(instructions.advising_messages(self.target), 0, 0.3)
            [advice] = self._asker.ask([question], instructions.Guidelines)
            self.guidelines[self.target] = advice.guidelines[:10]
        seed, rules = derive_seed(self._seed, "write"), self.guidelines[self.target]
        questions = [
            Question(instructions.writing_messages(rules, idea, _weakest_first(wanted)), seed, 0.4)
            for idea, wanted in specifications
        ]
        replies = self._asker.ask(questions, instructions.Written)
        return [
            _completed(reply.prompt, *specification)
            for reply, specification in zip(replies, specifications, strict=True)
        ]


def joined_prompt(idea: str, requirements: Sequence[Requirement], focus: Requirement) -> str:
    """A preview's prompt, with no call to a model. Image models heed the start of a prompt most."""
    answers = [each.line for each in requirements if _adds_to(idea, each)]
    return ", ".join([focus.line, idea.rstrip(". "), *answers])


def _adds_to(idea: str, requirement: Requirement) -> bool:
    is_stated = requirement.source != "artist" and quoted(requirement.value).search(idea)
    return not is_stated


def _weakest_first(requirements: Sequence[Requirement]) -> list[Requirement]:
    order = ["assumed", "prompt", "revised", "artist"]
    return sorted(requirements, key=lambda each: order.index(each.source))


def _completed(text: str, idea: str, requirements: Sequence[Requirement]) -> WrittenPrompt:
    """No answer is lost to a model that forgets one."""
    wanted, written = content_words(idea), content_words(text)
    start = [idea.rstrip(". ")] if len(wanted - written) > _PARAPHRASE * len(wanted) else []
    end = [each.line for each in unmet(requirements, ", ".join([*start, text]), idea)]
    whole = ", ".join([*start, text.rstrip(". "), *end]) if start or end else text
    return WrittenPrompt(whole, start + end)
