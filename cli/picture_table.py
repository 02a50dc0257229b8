"""A table whose rows each name a picture."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.image_files import read_image
from .tables import listed_path, read_table

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(frozen=True)
class PictureRow:
    table: Path
    number: int
    cells: dict[str, str]

    def __str__(self) -> str:
        return self.cells["image"]

    def picture(self) -> Image:
        return read_image(listed_path(self.table, self.cells["image"]), whole=True)


def read_picture_table(path: Path, *columns: str) -> list[PictureRow]:
    """`columns` are those that it needs beside image."""
    rows = read_table(path, ("image", *columns))
    return [PictureRow(path, number, cells) for number, cells in enumerate(rows, 1)]
