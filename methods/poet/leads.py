"""The order of an inversion: swaps from each start, Algorithm 1 to its plateau, and swaps again."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from torch import Tensor

from ...core.protocols import Progress
from .search import TokenSearch
from .settings import InversionSettings
from .swaps import swap_rounds

# The score is read, which makes a GPU wait, once in this many steps.
_STEPS_BETWEEN_LOOKS = 25
_LEAST_GAIN = 1e-3
_TASK = "Searching for words"


@dataclass(frozen=True)
class Lead:
    """The best prompt of one part of the search."""

    score: float
    tokens: list[int]
    steps: int
    """How many steps of Algorithm 1 had run by then."""


def find_leads(
    search: TokenSearch, settings: InversionSettings, progress: Progress
) -> Iterator[Lead]:
    total = settings.search_steps + 1

    def polished(tokens: Tensor, steps: int) -> Lead:
        score, better = polish(search, search.images, tokens, lambda: progress(_TASK, steps, total))
        return Lead(score, better, steps)

    if settings.polish:
        yield from (polished(start, 0) for start in search.starts)

    best, last_gain = float("-inf"), 0
    for done in range(1, total):
        search.replayed_step()
        progress(_TASK, done, total)
        if done % _STEPS_BETWEEN_LOOKS == 0:
            if (score := float(search.best_scores.max())) > best + _LEAST_GAIN:
                best, last_gain = score, done
            elif settings.patience and done - last_gain >= settings.patience:
                break
    winner = int(search.best_scores.argmax())
    tokens = search.best_tokens[winner]
    yield Lead(float(search.best_scores[winner]), tokens.tolist(), done)
    if settings.polish:
        yield polished(tokens, done)
    progress(_TASK, total, total)


def polish(
    search: TokenSearch, images: Tensor, tokens: Tensor, on_round: Callable[[], None]
) -> tuple[float, list[int]]:
    # Where restarts are cheap, so is trying more swaps at once.
    tries = 2 * min(search.restarts, 8)
    for latest in swap_rounds(search.tower, images, tokens, search.allowed, tries):
        score, better = latest
        on_round()
    return score, better.tolist()
