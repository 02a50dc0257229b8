"""Judges pictures early in their painting, so that only the promising ones are finished."""

from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

from .pictures import Picture, RenderJob
from .protocols import Renderer


@runtime_checkable
class Sketcher(Protocol):
    """A renderer that can stop part of the way, and later go on from there."""

    can_sketch: bool

    def sketch(self, jobs: Sequence[RenderJob], share: float) -> list[Picture]:
        """What the sampler expects each picture to be, after this share of its steps."""


def render_promising(
    jobs: Sequence[RenderJob],
    renderer: Renderer,
    shares: Sequence[float],
    promising: Callable[[list[Picture], float], Sequence[int]],
) -> list[Picture]:
    """A picture for each job: finished, or the sketch at which it was dropped.

    At each of `shares`, `promising` gets the sketches that are left and gives the places of those
    to go on with. A renderer that cannot sketch finishes all.
    """
    pictures: dict[RenderJob, Picture] = {}
    left = list(jobs)
    if isinstance(renderer, Sketcher) and renderer.can_sketch:
        for share in shares:
            sketches = renderer.sketch(left, share)
            pictures.update(zip(left, sketches, strict=True))
            left = [left[place] for place in sorted(promising(sketches, share))]
            if not left:
                break
    if left:
        pictures.update(zip(left, renderer.render(left), strict=True))
    return [pictures[job] for job in jobs]
