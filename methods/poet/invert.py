"""Prompt inversion, section 3.1 of POET: the words that a set of pictures has in common."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from PIL.Image import Image
from torch import Tensor

from ...core import limits
from ...core.errors import InputError
from ...core.protocols import Embedder, Progress, TokenTower
from .leads import find_leads, polish
from .search import TokenSearch
from .settings import InversionSettings
from .vocabulary import allowed_tokens, starting_tokens

# A word is a trait when it adds at least this share of what the strongest word adds.
_TRAIT_SHARE = 0.1
_GENERIC_SHARE = 0.5
_TASK = "Naming the traits"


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
    """The prompt's words after a last polish for telling ones, strongest first."""
    embedder: str
    images: int
    steps: int
    restarts: int
    truncated: bool
    """Whether the user's prompt was longer than the search, which started from a part of it."""
    cuda_graph: str | None
    """On CUDA: "replayed", or why each step ran uncaptured."""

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
    embedder.check("images", "tokens")
    vectors = embedder.embed_images(images)
    telling = _telling(vectors, embedder) if settings.polish else vectors
    with embedder.token_tower(settings.full_precision) as tower:
        start, truncated = starting_tokens(tower, prompt, settings.tokens)
        allowed = allowed_tokens(tower, settings.vocabulary, blocked)
        search = TokenSearch(tower, vectors, start, allowed, settings, seed)
        leads = list(find_leads(search, settings, progress))
        # Scored again as text and in full precision, which is how they will be used.
        texts = [_spelled(tower, lead.tokens) for lead in leads]
        scores = _scores(texts, vectors, embedder)
        best = scores.index(max(scores))
        named = texts[best]
        if settings.polish:
            tokens = search.allowed.new_tensor(leads[best].tokens)
            target = telling.to(tokens.device, copy=True)
            named = _spelled(
                tower, polish(search, target, tokens, lambda: progress(_TASK, 0, 1))[1]
            )
            progress(_TASK, 1, 1)
    return Inversion(
        prompt=texts[best],
        score=round(scores[best], 4),
        words=_contributions(named, telling, embedder),
        embedder=embedder.name,
        images=len(vectors),
        steps=leads[-1].steps,
        restarts=search.restarts,
        truncated=truncated,
        cuda_graph=search.replayed_step.outcome,
    )


def _telling(images: Tensor, embedder: Embedder) -> Tensor:
    """The image vectors, less a share of what the empty prompt already matches.

    Every text matches every picture somewhat. A specific word gives up some of that, so under
    Eq. 1 a true word can lower the score, and filler takes its place.
    """
    generic = embedder.embed_texts([""]).vectors[0]
    return images - _GENERIC_SHARE * (images @ generic)[:, None] * generic


def _spelled(tower: TokenTower, tokens: list[int]) -> str:
    text = "".join(tower.spellings[token] for token in tokens)
    return " ".join(text.replace("\ufffd", " ").split())


def _scores(texts: list[str], images: Tensor, embedder: Embedder) -> list[float]:
    return (embedder.embed_texts(texts).vectors @ images.mean(0)).tolist()


def _contributions(prompt: str, images: Tensor, embedder: Embedder) -> tuple[Word, ...]:
    """A repeated word is left out everywhere at once, or its copies would hide each other."""
    distinct = list(dict.fromkeys(prompt.split()))
    without = [" ".join(other for other in prompt.split() if other != word) for word in distinct]
    whole, *rests = _scores([prompt, *without], images, embedder)
    drops = [round(whole - rest, 4) for rest in rests]
    return tuple(sorted(map(Word, distinct, drops), key=lambda word: -word.contribution))
