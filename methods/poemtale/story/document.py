"""The story as a workflow or a file stores it. This is a stored format: see docs/story.md."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from ....core import limits
from ....core.errors import InputError
from ....core.pictures import RenderJob, Sheet, with_references
from ....core.seeds import MAX_SEED
from ..cast import Character, joined

S = TypeVar("S", bound="Stored")
_Text = Annotated[str, Field(max_length=limits.POEM_CHARACTERS)]
_Picture = Annotated[str, Field(pattern=r"^[0-9a-f]{24}\.png$")]
_Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def but(self: S, **changes: Any) -> S:
        return self.model_copy(update=changes)


class StoredSheet(Stored):
    name: _Text
    prompt: _Text
    picture: _Picture


class StoredJob(Stored):
    prompt: _Text
    seed: _Seed
    borrows: list[int] = []
    """The places of its references among the earlier jobs of its take."""
    sheets: list[StoredSheet] = []


class Take(Stored):
    picture: _Picture
    painter: str
    """Stands for the model and all its settings."""
    jobs: list[StoredJob] = Field(min_length=1)
    """Its own comes last, after all that it borrowed from."""

    @model_validator(mode="after")
    def _borrows_from_earlier_jobs(self) -> Take:
        if any(not 0 <= n < place for place, job in enumerate(self.jobs) for n in job.borrows):
            raise ValueError("a job borrows from one that does not come before it")
        return self

    @classmethod
    def of(cls, job: RenderJob, painter: str, picture: str) -> Take:
        jobs = with_references([job])
        stored = [
            StoredJob(
                prompt=each.prompt,
                seed=each.seed,
                borrows=list(map(jobs.index, each.references)),
                sheets=[
                    StoredSheet(name=own.name, prompt=own.prompt, picture=own.file.name)
                    for own in each.sheets
                ],
            )
            for each in jobs
        ]
        return cls(picture=picture, painter=painter, jobs=stored)

    def job(self, folder: Path) -> RenderJob:
        """`folder` holds the takes."""
        jobs: list[RenderJob] = []
        for each in self.jobs:
            references = tuple(jobs[n] for n in each.borrows)
            sheets = tuple(Sheet(own.name, own.prompt, folder / own.picture) for own in each.sheets)
            jobs.append(RenderJob(each.prompt, each.seed, references, sheets))
        return jobs[-1]


class MemberSheet(Stored):
    """A character's picture. It is the artist's own if it has a `file`, and else it is painted."""

    file: _Text = ""
    picture: str = Field(default="", pattern=r"^([0-9a-f]{24}\.png)?$")
    """Among the takes. For the artist's own, a copy of `file`."""
    seed: _Seed = 0
    kept: bool = False
    take: Take | None = None


class Member(Stored):
    id: str
    name: _Text
    look: _Text = ""
    other_names: list[str] = []
    sheet: MemberSheet | None = None
    earlier_sheets: list[MemberSheet] = []
    """The latest last."""

    @property
    def without_sheets(self) -> Member:
        return self.but(sheet=None, earlier_sheets=[])

    def with_sheets_of(self, other: Member) -> Member:
        return self.but(sheet=other.sheet, earlier_sheets=other.earlier_sheets)

    @property
    def character(self) -> Character:
        return Character(self.name, self.look, None, tuple(self.other_names))


class DraftLine(Stored):
    """A line of verse, a sentence of prose, or one scene of a list."""

    text: _Text
    before: Literal["", "\n", "\n\n"] = "\n"
    number: int = 0
    """In the text as the artist gave it."""
    starts: bool = False
    """Whether the draft starts a panel here."""
    is_cut: bool = False
    """Whether the artist's cut mark asks for that."""
    mood: str = ""
    scene: _Text = ""
    direction: _Text = ""
    """What the cast adds to its panel, as in "Panel 2: a close-up"."""
    members: list[str] = []
    """Those whom it names."""
    listed: list[str] = []
    """Those whom the cast puts here by a panel's number."""


class Draft(Stored):
    """What a poem or a scene list says. The story keeps the last one, to see what has changed."""

    title: _Text = ""
    byline: _Text = ""
    style: _Text = ""
    cast: list[Member] = []
    lines: list[DraftLine] = Field(default=[], max_length=2 * limits.POEM_LINES)
    listed: dict[str, list[int]] = {}
    """The panel numbers that the cast gives each member, as the artist typed them."""
    directions: dict[str, str] = {}
    """The same for directions."""
    cutting: str = ""
    """Stands for the settings that cut the poem."""

    @property
    def texts(self) -> list[str]:
        return [line.text.strip() for line in self.lines]

    def caption_of(self, lines: Sequence[int]) -> str:
        return "".join(self.lines[n].before + self.lines[n].text for n in lines).strip()

    def scene_of(self, lines: Sequence[int]) -> str:
        return " ".join(self.lines[n].scene for n in lines).strip()

    def members_of(self, lines: Sequence[int]) -> list[str]:
        own = [self.lines[n] for n in lines]
        return list(dict.fromkeys(each for line in own for each in line.members + line.listed))

    def segments(self) -> list[list[int]]:
        """The lines of each panel that the draft proposes."""
        segments: list[list[int]] = []
        for n, line in enumerate(self.lines):
            if line.starts or not segments:
                segments.append([])
            segments[-1].append(n)
        return segments


