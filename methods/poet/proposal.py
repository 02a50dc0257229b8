"""The first half of an expansion: candidates that anything may paint."""

from dataclasses import asdict, dataclass
from typing import Any

from pydantic import BaseModel, ValidationError

from ...core.ask import Usage, asking
from ...core.errors import InputError
from ...core.matching import key_of
from ...core.protocols import LanguageModel
from .candidates import Brief, Candidate, read_brief, write_candidates
from .settings import ExpansionSettings


@dataclass(frozen=True)
class Proposal:
    brief: Brief
    traits: list[dict[str, Any]]
    """Each `trait` with its `group` and `alternatives`."""
    candidates: list[Candidate]
    language_model: str
    usage: Usage

    @property
    def notes(self) -> list[str]:
        prompts = [key_of(each.prompt) for each in self.candidates]
        if len(set(prompts)) == len(prompts):
            return []
        return [
            f"The {len(prompts)} candidates hold only {len(set(prompts))} different prompts; the "
            "rest differ by seed alone. Give more traits, lock fewer, or lower candidates."
        ]

    def report(self) -> dict[str, Any]:
        return {
            "language_model": self.language_model,
            "usage": asdict(self.usage),
            "prompt": self.brief.prompt,
            "shared": self.brief.shared,
            "locked": self.brief.locked,
            "profile": self.brief.profile_text,
            "traits": self.traits,
            "notes": self.notes,
            "candidates": [asdict(candidate) for candidate in self.candidates],
        }


class _Report(BaseModel):
    language_model: str
    usage: Usage
    prompt: str
    shared: str
    locked: list[str]
    profile: str
    traits: list[dict[str, Any]]
    candidates: list[Candidate]


def propose(brief: Brief, model: LanguageModel, settings: ExpansionSettings, seed: int) -> Proposal:
    with asking(model) as asker:
        traits, candidates = write_candidates(brief, asker, settings, seed)
    return Proposal(brief, [t.model_dump() for t in traits], candidates, model.name, asker.usage)


def read_proposal(report: str) -> Proposal:
    try:
        read = _Report.model_validate_json(report)
    except ValidationError:
        raise InputError("Connect the report output of Propose Prompts to proposal.") from None
    brief = read_brief(read.prompt, read.shared, "\n".join(read.locked), read.profile)
    return Proposal(brief, read.traits, read.candidates, read.language_model, read.usage)
