"""Paints the panels whose picture is missing or out of date, and no others."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from PIL import Image

from ....core.images import on_all_cores
from ....core.pictures import Picture, RenderJob, with_references
from ....core.protocols import Renderer
from .document import Panel, Story, Take
from .sheets import sheets_of, with_wanted_sheets
from .studio import Studio

# At most this many finished pictures are unsaved at any time.
_PAINTED_AT_ONCE = 4


def wanted_takes(story: Story, studio: Studio) -> list[Take]:
    """For each panel, the take that it should show. Some may not be painted yet."""
    story = with_wanted_sheets(story, studio)
    takes = [_standing_take(story, place, studio) for place in range(len(story.panels))]
    standing = [(panel, take) for panel, take in zip(story.panels, takes, strict=True) if take]
    kept_first = sorted(standing, key=lambda each: not each[0].kept)
    lenders = with_references(
        take.job(studio.folder) for _, take in kept_first if take.painter == studio.painter
    )
    wanted = []
    for panel, take in zip(story.panels, takes, strict=True):
        if take is None:
            job = _own_job(story, panel, studio.folder)
            if not job.sheets:
                job = replace(job, references=_references(story, panel, lenders, studio))
                lenders.append(job)
            take = studio.take_of(job)
        wanted.append(take)
    return wanted


def missing_takes(story: Story, studio: Studio) -> list[list[Take]]:
    """What is to be painted, a few at a time. Sheets come before the panels that need them."""
    cast = with_wanted_sheets(story, studio).cast
    sheets = [member.sheet.take for member in cast if member.sheet and member.sheet.take]
    batches = []
    for takes in (sheets, [] if story.only_sheets else wanted_takes(story, studio)):
        missing = list({take.picture: take for take in takes if not studio.has(take)}.values())
        batches += [
            missing[first : first + _PAINTED_AT_ONCE]
            for first in range(0, len(missing), _PAINTED_AT_ONCE)
        ]
    return batches


def painted(story: Story, studio: Studio, renderer: Renderer | None) -> Iterator[Story]:
    """The story as it stands, and again after each few pictures."""
    cast, takes = with_wanted_sheets(story, studio).cast, wanted_takes(story, studio)

    def so_far() -> Story:
        members = [
            new if new.sheet and (studio.folder / new.sheet.picture).is_file() else old
            for old, new in zip(story.cast, cast, strict=True)
        ]
        panels = [
            _showing(panel, take) if studio.has(take) else panel
            for panel, take in zip(story.panels, takes, strict=True)
        ]
        return story.but(cast=members, panels=panels)

    yield so_far()
    for batch in missing_takes(story, studio):
        assert renderer, "`missing_takes` says whether one is needed."
        pictures = renderer.render([take.job(studio.folder) for take in batch])
        on_all_cores(Picture.save, pictures, [studio.folder / take.picture for take in batch])
        yield so_far()


def shows_what_is_asked(story: Story, panel: Panel, take: Take) -> bool:
    """By its prompt, seed and sheets, whoever painted it."""
    return replace(take.job(Path()), references=()) == _own_job(story, panel, Path())


def pictures_of(story: Story, folder: Path) -> list[Picture]:
    """Empty unless every panel has its picture."""
    takes = [each.take for each in story.panels if each.take and (folder / each.picture).is_file()]
    if len(takes) < len(story.panels):
        return []
    return on_all_cores(lambda take: opened_take(take, folder), takes)


def opened_take(take: Take, folder: Path) -> Picture:
    with Image.open(folder / take.picture) as file:
        return Picture(file.convert("RGB"), take.job(folder))


def _own_job(story: Story, panel: Panel, folder: Path) -> RenderJob:
    return RenderJob(story.prompt(panel), panel.seed, sheets=sheets_of(story, panel, folder))


def _standing_take(story: Story, place: int, studio: Studio) -> Take | None:
    panel = story.panels[place]
    if panel.kept and (take := panel.take):
        studio.check_kept(take, f"The kept picture of panel {place + 1}")
        return take
    newest_first = [*filter(None, [panel.take]), *reversed(panel.takes)]
    return next(
        (t for t in newest_first if studio.can_paint(t) and shows_what_is_asked(story, panel, t)),
        None,
    )


def _references(
    story: Story, panel: Panel, lenders: list[RenderJob], studio: Studio
) -> tuple[RenderJob, ...]:
    """The first pictures that show each of its members as they now look.

    A story with no cast is taken to have one character throughout.
    """
    looks = (
        [member.character.described for member in story.members_of(panel)] if story.cast else [""]
    )
    found = []
    for look in looks:
        showing = [job for job in lenders if look.casefold() in job.prompt.casefold()]
        found += showing[: studio.references]
    return tuple(dict.fromkeys(found))


def _showing(panel: Panel, take: Take) -> Panel:
    takes = panel.takes if take in panel.takes else [*panel.takes, take]
    return panel.but(picture=take.picture, takes=takes)