class Checked(Stored):
    """What a panel's checks said of one picture."""

    picture: _Picture
    checks: _Text
    passed: bool
    findings: list[_Text]
    budget: int


class Panel(Stored):
    id: str
    caption: _Text = ""
    """What is printed."""
    scene: _Text = ""
    """What is painted. If it is empty, a language model writes it."""
    members: list[str] = []
    seed: _Seed = 0
    kept: bool = False
    """A kept picture stays, whatever else changes."""
    picture: str = ""
    """That of the take which is shown."""
    takes: list[Take] = []
    lines: list[int] = []
    """Its lines in the draft. A panel that the artist inserted has none."""
    written: _Text = ""
    """The scene as the language model wrote it. Where `scene` differs, it is the artist's."""
    lost: _Text = ""
    """The lines that the draft has taken from it. It gets them back when they return."""
    checks: _Text = ""
    """One to a line. New seeds are tried until a picture passes them."""
    checked: Checked | None = None

    def is_unchecked(self, budget: int = 0) -> bool:
        """One that has failed is tried again with a larger `budget`."""
        done = self.checked
        if not done or (done.picture, done.checks) != (self.picture, self.checks):
            return bool(self.checks.strip())
        return not (done.passed or self.kept) and done.budget < budget

    @property
    def take(self) -> Take | None:
        return next((each for each in self.takes if each.picture == self.picture), None)


class Story(Stored):
    version: Literal[2] = 2
    title: _Text = ""
    byline: _Text = ""
    style: _Text = ""
    cast: list[Member] = Field(default=[], max_length=limits.CAST_MEMBERS)
    panels: list[Panel] = Field(default=[], max_length=limits.PANELS)
    draft: Draft = Draft()
    given_style: _Text = ""
    """What the node's style input said last."""
    set_aside: list[Panel] = []
    """Panels that left with their lines, the latest first."""
    previous: list[Story] = []
    """The stories before each wholly new text, the latest first. Each returns with its text."""
    hold: bool = Field(default=False, exclude=True)
    """Set by the canvas. It stores a changed story first, and then runs again for the pages."""
    only_sheets: bool = Field(default=False, exclude=True)
    """For one run: paint the cast's sheets and no panel, so that they can be approved first."""

    @field_validator("version", mode="before")
    @classmethod
    def _migrated(cls, version: Any) -> Any:
        """Version 2 only adds fields."""
        return 2 if version == 1 else version

    @model_validator(mode="after")
    def _is_consistent(self) -> Story:
        members = {member.id for member in self.cast}
        if len(members) < len(self.cast) or len({p.id for p in self.panels}) < len(self.panels):
            raise ValueError("two panels or two members have one id")
        for panel in self.panels:
            if unknown := set(panel.members) - members:
                raise ValueError(f"panel {panel.id} has {min(unknown)!r}, who is not in the cast")
            if any(not 0 <= n < len(self.draft.lines) for n in panel.lines):
                raise ValueError(f"panel {panel.id} has a line that the draft lacks")
        return self

    @property
    def heading(self) -> str:
        return f"{self.title}\n{self.byline}".rstrip()

    def members_of(self, panel: Panel) -> list[Member]:
        return [member for member in self.cast if member.id in panel.members]

    def prompt(self, panel: Panel) -> str:
        looks = (member.character.described for member in self.members_of(panel))
        direction = self.draft.lines[panel.lines[0]].direction if panel.lines else ""
        return joined(self.style, *looks, direction, panel.scene)


def read_story(text: str) -> Story:
    remedy = "Undo the last change to it. Emptying it starts the story anew."
    limits.check_limit(len(text), limits.DATA_CHARACTERS, "characters in the story", remedy)
    try:
        return Story.model_validate_json(text.strip() or "{}")
    except ValidationError as error:
        fault = error.errors()[0]
        if fault["loc"] == ("version",):
            remedy = "It comes from a later Prompt Atelier. Update the pack."
        place = ".".join(["story", *map(str, fault["loc"])])
        raise InputError(f"{place} cannot be read: {fault['msg']}. {remedy}") from None
