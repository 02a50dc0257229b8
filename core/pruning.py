"""Judges a quick sketch of each picture, so that only the promising ones are painted in full.

A sketch is the same job in a few long steps. It is far nearer to the finished picture than the
sampler's own estimate after as many short ones: see docs/benchmarks.md.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol, runtime_checkable

from .errors import InputError
from .pictures import Picture, RenderJob
from .protocols import Renderer

SKETCH_STEPS = 6
# With fewer, sketching all pictures costs about as much as it saves.
_LEAST_STEPS = 16


@runtime_checkable
class CanSketch(Protocol):
    def for_sketches(self) -> Renderer:
        """A renderer that starts from the same noise, and takes `SKETCH_STEPS` steps."""


def check_sketchable(steps: int, sampler: str, draws_noise: bool) -> None:
    """For a renderer's `for_sketches`."""
    if steps < _LEAST_STEPS:
        raise InputError(
            f"prune saves nothing at {steps} steps. Switch it off, or paint with {_LEAST_STEPS} "
            "steps or more."
        )
    if draws_noise:
        raise InputError(
            f"prune cannot foresee a picture of the sampler {sampler}, which may add new noise at "
            "each step. Switch it off, or choose a sampler such as euler or dpmpp_2m."
        )


def sketcher_of(renderer: Renderer) -> Renderer:
    if not isinstance(renderer, CanSketch):
        raise InputError(f"The renderer {renderer.name} cannot sketch. Switch prune off.")
    return renderer.for_sketches()


def render_promising(
    jobs: Sequence[RenderJob],
    renderer: Renderer,
    promising: Callable[[list[Picture]], Sequence[int]],
) -> list[Picture]:
    """A picture for each job: finished if `promising` gives its sketch's place, else the sketch."""
    pictures = [replace(each, is_sketch=True) for each in sketcher_of(renderer).render(jobs)]
    places = sorted(promising(pictures))
    finished = renderer.render([jobs[place] for place in places])
    by_place = dict(zip(places, finished, strict=True))
    return [by_place.get(place, sketch) for place, sketch in enumerate(pictures)]
