"""From Story Board's inputs to what a run has to do."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import folder_paths

from ..attention.settings import SheetSettings, StoryAttention
from ..core.errors import InputError
from ..evaluators.checks.settings import RetrySettings
from ..host.runtime import running_node
from .base import AtelierNode
from .checks import judge_of
from .preflight import Preflight

if TYPE_CHECKING:
    from ..core.judging import Judge
    from ..methods.poemtale.story.document import Panel, Story
    from ..methods.poemtale.story.studio import Studio
    from ..methods.poemtale.story.updating import Updated

WRITERS = ("language_model", "embedder")
_TAKES = "atelier/takes"


def up_to_date(given: Mapping[str, Any]) -> Updated:
    from ..methods.poemtale.story.document import read_story
    from ..methods.poemtale.story.drafting import read_draft
    from ..methods.poemtale.story.updating import updated

    story = read_story(given["story"])
    draft = read_draft(given["draft"]) if "draft" in given else story.draft
    return updated(story, draft, given["seed"], given.get("style", ""))


def with_sheets(story: Story, given: Mapping[str, Any]) -> Story:
    from ..methods.poemtale.story.sheets import with_own_sheets, with_sheets_for_all

    # Asking for the sheets first, in a story that has none, asks for one of everyone.
    wants_first_sheets = story.only_sheets and not any(member.sheet for member in story.cast)
    if SheetSettings.among(given).paint_sheets or wants_first_sheets:
        story = with_sheets_for_all(story, given["seed"])
    inputs = Path(folder_paths.get_input_directory())
    return with_own_sheets(story, inputs, inputs / _TAKES)


def needs_writing(update: Updated, given: Mapping[str, Any]) -> bool:
    from ..methods.poemtale.story.writing import unwritten

    places = unwritten(update.story)
    if places and not set(WRITERS) <= set(given):
        raise InputError(
            f"Panel {places[0] + 1} has no scene. Type one, or connect a language model and an "
            "embedder to have it written."
        )
    return bool(places)


def studio_of(given: Mapping[str, Any]) -> Studio:
    from ..methods.poemtale.story.studio import Studio

    run, attention = Preflight.once(AtelierNode).run, StoryAttention.among(given)
    renderer, _ = run.links(getattr(given, "node_id", None) or running_node())["renderer"]
    model = run.signature(renderer, without="sketch_vae")[:16]
    folder = Path(folder_paths.get_input_directory(), _TAKES)
    return Studio(
        folder,
        f"{model} {attention.rate:g} {attention.references}",
        attention.lenders,
        model,
        SheetSettings.among(given).painter,
    )


def to_check(story: Story, given: Mapping[str, Any]) -> dict[int, Panel]:
    """By their numbers, the panels whose checks have not seen the picture that they will show."""
    from ..methods.poemtale.story.checking import unchecked
    from ..methods.poemtale.story.painting import wanted_takes

    if story.only_sheets or not any(panel.checks.strip() for panel in story.panels):
        return {}
    both = zip(story.panels, wanted_takes(story, studio_of(given)), strict=True)
    panels = (panel.but(picture=take.picture) for panel, take in both)
    return unchecked(panels, RetrySettings.among(given).budget)


def check_checks(story: Story, given: Mapping[str, Any]) -> None:
    from ..methods.poemtale.story import checking

    checking.check_checks(to_check(story, given), lambda checks: _judge(checks, given))


def judges_of(checks: str, given: Mapping[str, Any]) -> list[str]:
    """The inputs that `checks` need. A language model is large, so it is not loaded in vain."""
    from ..evaluators.checks.lines import read_checks
    from ..evaluators.checks.routing import left_for_vision, may_need_detector

    read, needed, detector = read_checks(checks), [], None
    if "detector" in given and may_need_detector(read):
        needed.append("detector")
        if given["detector"] is None:  # The host asks again once it has loaded that.
            return needed
        detector = given["detector"].detector
    if "language_model" in given and left_for_vision(read, detector):
        needed.append("language_model")
    return needed


def steps(story: Story, studio: Studio, renderer: Any, given: Mapping[str, Any]) -> Iterator[Story]:
    """The story after each piece of painting and checking."""
    from ..methods.poemtale.story.checking import checked
    from ..methods.poemtale.story.painting import painted

    latest = story
    for latest in painted(story, studio, renderer):
        yield latest
    budget = RetrySettings.among(given).budget
    yield from checked(latest, studio, renderer, lambda checks: _judge(checks, given), budget)


def _judge(checks: str, given: Mapping[str, Any]) -> Judge:
    return judge_of({name: given[name] for name in judges_of(checks, given)}, checks)
