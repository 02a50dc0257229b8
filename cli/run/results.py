"""The table of results, and the contact sheets."""

from collections.abc import Sequence
from pathlib import Path

from ...figures.contact import PER_SHEET, contact_sheet
from ..tables import save_table
from .columns import Job
from .journal import Journal

_PICTURES = {".png", ".jpg", ".jpeg", ".webp", ".gif"}


def save_results(jobs: Sequence[Job], journal: Journal) -> list[str]:
    """Returns the files."""
    rows, pictures = [], []
    for job in jobs:
        result = journal.result(job.key)
        files = result.get("files", [])
        outcome = {
            "files": "\n".join(files),
            "report": result.get("report"),
            "error": result.get("error"),
            "note": result.get("note"),
        }
        rows.append({"row": job.row, **job.cells, **outcome})
        shown = [Path(file) for file in files if Path(file).suffix.lower() in _PICTURES]
        pictures += [(f"Row {job.row}", file) for file in shown]
    saved = [journal.folder / "results.csv"]
    save_table(rows, saved[0], "utf-8-sig")  # Without the mark, Excel misreads accents.
    for earlier in journal.folder.glob("contact-sheet-[0-9]*.jpg"):
        earlier.unlink()
    for number, first in enumerate(range(0, len(pictures), PER_SHEET), 1):
        saved.append(journal.folder / f"contact-sheet-{number}.jpg")
        contact_sheet(pictures[first : first + PER_SHEET]).save(saved[-1], quality=88)
    return list(map(str, saved))
