"""Beyond the paper: render candidates in rank order until one passes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle

from PIL.Image import Image

from ...core.errors import InputError
from ...core.protocols import Renderer
from ...core.seeds import consecutive_seeds
from ...evaluators.size.measurement import Measurement
from ...evaluators.size.scorer import SizeScorer
from .records import Attempt


@dataclass(frozen=True)
class Rendered:
    attempt: Attempt
    image: Image
    measurement: Measurement

    @property
    def merit(self) -> tuple[float, float]:
        """Among clipped scores, the area ratio says which came closest."""
        small, big = self.measurement.areas
        return self.measurement.score, small / big if big else 0


def render_until_passed(
    prompts: Sequence[str], renderer: Renderer, scorer: SizeScorer, budget: int, seed: int
) -> Iterator[Rendered]:
    """Each attempt as it is scored. With budget to spare, the prompts come round on new seeds."""
    if not (prompts := [prompt for prompt in prompts if prompt.strip()]):
        raise InputError("There is no prompt to render. Connect prompts from Rewrite and Rank.")
    for prompt, own_seed in zip(cycle(prompts), consecutive_seeds(seed, budget), strict=False):
        [image] = renderer.render([prompt], [own_seed])
        measured = scorer.measure(image)
        yield Rendered(Attempt.of(prompt, own_seed, measured), image, measured)
        if measured.passed:
            return
