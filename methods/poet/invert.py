"""Prompt inversion, section 3.1 of POET: the words that a set of pictures has in common."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from PIL.Image import Image
from torch import Tensor

from ...core import limits
from ...core.errors import InputError
from ...core.protocols import Embedder, Progress
from .leads import find_leads
from .search import TokenSearch
from .settings import InversionSettings
from .vocabulary import allowed_tokens, starting_tokens

# A word is a trait when it adds at least this share of what the strongest word adds.
_TRAIT_SHARE = 0.1


@dataclass(frozen=True)
class Word:
    word: str
    contribution: float
    """How far the score falls when the word is left out."""


@dataclass(frozen=True)
class Inversion:
    prompt: str
    score: float
    """The mean cosine similarity of `prompt` to all the images."""
    words: tuple[Word, ...]
    """Strongest first."""
    embedder: str
    images: int
    steps: int
    restarts: int
    truncated: bool
    """Whether the user's prompt was longer than the search, which started from a part of it."""

    @property
    def traits(self) -> list[str]:
        least = max(_TRAIT_SHARE * self.words[0].contribution, 1e-4) if self.words else 0
        return [word.word for word in self.words if word.contribution >= least]

    def report(self) -> dict[str, Any]:
        return {"traits": self.traits, **asdict(self)}


def invert_prompt(
    images: Sequence[Image],
    prompt: str,
    embedder: Embedder,
    settings: InversionSettings | None = None,
    blocked: str = "",
    seed: int = 0,
    progress: Progress = lambda task, done, total: None,
) -> Inversion:
    """Search from `prompt`, which may be empty, for words that fit all the images at once."""
    settings = settings or InversionSettings()
    if not images:
        raise InputError("There are no pictures to compare. Give at least one.")
    limits.check_limit(len(images), limits.IMAGES, "pictures", "Give a sample of them.")
    limits.check_limit(
        len(prompt), limits.PROMPT_CHARACTERS, "characters in the prompt", "Shorten it."
    )
    vectors = embedder.embed_images(images)
    with embedder.token_tower(settings.full_precision) as tower:
        start, truncated = starting_tokens(tower, prompt, settings.tokens)
        allowed = allowed_tokens(tower, settings.vocabulary, blocked)
        search = TokenSearch(tower, vectors, start, allowed, settings, seed)
        leads = list(find_leads(search, settings, progress))
        spelled = ("".join(tower.spellings[token] for token in lead.tokens) for lead in leads)
        found = dict.fromkeys(spelled)

    # Scored again as text and in full precision, which is how they will be used.
    candidates = [" ".join(text.replace("\ufffd", " ").split()) for text in found]
    scores = _scores(candidates, vectors, embedder)
    score, best = max(zip(scores, candidates, strict=True))
    words = _contributions(best, score, vectors, embedder)
    return Inversion(
        best,
        round(score, 4),
        words,
        embedder.name,
        len(images),
        leads[-1].steps,
        search.restarts,
        truncated,
    )


def _scores(texts: list[str], images: Tensor, embedder: Embedder) -> list[float]:
    return (embedder.embed_texts(texts).vectors @ images.mean(0)).tolist()


def _contributions(
    prompt: str, score: float, images: Tensor, embedder: Embedder
) -> tuple[Word, ...]:
    """A repeated word is left out everywhere at once, or its copies would hide each other."""
    distinct = list(dict.fromkeys(prompt.split()))
    without = [" ".join(other for other in prompt.split() if other != word) for word in distinct]
    drops = [round(score - rest, 4) for rest in _scores(without or [""], images, embedder)]
    return tuple(sorted(map(Word, distinct, drops), key=lambda word: -word.contribution))
