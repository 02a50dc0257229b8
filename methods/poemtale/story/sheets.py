"""The cast's character sheets: the artist's own pictures, and those that are painted."""

import hashlib
from pathlib import Path

from ....core.errors import InputError
from ....core.files import whole_file
from ....core.image_files import path_inside, read_image
from ....core.pictures import RenderJob, Sheet, save_png
from ....core.seeds import derive_seed
from ..cast import joined
from .document import Member, MemberSheet, Panel, Story
from .studio import Studio

# On a plain ground, the character can be told from the rest of the sheet without a model.
_POSE = "The whole figure, alone, on a plain white background"


def with_sheets_for_all(story: Story, seed: int) -> Story:
    """Each member who is in a panel and has no sheet gets one, to be painted."""
    shown = {member for panel in story.panels for member in panel.members}
    cast = [
        member.but(sheet=MemberSheet(seed=derive_seed(seed, "sheet", member.id)))
        if member.id in shown and not member.sheet
        else member
        for member in story.cast
    ]
    return story.but(cast=cast)


def with_own_sheets(story: Story, pictures: Path, takes: Path) -> Story:
    """Copies each `file` from the folder `pictures` to the takes, which travel with the story."""

    def copied(member: Member) -> Member:
        if not (member.sheet and member.sheet.file):
            return member
        return member.but(sheet=member.sheet.but(picture=_copy(member, pictures, takes), take=None))

    return story.but(cast=list(map(copied, story.cast)))


def with_wanted_sheets(story: Story, studio: Studio) -> Story:
    """Each painted sheet has the take that it should show. Some may not be painted yet."""

    def wanted(member: Member) -> Member:
        sheet = member.sheet
        if not sheet or sheet.file:
            return member
        if sheet.kept and sheet.take:
            studio.for_sheets.check_kept(sheet.take, f"The approved sheet of {member.name}")
            return member.but(sheet=sheet.but(picture=sheet.take.picture))
        prompt = joined(story.style, member.character.described, _POSE)
        take = studio.for_sheets.take_of(RenderJob(prompt, sheet.seed))
        had = [*member.earlier_sheets, sheet]
        earlier = [each for each in had if each.file or each.picture not in ("", take.picture)]
        return member.but(sheet=sheet.but(picture=take.picture, take=take), earlier_sheets=earlier)

    return story.but(cast=list(map(wanted, story.cast)))


def sheets_of(story: Story, panel: Panel, folder: Path) -> tuple[Sheet, ...]:
    return tuple(
        Sheet(member.name, member.character.described, folder / member.sheet.picture)
        for member in story.members_of(panel)
        if member.sheet
    )


def _copy(member: Member, pictures: Path, takes: Path) -> str:
    assert member.sheet
    file = path_inside(pictures, member.sheet.file)
    if not file.is_file():
        if (takes / member.sheet.picture).is_file():
            return member.sheet.picture
        raise InputError(
            f"The sheet of {member.name}, {member.sheet.file!r}, is not in {pictures}. "
            "Put it there, or give the character another sheet."
        )
    name = f"{hashlib.sha256(file.read_bytes()).hexdigest()[:24]}.png"
    if not (takes / name).is_file():
        with whole_file(takes / name) as partial:
            save_png(read_image(file, keep_alpha=True), partial, {})
    return name
