"""A picture travels with what made it."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngInfo

from .errors import InputError
from .files import whole_file


@dataclass(frozen=True)
class Sheet:
    """A picture of one character."""

    name: str
    prompt: str
    """What it shows."""
    file: Path
    """Its name stands for its content."""

    def opened(self) -> Image.Image:
        if not self.file.is_file():
            raise InputError(
                f"The sheet of {self.name}, {self.file.name}, is not in {self.file.parent}. "
                "Copy it there, or give the character another sheet."
            )
        with Image.open(self.file) as picture:
            return picture.copy()


@dataclass(frozen=True, eq=False)
class RenderJob:
    """It gives the same picture alone or in any batch."""

    prompt: str
    seed: int
    references: tuple["RenderJob", ...] = ()
    """The jobs whose pictures it borrows from, through consistent self-attention."""
    sheets: tuple[Sheet, ...] = ()
    """The characters that it is to show. A job has references or sheets, but not both."""

    @cached_property
    def digest(self) -> str:
        sheets = [(each.name, each.prompt, each.file.name) for each in self.sheets]
        parts = self.prompt, self.seed, [each.digest for each in self.references], *sheets
        return hashlib.sha256(ascii(parts).encode()).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RenderJob) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    job: RenderJob
    settings: Mapping[str, object] = field(default_factory=dict)
    """The renderer's, under the names that galleries know, such as "Steps"."""
    is_sketch: bool = False
    """Whether it is only the sampler's early estimate."""

    @property
    def parameters(self) -> str:
        """The text that galleries read: the prompt, the negative prompt, and a line of settings."""
        settings = dict(self.settings)
        negative = " ".join(str(settings.pop("Negative prompt", "")).split())
        width, height = self.image.size
        settings |= {
            "Seed": self.job.seed,
            "Size": f"{width}x{height}",
            "Version": "Prompt Atelier",
        }
        lines = [" ".join(self.job.prompt.split())]
        lines += [f"Negative prompt: {negative}"] if negative else []
        return "\n".join([*lines, ", ".join(f"{name}: {each}" for name, each in settings.items())])

    def save(self, path: Path, texts: Mapping[str, str] | None = None) -> None:
        """As a PNG, with further `texts` such as a workflow."""
        with whole_file(path) as partial:
            save_png(self.image, partial, {"parameters": self.parameters, **(texts or {})})

    def save_preview(self, path: Path, longest_side: int | None = None) -> None:
        """As a JPEG, which has the parameters where galleries look for them."""
        exif, small = Image.Exif(), self.image.convert("RGB")
        comment = b"UNICODE\0" + self.parameters.encode("utf-16-be", errors="replace")
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.UserComment] = comment
        if longest_side:
            small.thumbnail((longest_side, longest_side))
        with whole_file(path) as partial:
            small.save(partial, "JPEG", quality=90, exif=exif)


def save_png(image: Image.Image, path: Path, texts: Mapping[str, str]) -> None:
    info = PngInfo()
    for name, text in texts.items():
        info.add_text(name, text)
    # Saving sets attributes on an image, which another thread may be saving too.
    image.copy().save(path, "PNG", pnginfo=info, compress_level=3)


def jobs_for(prompt: str, seeds: Iterable[int]) -> list[RenderJob]:
    return [RenderJob(prompt, seed) for seed in seeds]


def images_of(pictures: Iterable[Picture]) -> list[Image.Image]:
    return [picture.image for picture in pictures]


def with_references(jobs: Iterable[RenderJob]) -> list[RenderJob]:
    """The jobs and all that they borrow from, each once, and each after its own references."""
    ordered: dict[RenderJob, None] = {}

    def visit(job: RenderJob) -> None:
        if job not in ordered:
            for reference in job.references:
                visit(reference)
            ordered[job] = None

    for job in jobs:
        visit(job)
    return list(ordered)
