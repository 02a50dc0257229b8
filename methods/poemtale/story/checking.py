"""Checks the panels that have checks, and tries new seeds for those that fail."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ....core.errors import InputError
from ....core.judging import Judge
from ....core.pictures import Picture, RenderJob
from ....core.protocols import Renderer
from ....evaluators.retry import best_place, render_until_passed
from .document import Checked, Panel, Story
from .painting import opened_take, painted
from .studio import Studio


@dataclass
class _Retakes:
    """Paints one panel with each job's seed. A take is saved, and so is never painted twice."""

    story: Story
    place: int
    studio: Studio
    renderer: Renderer | None
    name: str = "story"

    def render(self, jobs: Sequence[RenderJob]) -> list[Picture]:
        [job] = jobs
        self.change(seed=job.seed)
        *_, self.story = painted(self.story, self.studio, self.renderer)
        assert self.panel.take
        return [opened_take(self.panel.take, self.studio.folder)]

    @property
    def panel(self) -> Panel:
        return self.story.panels[self.place]

    def change(self, **changes: object) -> None:
        panels = list(self.story.panels)
        panels[self.place] = self.panel.but(**changes)
        self.story = self.story.but(panels=panels)


def unchecked(panels: Iterable[Panel], budget: int) -> dict[int, Panel]:
    """By their numbers."""
    return {number: panel for number, panel in enumerate(panels, 1) if panel.is_unchecked(budget)}


def check_checks(panels: Mapping[int, Panel], judge_of: Callable[[str], Judge]) -> None:
    """Refuses a check that no model can judge, before anything is written or painted."""
    for number, panel in panels.items():
        try:
            judge_of(panel.checks)
        except InputError as error:
            raise InputError(f"Panel {number}: {error}") from None


def checked(
    story: Story,
    studio: Studio,
    renderer: Renderer | None,
    judge_of: Callable[[str], Judge],
    budget: int,
) -> Iterator[Story]:
    """The painted `story` after each panel that was checked. A kept picture is only judged."""
    for place, panel in enumerate(story.panels):
        if story.only_sheets or not panel.is_unchecked(budget):
            continue
        retakes, tries = _Retakes(story, place, studio, renderer), 1 if panel.kept else budget
        tried, takes = [], []
        for attempt in render_until_passed(
            [story.prompt(panel)], retakes, judge_of(panel.checks), tries, panel.seed
        ):
            tried.append(attempt)
            takes.append((retakes.panel.picture, retakes.panel.seed))
        (picture, seed), verdict = takes[best_place(tried)], tried[best_place(tried)].verdict
        findings = [finding.sentence for finding in verdict.findings]
        result = Checked(
            picture=picture,
            checks=panel.checks,
            passed=verdict.passed,
            findings=findings,
            budget=tries,
        )
        retakes.change(picture=picture, seed=seed, checked=result)
        story = retakes.story
        yield story
