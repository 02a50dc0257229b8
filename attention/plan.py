"""Which panels borrow from which, and how a long story is cut into batches."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from ..core.pictures import RenderJob

Sources = Sequence[Sequence[int]]
"""For each image, the images that it borrows from."""


def plan_sources(casts: Sequence[Collection[str]], references: int) -> list[list[int]]:
    """A character's references are the first panels that show them; with 0, all such panels.

    A panel borrows from the references of its own cast. With no cast in any panel, the story is
    taken to have one character throughout.
    """
    casts = casts if any(casts) else [{""}] * len(casts)
    showing: dict[str, list[int]] = defaultdict(list)
    for panel, cast in enumerate(casts):
        for name in set(cast):
            showing[name].append(panel)
    return [
        sorted({other for name in cast for other in showing[name][: references or None]} - {panel})
        for panel, cast in enumerate(casts)
    ]


def plan_batches(sources: Sources, wanted: Iterable[int], size: int) -> list[list[int]]:
    """Batches that hold the `wanted` images between them, each with all that it borrows from.

    No image borrows from one that is not a reference, so a reference comes out the same in every
    batch. A batch is larger than `size` only where one image needs that many.
    """
    batches: list[set[int]] = []
    done: set[int] = set()
    # An image that is nobody's source goes first, since it brings its references along.
    borrowed = {source for own in sources for source in own}
    for image in sorted(wanted, key=lambda image: (image in borrowed, list(sources[image]))):
        if image not in done:
            needed = _with_sources(sources, image)
            if batches and len(batches[-1] | needed) <= size:
                batches[-1] |= needed
            else:
                batches.append(needed)
            done |= needed
    return [sorted(batch) for batch in batches]


def _with_sources(sources: Sources, image: int) -> set[int]:
    found, waiting = {image}, [image]
    while waiting:
        new = set(sources[waiting.pop()]) - found
        found |= new
        waiting += new
    return found


def job_sources(jobs: Sequence[RenderJob]) -> list[list[int]]:
    """`jobs` must hold every job that one of them borrows from."""
    places = {job: place for place, job in enumerate(jobs)}
    return [[places[each] for each in job.references] for job in jobs]
