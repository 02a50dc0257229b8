"""Expansion, section 3.2 of POET: write candidates, render them, and keep a varied set."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from PIL.Image import Image

from ...core import limits
from ...core.ask import Usage, asking
from ...core.errors import InputError
from ...core.matching import key_of
from ...core.protocols import Embedder, LanguageModel, Progress, Renderer
from ...evaluators.diversity import SetMeasures, measure_set
from .candidates import Brief, write_candidates
from .instructions import Trait
from .select import divergence, filter_scores, select
from .settings import ExpansionSettings

_Shown = tuple[str, Sequence[Image]]


@dataclass(frozen=True)
class Models:
    language_model: LanguageModel
    embedder: Embedder
    renderer: Renderer


@dataclass(frozen=True)
class Scored:
    prompt: str
    changes: tuple[str, ...]
    seed: int
    score: float
    """F of Eq. 3."""
    divergence: float
    """Div of Eq. 4."""
    fidelity: float
    truncated: bool


@dataclass(frozen=True)
class Expansion:
    brief: Brief
    traits: tuple[Trait, ...]
    kept: tuple[Scored, ...]
    images: tuple[Image, ...] = field(repr=False)
    """One for each of `kept`."""
    dropped: tuple[Scored, ...]
    before: SetMeasures
    after: SetMeasures
    models: dict[str, str]
    usage: Usage

    def comparison(self, first: Sequence[Image]) -> tuple[str, _Shown, _Shown, list[str]]:
        """What a sheet shows: the prompt, each set with its measures, and the kept prompts."""
        before, after = (self.before.summary(), first), (self.after.summary(), self.images)
        return self.brief.prompt, before, after, [each.prompt for each in self.kept]

    @property
    def notes(self) -> list[str]:
        prompts = [key_of(each.prompt) for each in self.kept + self.dropped]
        if len(set(prompts)) == len(prompts):
            return []
        return [
            f"The {len(prompts)} candidates hold only {len(set(prompts))} different prompts; the "
            "rest differ by seed alone. Give more traits, lock fewer, or lower candidates."
        ]

    def report(self) -> dict[str, Any]:
        return {
            **self.models,
            "usage": asdict(self.usage),
            "prompt": self.brief.prompt,
            "locked": self.brief.locked,
            "profile": self.brief.profile_text,
            "traits": [trait.model_dump() for trait in self.traits],
            "notes": self.notes,
            "before": asdict(self.before),
            "after": asdict(self.after),
            "kept": [asdict(candidate) for candidate in self.kept],
            "dropped": [asdict(candidate) for candidate in self.dropped],
        }


def expand_prompt(
    brief: Brief,
    first_images: Sequence[Image],
    models: Models,
    settings: ExpansionSettings | None = None,
    seed: int = 0,
    progress: Progress = lambda task, done, total: None,
) -> Expansion:
    """`first_images` are the pictures of the unchanged prompt, which the new set is measured by."""
    settings = settings or ExpansionSettings()
    check_expansion(settings, len(first_images))
    embedder = models.embedder
    first = embedder.embed_images(first_images)
    progress("Writing prompts", 0, 1)
    with asking(models.language_model) as asker:
        traits, candidates = write_candidates(brief, asker, settings, seed)
    progress("Writing prompts", 1, 1)

    prompts = [candidate.prompt for candidate in candidates]
    images = models.renderer.render(prompts, [candidate.seed for candidate in candidates])
    pictures = embedder.embed_images(images)
    texts = embedder.embed_texts([brief.prompt, brief.shared, *prompts])
    original, inverted, rewritten = texts.vectors[0], texts.vectors[1], texts.vectors[2:]
    div = divergence(pictures, original, inverted if brief.shared else None)
    scores = filter_scores(div, rewritten, original, settings.faithfulness)
    chosen = select(scores, pictures, settings.keep, settings.spread)

    def scored(i: int) -> Scored:
        return Scored(
            **asdict(candidates[i]),
            score=round(float(scores[i]), 4),
            divergence=round(float(div[i]), 4),
            fidelity=round(float(pictures[i] @ original), 4),
            truncated=any((*texts.truncated[:2], texts.truncated[2 + i])),
        )

    return Expansion(
        brief,
        tuple(traits),
        kept=tuple(map(scored, chosen)),
        images=tuple(images[i] for i in chosen),
        dropped=tuple(scored(i) for i in range(len(candidates)) if i not in chosen),
        before=measure_set(first, original),
        after=measure_set(pictures[chosen], original),
        models={job: model.name for job, model in vars(models).items()},
        usage=asker.usage,
    )


def check_expansion(settings: ExpansionSettings, first_images: int) -> None:
    if settings.keep > settings.candidates:
        raise InputError(
            f"keep ({settings.keep}) is above candidates ({settings.candidates}). "
            "Lower the first or raise the second."
        )
    if not first_images:
        raise InputError("There are no first pictures to compare with. Give at least one.")
    limits.check_limit(first_images, limits.IMAGES, "pictures", "Give a sample of them.")
