"""The paper's Table 1 (which prompts give a passing picture) and Table 2 (the evaluator's F1)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...core.errors import ReplyError
from ...core.names import Pair
from .objects import base_prompt
from .rewrite import Writers, rewrite_and_rank
from .settings import RewriteSettings

_REFINEMENTS = ["adaptive_thresholds", "verify_labels", "exclusive_masks", "tiny_filter"]
PAPER = dict.fromkeys(_REFINEMENTS, True) | {"second_look": False}
ABLATIONS: dict[str, dict[str, bool]] = {
    "Image evaluator": PAPER,
    "Without adaptive thresholds": PAPER | dict.fromkeys(_REFINEMENTS[:1], False),
    "Without adaptive thresholds and label verification": PAPER
    | dict.fromkeys(_REFINEMENTS[:2], False),
    "Without all refinements": PAPER | dict.fromkeys(_REFINEMENTS, False),
    "Your settings": {},
}


def prompts_by_method(
    pair: Pair, writers: Writers, settings: RewriteSettings, seed: int, budget: int
) -> Iterator[tuple[str, list[str], int]]:
    """Each row of Table 1 that the writers allow: its name, prompts, and number of renders."""

    def written(own: Writers, count: int, rank: bool) -> list[str]:
        """A writer that loses an object in every candidate has failed on this pair."""
        try:
            result = rewrite_and_rank(
                pair, own, settings.model_copy(update={"candidates": count}), seed, rank
            )
        except ReplyError:
            return []
        return [each.prompt for each in result.ranked]

    yield "Base prompts", [base_prompt(pair)], 1
    if writers.language_model:
        yield "Language model", written(Writers(writers.language_model), 1, False), 1
    if writers.rewriter:
        alone = replace(writers, ranker=None)
        yield "Rewriter without ranker", written(alone, settings.candidates, False), 1
    ranked = written(writers, settings.candidates, True)
    if writers.ranker:
        yield "Rewriter and ranker" if writers.rewriter else "Language model and ranker", ranked, 1
    if budget > 1:
        yield f"Rendered until it passes, at most {budget} times", ranked, budget


def f1_score(predicted: Sequence[bool], labels: Sequence[bool]) -> Mapping[str, float]:
    hits = sum(guess and truth for guess, truth in zip(predicted, labels, strict=True))
    return {
        "f1": round(2 * hits / max(1, sum(predicted) + sum(labels)), 4),
        "precision": round(hits / max(1, sum(predicted)), 4),
        "recall": round(hits / max(1, sum(labels)), 4),
    }
