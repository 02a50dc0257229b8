"""Which candidates to keep: Eq. 3-4 of POET, and a term for how much they differ."""

from torch import Tensor

from ...evaluators.diversity import distances


def divergence(images: Tensor, original: Tensor, inverted: Tensor | None) -> Tensor:
    """Div of Eq. 4 for each image. Without an inverted prompt, only the first term is left."""
    return images @ original - (0 if inverted is None else images @ inverted)


def filter_scores(div: Tensor, prompts: Tensor, original: Tensor, weight: float) -> Tensor:
    """F of Eq. 3, where `weight` is lambda."""
    return div + weight * (prompts @ original)


def select(scores: Tensor, images: Tensor, keep: int, spread: float) -> list[int]:
    """Pick one by one, by score plus `spread` times the distance to the nearest earlier pick.

    Eq. 3 judges candidates singly, so its top ten can be near-duplicates. A spread of 0 gives
    that top ten.
    """
    apart = distances(images)
    chosen = [int(scores.argmax())]
    while len(chosen) < min(keep, len(scores)):
        worth = scores + spread * apart[chosen].amin(0)
        worth[chosen] = float("-inf")
        chosen.append(int(worth.argmax()))
    return chosen
