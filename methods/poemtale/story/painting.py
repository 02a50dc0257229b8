"""Paints the panels whose picture is missing or out of date, and no others."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from ....core.errors import InputError
from ....core.images import on_all_cores
from ....core.pictures import Picture, RenderJob, with_references
from ....core.protocols import Renderer
from .document import Panel, Story, Take

# At most this many finished pictures are unsaved at any time.
_PAINTED_AT_ONCE = 4


@dataclass(frozen=True)
class Studio:
    """Where takes are kept, and who paints them."""

    folder: Path
    painter: str
    """Stands for the model and all its settings. When it changes, only kept pictures stay."""
    references: int | None
    """From how many pictures of each of its members a panel borrows. None is all."""

    def take_of(self, job: RenderJob) -> Take:
        """Named after all that decides it, so that no picture is ever painted twice."""
        name = hashlib.sha256(f"{self.painter} {job.digest}".encode()).hexdigest()[:24]
        return Take.of(job, self.painter, f"{name}.png")

    def has(self, take: Take) -> bool:
        return (self.folder / take.picture).is_file()


def wanted_takes(story: Story, studio: Studio) -> list[Take]:
    """For each panel, the take that it should show. Some may not be painted yet."""
    takes = [_standing_take(story, place, studio) for place in range(len(story.panels))]
    standing = [(panel, take) for panel, take in zip(story.panels, takes, strict=True) if take]
    kept_first = sorted(standing, key=lambda each: not each[0].kept)
    lenders = with_references(take.job for _, take in kept_first if take.painter == studio.painter)
    wanted = []
    for panel, take in zip(story.panels, takes, strict=True):
        if take is None:
            job = RenderJob(
                story.prompt(panel), panel.seed, _references(story, panel, lenders, studio)
            )
            lenders.append(job)
            take = studio.take_of(job)
        wanted.append(take)
    return wanted


def needs_painting(story: Story, studio: Studio) -> bool:
    return not all(map(studio.has, wanted_takes(story, studio)))


def painted(story: Story, studio: Studio, renderer: Renderer | None) -> Iterator[Story]:
    """The story as it stands, and again after each few pictures."""
    takes = wanted_takes(story, studio)
    missing = list({take.picture: take for take in takes if not studio.has(take)}.values())

    def so_far() -> Story:
        both = zip(story.panels, takes, strict=True)
        return story.but(panels=[_showing(p, take) if studio.has(take) else p for p, take in both])

    yield so_far()
    for first in range(0, len(missing), _PAINTED_AT_ONCE):
        assert renderer, "`needs_painting` says whether one is needed."
        batch = missing[first : first + _PAINTED_AT_ONCE]
        pictures = renderer.render([take.job for take in batch])
        on_all_cores(Picture.save, pictures, [studio.folder / take.picture for take in batch])
        yield so_far()


def pictures_of(story: Story, folder: Path) -> list[Picture]:
    """Empty unless every panel has its picture."""
    takes = [each.take for each in story.panels if each.take and (folder / each.picture).is_file()]

    def opened(take: Take) -> Picture:
        with Image.open(folder / take.picture) as file:
            return Picture(file.convert("RGB"), take.job)

    return on_all_cores(opened, takes) if len(takes) == len(story.panels) else []


def _standing_take(story: Story, place: int, studio: Studio) -> Take | None:
    panel = story.panels[place]
    if panel.kept and (take := panel.take):
        if not studio.has(take) and take.painter != studio.painter:
            raise InputError(
                f"The kept picture of panel {place + 1}, {take.picture}, is not in "
                f"{studio.folder}, and other settings painted it. "
                "Copy it there, or stop keeping it."
            )
        return take
    asked = story.prompt(panel), panel.seed, studio.painter
    newest_first = [*filter(None, [panel.take]), *reversed(panel.takes)]
    return next((t for t in newest_first if (t.job.prompt, t.job.seed, t.painter) == asked), None)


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
