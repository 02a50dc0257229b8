"""What a line of checks can ask for. Each kind can also be put to a vision model."""

from dataclasses import dataclass

DIRECTIONS = {"left of": (-1, 0), "right of": (1, 0), "above": (0, -1), "below": (0, 1)}
SIZES = ("bigger than", "smaller than")


@dataclass(frozen=True)
class Thing:
    name: str
    """In the singular."""
    colour: str = ""

    def __str__(self) -> str:
        return f"{self.colour} {self.name}".strip()


@dataclass(frozen=True)
class Count:
    line: str
    thing: Thing
    least: int
    most: int | None

    @property
    def things(self) -> tuple[Thing, ...]:
        return (self.thing,)

    @property
    def as_question(self) -> "Question":
        """Small models overlook a "no", so an absence is asked as a presence."""
        if self.most == 0 or (self.least, self.most) == (1, None):
            return Question(self.line, f"Is there any {self.thing} in the picture?", self.most != 0)
        exactly = "exactly " if self.least == self.most else ""
        wording = self.line.lower().removeprefix("exactly ")
        return Question(self.line, f"Does the picture show {exactly}{wording}?")


@dataclass(frozen=True)
class Relation:
    line: str
    subject: Thing
    relation: str
    """One of `DIRECTIONS` or `SIZES`."""
    other: Thing

    @property
    def things(self) -> tuple[Thing, ...]:
        return self.subject, self.other

    @property
    def as_question(self) -> "Question":
        return Question(self.line, f"Is the {self.subject} {self.relation} the {self.other}?")


@dataclass(frozen=True)
class Lettering:
    line: str
    text: str


@dataclass(frozen=True)
class Question:
    line: str
    question: str
    wants_yes: bool = True


Check = Count | Relation | Lettering | Question
