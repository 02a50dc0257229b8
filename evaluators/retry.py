"""Renders until a judge passes a picture."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle

from ..core.errors import InputError
from ..core.judging import Judge, Verdict
from ..core.pictures import Picture, RenderJob, images_of
from ..core.protocols import Renderer
from ..core.pruning import render_promising
from ..core.seeds import consecutive_seeds

# About a third of the seeds that would pass have a sketch that fails, so more seeds are tried.
_SEEDS_FOR_EACH_WHEN_PRUNING = 1.5


@dataclass(frozen=True)
class Judged:
    picture: Picture
    verdict: Verdict

    @property
    def merit(self) -> tuple[float, float]:
        return self.verdict.score, self.verdict.tie_break


Reviser = Callable[[Sequence[Judged]], str]
"""Gives the next prompt to try, from all attempts so far."""


def render_until_passed(
    prompts: Sequence[str],
    renderer: Renderer,
    judge: Judge,
    budget: int,
    seed: int,
    revise: Reviser | None = None,
    prune: bool = False,
) -> Iterator[Judged]:
    """Each attempt as it is judged, on a seed of its own.

    Once each prompt has been tried, `revise` gives the next. Without it, they come round again.
    With `prune`, a seed whose sketch fails is not painted. If all fail so, the nearest is.
    """
    if not (prompts := [prompt for prompt in prompts if prompt.strip()]):
        raise InputError("There is no prompt to render. Type one, or connect some.")
    tried: list[Judged] = []
    seeds = int(_SEEDS_FOR_EACH_WHEN_PRUNING * budget) if prune else budget
    for prompt, own_seed in zip(cycle(prompts), consecutive_seeds(seed, seeds)):
        if revise and len(tried) >= len(prompts):
            prompt = revise(tried)
        tried.append(_attempt(RenderJob(prompt, own_seed), renderer, judge, prune))
        yield tried[-1]
        finished = [each for each in tried if not each.picture.is_sketch]
        if tried[-1].verdict.passed or len(finished) == budget:
            return
    if all(each.picture.is_sketch for each in tried):
        nearest = max(tried, key=lambda each: each.merit)
        yield _attempt(nearest.picture.job, renderer, judge, prune=False)


def best_place(tried: Sequence[Judged]) -> int:
    """That of the finished picture which passed, or else came nearest."""
    finished = [place for place, each in enumerate(tried) if not each.picture.is_sketch]
    return max(finished, key=lambda place: tried[place].merit)


def _attempt(job: RenderJob, renderer: Renderer, judge: Judge, prune: bool) -> Judged:
    verdicts: list[Verdict] = []

    def passing(sketches: list[Picture]) -> list[int]:
        verdicts.extend(judge.judge(images_of(sketches)))
        return [0] if verdicts[0].passed else []

    [picture] = render_promising([job], renderer, passing) if prune else renderer.render([job])
    [verdict] = verdicts if picture.is_sketch else judge.judge([picture.image])
    return Judged(picture, verdict)
