"""Where a story's pictures are kept, and who paints them."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from ....core.errors import InputError
from ....core.pictures import RenderJob
from .document import Take


@dataclass(frozen=True)
class Studio:
    folder: Path
    """Holds the takes and the sheets."""
    painter: str
    """Stands for the model and all its settings. When it changes, only kept pictures stay."""
    references: int | None
    """From how many pictures of each of its members a panel borrows. None is all."""
    model: str = ""
    """`painter` without the settings by which panels borrow from each other."""
    likeness: str = ""
    """Stands for the settings by which a panel follows its sheets."""

    def take_of(self, job: RenderJob) -> Take:
        """Named after all that decides it, so that no picture is ever painted twice."""
        painter = self.painter_of(job)
        name = hashlib.sha256(f"{painter} {job.digest}".encode()).hexdigest()[:24]
        return Take.of(job, painter, f"{name}.png")

    @property
    def for_sheets(self) -> "Studio":
        return replace(self, painter=self.model)

    def painter_of(self, job: RenderJob) -> str:
        return f"{self.model} {self.likeness}" if job.sheets else self.painter

    def can_paint(self, take: Take) -> bool:
        return take.painter == self.painter_of(take.job(self.folder))

    def has(self, take: Take) -> bool:
        return (self.folder / take.picture).is_file()

    def check_kept(self, take: Take, what: str) -> None:
        if not (self.has(take) or self.can_paint(take)):
            raise InputError(
                f"{what}, {take.picture}, is not in {self.folder}, and other settings painted "
                "it. Copy it there, or stop keeping it."
            )
