"""Expansion, section 3.2 of POET: write candidates, render them, and keep a varied set."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from PIL.Image import Image
from torch import Tensor

from ...core import limits
from ...core.errors import InputError
from ...core.pictures import Picture, images_of
from ...core.protocols import Embedder, Embeddings, LanguageModel, Progress, Renderer
from ...core.pruning import render_promising, sketcher_of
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
    finished: bool
    """If not, it was only sketched, and its scores are the sketch's."""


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
    if settings.prune:
        sketcher_of(models.renderer)  # It may refuse, before any request is paid for.
    progress("Writing prompts", 0, 1)
    proposal = propose(brief, models.language_model, settings, seed)
    progress("Writing prompts", 1, 1)
    pictures = _painted(proposal, models, settings)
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
    candidates, first = proposal.candidates, embedder.embed_images(first_images)
    vectors, texts, div, scores = _measured(proposal.brief, pictures, embedder, settings)
    original = texts.vectors[0]
    finished = [i for i, picture in enumerate(pictures) if not picture.is_sketch]
    places = select(scores[finished], vectors[finished], settings.keep, settings.spread)
    chosen = [finished[place] for place in places]

    def scored(i: int) -> Scored:
        return Scored(
            **asdict(candidates[i]),
            score=round(float(scores[i]), 4),
            divergence=round(float(div[i]), 4),
            fidelity=round(float(vectors[i] @ original), 4),
            truncated=any((*texts.truncated[:2], texts.truncated[2 + i])),
            finished=i in finished,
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


def _painted(proposal: Proposal, models: Models, settings: ExpansionSettings) -> list[Picture]:
    def promising(sketches: list[Picture]) -> list[int]:
        vectors, _, _, scores = _measured(proposal.brief, sketches, models.embedder, settings)
        return select(scores, vectors, settings.keep, settings.spread)

    jobs = [candidate.job for candidate in proposal.candidates]
    if settings.prune and len(jobs) > settings.keep:
        return render_promising(jobs, models.renderer, promising)
    return models.renderer.render(jobs)


def _measured(
    brief: Brief, pictures: Sequence[Picture], embedder: Embedder, settings: ExpansionSettings
) -> tuple[Tensor, Embeddings, Tensor, Tensor]:
    """The pictures' vectors, those of the original, inverted and new prompts, Div, and F."""
    vectors = embedder.embed_images(images_of(pictures))
    texts = embedder.embed_texts([brief.prompt, brief.shared, *(p.job.prompt for p in pictures)])
    original, inverted, rewritten = texts.vectors[0], texts.vectors[1], texts.vectors[2:]
    div = divergence(vectors, original, inverted if brief.shared else None)
    return vectors, texts, div, filter_scores(div, rewritten, original, settings.faithfulness)


def check_expansion(settings: ExpansionSettings, first_images: int) -> None:
    if settings.keep > settings.candidates:
        raise InputError(
            f"keep ({settings.keep}) is above candidates ({settings.candidates}). "
            "Lower the first or raise the second."
        )
    if not first_images:
        raise InputError("There are no first pictures to compare with. Give at least one.")
    limits.check_limit(first_images, limits.IMAGES, "pictures", "Give a sample of them.")
