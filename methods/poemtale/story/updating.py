"""Brings a story up to date with its draft. Only what the draft has changed is changed."""

from dataclasses import dataclass

from ....core import limits
from ..presence import named_in
from .document import Draft, DraftLine, Story
from .lineage import earlier_lines, is_another_text
from .revising import Revision


@dataclass(frozen=True)
class Updated:
    story: Story
    notes: list[str]


def updated(story: Story, draft: Draft, seed: int = 0, style: str = "") -> Updated:
    """`seed` is for new panels. A new `style`, such as a mood board's, replaces the story's."""
    update = _following(story, draft, seed)
    if style.strip() in ("", update.story.given_style):
        return update
    return Updated(update.story.but(style=style.strip(), given_style=style.strip()), update.notes)


def _following(story: Story, draft: Draft, seed: int) -> Updated:
    if draft == story.draft:
        return Updated(story, [])
    notes: list[str] = []
    if story.panels and is_another_text(story.draft.texts, draft.texts):
        other, notes = _story_of(draft, story)
        story = other.but(only_sheets=story.only_sheets)
    earlier = earlier_lines(story.draft.texts, draft.texts)
    draft = _with_numbers_carried(story.draft, draft, earlier)
    steps = [draft]
    if story.draft.cutting != draft.cutting and story.draft.texts not in ([], draft.texts):
        steps.insert(0, _cut_as_before(story.draft, draft, earlier))
    for step in steps:
        if step != story.draft:
            revision = Revision(story, step, seed)
            story, notes = revision.result(), notes + revision.notes
    return Updated(story, notes)


def _story_of(draft: Draft, story: Story) -> tuple[Story, list[str]]:
    """For a text that is not `story`'s: the earlier story that it belongs to, or a new one."""
    known = [story.but(previous=[]), *story.previous]
    for place, own in enumerate(story.previous, 1):
        if not is_another_text(own.draft.texts, draft.texts):
            others = known[:place] + known[place + 1 :]
            return own.but(previous=others), ["The earlier story is back with its text."]
    notes = ["A new text, so a new story. The last one comes back if you put its text back."]
    for oldest in known[limits.EARLIER_STORIES :]:
        name = oldest.title or oldest.panels[0].caption[:30]
        notes.append(f"The oldest story, “{name}”, is now only in the pages saved from it.")
    return Story(previous=known[: limits.EARLIER_STORIES]), notes


def _with_numbers_carried(old: Draft, new: Draft, earlier: list[int | None]) -> Draft:
    """Panel numbers that the artist has not retyped stay with the lines that they first meant."""
    unchanged = [m for m in new.cast if m.id in new.listed.keys() & old.listed.keys()]
    unchanged = [m for m in unchanged if new.listed[m.id] == old.listed[m.id]]
    ids, characters = {m.id for m in unchanged}, [m.character for m in unchanged]

    def carried(line: DraftLine, at: int | None) -> DraftLine:
        if at is None:
            named = named_in(line.text, characters)
            listed, direction = [m.id for m in unchanged if m.character in named], ""
        else:
            listed = [each for each in old.lines[at].listed if each in ids]
            direction = old.lines[at].direction
        return line.but(
            listed=[each for each in line.listed if each not in ids] + listed,
            direction=direction if old.directions == new.directions else line.direction,
        )

    return new.but(lines=list(map(carried, new.lines, earlier)))


def _cut_as_before(old: Draft, new: Draft, earlier: list[int | None]) -> Draft:
    """The new text under the old settings, so that the two changes are made one after the other."""
    lines = [
        line.but(starts=line.starts if at is None else old.lines[at].starts)
        for line, at in zip(new.lines, earlier, strict=True)
    ]
    return new.but(lines=lines, cutting=old.cutting)
