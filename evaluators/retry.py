"""Renders prompts in order until a judge passes a picture."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle

from ..core.errors import InputError
from ..core.judging import Judge, Verdict
from ..core.pictures import Picture, RenderJob
from ..core.protocols import Renderer
from ..core.seeds import consecutive_seeds


@dataclass(frozen=True)
class Judged:
    picture: Picture
    verdict: Verdict

    @property
    def merit(self) -> tuple[float, float]:
        return self.verdict.score, self.verdict.tie_break


def render_until_passed(
    prompts: Sequence[str], renderer: Renderer, judge: Judge, budget: int, seed: int
) -> Iterator[Judged]:
    """Each attempt as it is judged. With budget to spare, the prompts come round on new seeds."""
    if not (prompts := [prompt for prompt in prompts if prompt.strip()]):
        raise InputError("There is no prompt to render. Connect prompts from Rewrite and Rank.")
    for job in map(RenderJob, cycle(prompts), consecutive_seeds(seed, budget)):
        [picture] = renderer.render([job])
        [verdict] = judge.judge([picture.image])
        yield Judged(picture, verdict)
        if verdict.passed:
            return
