"""Section 2.3 at inference: write candidates, drop those that lose an object, and rank the rest."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from typing import Any

from ...core.ask import Asker, Question, Usage, asking
from ...core.errors import InputError, ReplyError
from ...core.names import Pair, has_both
from ...core.protocols import LanguageModel, PromptModel
from ...core.seeds import derive_seed
from ...core.sense import nonsense_in
from ...core.words import words
from . import instructions
from .objects import base_prompt
from .settings import RewriteSettings

# Models are asked for 25.
_MOST_WORDS = 45


@dataclass(frozen=True)
class Writers:
    """The language model does the job of each trained model that is not given."""

    language_model: LanguageModel | None = None
    rewriter: PromptModel | None = None
    ranker: PromptModel | None = None

    def __post_init__(self) -> None:
        for role, model in (("rewriter", self.rewriter), ("ranker", self.ranker)):
            if model and model.role != role:
                raise InputError(f"{model.name} is a {model.role}, but is given as the {role}.")
        if not (self.language_model or self.rewriter):
            raise InputError("Nothing writes the prompts. Connect a language model or a rewriter.")

    def report(self) -> dict[str, Any]:
        name = self.language_model.name if self.language_model else None
        return {
            "rewriter": self.rewriter.name if self.rewriter else name,
            "rewriting": "trained" if self.rewriter else "few-shot, with no trained weights",
            "ranker": self.ranker.name if self.ranker else name,
            "ranking": "trained"
            if self.ranker
            else "rated by the language model, with no trained weights"
            if name
            else "none: in the order written",
        }


@dataclass(frozen=True)
class Candidate:
    prompt: str
    score: float | None


@dataclass(frozen=True)
class Rewrites:
    pair: Pair
    writers: Writers
    ranked: list[Candidate]
    dropped: list[dict[str, str]]
    usage: Usage

    def report(self) -> dict[str, Any]:
        return {
            **asdict(self.pair),
            "base_prompt": base_prompt(self.pair),
            **self.writers.report(),
            "usage": asdict(self.usage),
            "candidates": [asdict(each) for each in self.ranked],
            "dropped": self.dropped,
        }


def rewrite_and_rank(
    pair: Pair,
    writers: Writers,
    settings: RewriteSettings | None = None,
    seed: int = 0,
    rank: bool = True,
) -> Rewrites:
    settings, base = settings or RewriteSettings(), base_prompt(pair)
    seeds = [derive_seed(seed, *pair.names, number) for number in range(settings.candidates)]
    rewriter, ranker, model = writers.rewriter, writers.ranker, writers.language_model
    with ExitStack() as session:
        asker = session.enter_context(asking(model)) if model else None
        if rewriter:
            written = rewriter.sample(base, seeds, settings.temperature)
        else:
            assert asker
            written = _few_shot(asker, pair, seeds, settings.temperature)
        kept, dropped = _sifted(pair, written, is_few_shot=not rewriter)
        scores: Sequence[float | None] = [None] * len(kept)
        if rank and ranker:
            scores = [round(score, 4) for score in ranker.score(base, kept)]
        elif rank and asker:
            question = Question(instructions.rating_messages(pair, kept), seeds[0], 0.2)
            scores = asker.ask([question], instructions.ratings_form(len(kept)))[0].ratings
    ranked = sorted(map(Candidate, kept, scores), key=lambda each: -(each.score or 0))
    return Rewrites(pair, writers, ranked, dropped, asker.usage if asker else Usage())


def _few_shot(asker: Asker, pair: Pair, seeds: list[int], temperature: float) -> list[str]:
    questions = []
    for seed in seeds:
        idea = instructions.Idea.drawn(seed)
        question = Question(instructions.writing_messages(pair, idea), seed, temperature)
        questions.append((question, instructions.rewrite_form(pair, idea)))
    return [reply.prompt for reply in asker.ask_each(questions)]


def _fault_of(prompt: str, pair: Pair, is_few_shot: bool) -> str | None:
    if not prompt:
        return "did not end"
    if not has_both(pair, prompt):
        return "loses an object"
    if len(words(prompt)) > _MOST_WORDS:
        return "rambles"
    if is_few_shot and instructions.copies_an_example(prompt, pair):
        return "copies an example"
    return nonsense_in(prompt, given=" ".join(pair.names))


def _sifted(
    pair: Pair, written: list[str], is_few_shot: bool
) -> tuple[list[str], list[dict[str, str]]]:
    kept: list[str] = []
    dropped = []
    for prompt in (" ".join(text.split()) for text in written):
        if reason := "repeats another" if prompt in kept else _fault_of(prompt, pair, is_few_shot):
            dropped.append({"prompt": prompt, "reason": reason})
        else:
            kept.append(prompt)
    if not kept:
        raise ReplyError(
            f"None of the {len(written)} prompts for {pair.small!r} and {pair.big!r} can be used. "
            f"One was {written[0]!r} ({dropped[0]['reason']}). "
            "Try another seed, shorter names or a stronger model."
        )
    return kept, dropped
