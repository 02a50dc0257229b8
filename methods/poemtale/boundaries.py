"""Chooses the best set of cuts over a whole poem, by dynamic programming."""

from collections.abc import Sequence

import numpy as np

# For each line that a segment is too short.
_SHORT_COST = 1.5
# For the square of the lines that it is too long: one line over matters little.
_LONG_COST = 0.1
# For the square of its size, which makes even cuts win among otherwise equal ones.
_UNEVEN_COST = 0.3
_REACH = 6


def choose_cuts(
    gains: Sequence[float], sizes: Sequence[float], bounds: tuple[float, float] | None, count: int
) -> list[int]:
    """The indices of the units that start a segment, beginning with 0.

    `gains[i]` is the worth of a cut before unit `i`, and `sizes[i]` the unit's size in lines.
    Segments outside `bounds` (least, most) cost more. `count` fixes their number unless it is 0.
    """
    n = len(sizes)
    edges = np.concatenate([[0.0], np.cumsum(sizes)])
    # best[k, end] is the worth of cutting the first `end` units into k segments. With a free
    # count, one row serves every k.
    best = np.full((count + 1, n + 1), -np.inf)
    best[0, 0] = 0
    starts = np.zeros(best.shape, dtype=int)
    before, after = (slice(0, -1), slice(1, None)) if count else (slice(None), slice(None))
    mean = edges[-1] / count if count else 0
    worth = np.array([0.0, *gains[1:]])
    # With a fixed count, a segment many times the mean never wins. This keeps the work linear.
    reach = _REACH * (n // count + 8) if count else n
    for end in range(1, n + 1):
        first = max(0, end - reach)
        cost = _size_cost(edges[end] - edges[first:end], bounds, mean)
        choices = best[before, first:end] + worth[first:end] - cost
        best[after, end], starts[after, end] = choices.max(1), first + choices.argmax(1)

    cuts, row = [n], count
    while cuts[-1]:
        cuts.append(int(starts[row, cuts[-1]]))
        row = max(row - 1, 0)
    return cuts[:0:-1]


def _size_cost(size: np.ndarray, bounds: tuple[float, float] | None, mean: float) -> np.ndarray:
    """`mean` is the mean size of a segment where their number is fixed, and else 0."""
    if bounds is None:
        return _UNEVEN_COST * (size / mean) ** 2 if mean else np.zeros_like(size)
    least, most = bounds
    return (
        _SHORT_COST * (least - size).clip(0)
        + _LONG_COST * (size - max(most, mean)).clip(0) ** 2
        + _UNEVEN_COST * (size / (mean or most)) ** 2
    )
