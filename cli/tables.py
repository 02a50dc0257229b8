"""Reads the tables that list a command's inputs, and prints and saves those of its results."""

import csv
import io
import json
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from ..core import limits
from ..core.errors import InputError
from .batch import Record
from .files import read_text

_HEADER_LINES = 10


def read_table(path: Path, columns: Sequence[str]) -> list[dict[str, str]]:
    """The rows of a CSV file as spreadsheets save it: with commas, semicolons or tabs."""
    try:
        text = read_text(path, limits.DATA_CHARACTERS).removeprefix("sep=;").removeprefix("sep=,")
        # The separator is the one under which the header names the columns.
        for separator in ",;\t":
            reader = csv.reader(
                io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True
            )
            lines = ([cell.strip() for cell in line] for line in reader if "".join(line).strip())
            for line in islice(lines, _HEADER_LINES):  # A title may stand above the header.
                header = [name.lower() for name in line]
                if all(header.count(column) == 1 for column in columns):
                    return _rows(header, list(lines), separator, text.count('"') % 2 == 1)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    raise InputError(
        f"{path} needs a header line that names these columns once each: {', '.join(columns)}."
    )


def _rows(
    header: list[str], lines: list[list[str]], separator: str, has_lone_quote: bool
) -> list[dict[str, str]]:
    if not lines:
        raise InputError("It has a header and no rows. Add some.")
    for line in lines:
        for first, *later in (cell.splitlines() for cell in line if cell):
            holds_a_row = any(each.count(separator) >= max(1, len(header) - 1) for each in later)
            if holds_a_row or (later and has_lone_quote and line is lines[-1]):
                raise InputError(
                    f"A quote before {first[:60]!r} is not closed, so the next rows would be read "
                    "as part of that cell. Close the quote, or take it out."
                )
        if any(line[len(header) :]):
            raise InputError(
                f"The row {line} has more cells than the header. Quote any separator in a cell."
            )
    return [dict(zip(header, line + [""] * len(header), strict=False)) for line in lines]


def listed_path(table: Path, cell: str) -> Path:
    """A path in a table starts from the table's folder, or else from the current one."""
    written = Path(cell.replace("\\", "/"))
    beside = table.parent / written
    return written if written.is_file() and not beside.is_file() else beside


def print_table(rows: Sequence[Record], as_json: bool) -> None:
    """As JSON lines, or as a Markdown table."""
    if as_json:
        print(*(json.dumps(row, ensure_ascii=False) for row in rows), sep="\n")
        return
    cells = [list(rows[0]), *([str(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in (cells[0], ["-" * width for width in widths], *cells[1:]):
        print("|", " | ".join(map(str.ljust, line, widths)), "|")


def save_table(rows: Sequence[Record], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows({name: _inert(cell) for name, cell in row.items()} for row in rows)


def _inert(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
