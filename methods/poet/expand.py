"""Expansion, section 3.2 of POET: write candidates, render them, and keep a varied set."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from PIL.Image import Image

from ...core import limits
from ...core.errors import InputError
from ...core.pictures import Picture, images_of
from ...core.protocols import Embedder, LanguageModel, Progress, Renderer
from ...evaluators.diversity import SetMeasures, measure_set
from .candidates import Brief
from .proposal import Proposal, propose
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
    proposal: Proposal
    kept: tuple[Scored, ...]
    pictures: tuple[Picture, ...] = field(repr=False)
    """One for each of `kept`."""
    dropped: tuple[Scored, ...]
    before: SetMeasures
    after: SetMeasures
    models: dict[str, str]

    def comparison(self, first: Sequence[Image]) -> tuple[str, _Shown, _Shown, list[str]]:
        """What a sheet shows: the prompt, each set with its measures, and the kept prompts."""
        before, after = (
            (self.before.summary(), first),
            (self.after.summary(), images_of(self.pictures)),
        )
        captions = [f"{each.prompt} (seed {each.seed})" for each in self.kept]
        return self.proposal.brief.prompt, before, after, captions

    def report(self) -> dict[str, Any]:
        return {
            **self.models,
            **{name: each for name, each in self.proposal.report().items() if name != "candidates"},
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
    progress("Writing prompts", 0, 1)
    proposal = propose(brief, models.language_model, settings, seed)
    progress("Writing prompts", 1, 1)
    pictures = models.renderer.render([candidate.job for candidate in proposal.candidates])
    chosen = choose(proposal, pictures, first_images, models.embedder, settings)
    return replace(chosen, models=chosen.models | {"renderer": models.renderer.name})


def choose(
    proposal: Proposal,
    pictures: Sequence[Picture],
    first_images: Sequence[Image],
    embedder: Embedder,
    settings: ExpansionSettings,
) -> Expansion:
    """`pictures` has one for each of the proposal's candidates, however it was painted."""
    brief, candidates = proposal.brief, proposal.candidates
    first, vectors = (embedder.embed_images(each) for each in (first_images, images_of(pictures)))
    texts = embedder.embed_texts([brief.prompt, brief.shared, *(c.prompt for c in candidates)])
    original, inverted, rewritten = texts.vectors[0], texts.vectors[1], texts.vectors[2:]
    div = divergence(vectors, original, inverted if brief.shared else None)
    scores = filter_scores(div, rewritten, original, settings.faithfulness)
    chosen = select(scores, vectors, settings.keep, settings.spread)

    def scored(i: int) -> Scored:
        return Scored(
            **asdict(candidates[i]),
            score=round(float(scores[i]), 4),
            divergence=round(float(div[i]), 4),
            fidelity=round(float(vectors[i] @ original), 4),
            truncated=any((*texts.truncated[:2], texts.truncated[2 + i])),
        )

    return Expansion(
        proposal,
        kept=tuple(map(scored, chosen)),
        pictures=tuple(pictures[i] for i in chosen),
        dropped=tuple(scored(i) for i in range(len(candidates)) if i not in chosen),
        before=measure_set(first, original),
        after=measure_set(vectors[chosen], original),
        models={"embedder": embedder.name},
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
