"""Reads the tables that list a command's inputs, and prints and saves those of its results."""

import csv
import io
import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from ..core import limits
from ..core.errors import InputError
from .batch import Record
from .files import read_text

_HEADER_LINES = 10
_Reading = tuple[Iterable[list[str]], Callable[[list[str], list[list[str]]], None]]
"""One way to read a file's lines, and a check of the header and rows that it gives."""


def read_table(path: Path, columns: Sequence[str]) -> list[dict[str, str]]:
    """The rows of a table that has these columns. Their names are given in lower case."""

    def is_header(line: list[str]) -> bool:
        return all([name.lower() for name in line].count(column) == 1 for column in columns)

    wanted = f"names these columns once each: {', '.join(columns)}"
    header, rows = read_cells(path, is_header, wanted)
    return [dict(zip(map(str.lower, header), row, strict=True)) for row in rows]


def read_cells(
    path: Path, is_header: Callable[[list[str]], bool], wanted: str
) -> tuple[list[str], list[list[str]]]:
    """The header and the rows of an .xlsx file, or of a CSV file as any spreadsheet saves it."""
    try:
        is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
        for cells, check in _workbook(path) if is_workbook else _separated(path):
            lines = ([cell.strip() for cell in line] for line in cells if "".join(line).strip())
            for header in islice(lines, _HEADER_LINES):  # A title may stand above the header.
                if is_header(header):
                    rows = list(lines)
                    check(header, rows)
                    return header, _padded(header, rows)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    raise InputError(f"{path} needs a header line that {wanted}.")


def _separated(path: Path) -> Iterator[_Reading]:
    """The file read with each separator, the one that its first lines have most of first."""
    text = re.sub(r"^sep=.", "", read_text(path, limits.DATA_CHARACTERS, any_region=True))
    first = text.strip().partition("\n")[0]
    # A table of one column has none, and the commas or semicolons in its cells are only text.
    for separator in sorted("\t,;", key=first.count, reverse=True):
        lines = io.StringIO(text, newline="")
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        yield reader, partial(_check_quotes, text, separator)


def _check_quotes(text: str, separator: str, header: list[str], rows: list[list[str]]) -> None:
    """Every quote that opens a cell must close it. The reader would drop any other, unseen."""
    lines = io.StringIO(re.sub(rf'" +(?=[{separator}\r\n]|\Z)', '"', text), newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        deque(reader, 0)
    except csv.Error:
        for first, *later in (cell.splitlines() for row in rows for cell in row if cell):
            if later:
                raise InputError(
                    f"A quote before {first[:60]!r} is not closed, so the next rows would be read "
                    "as part of that cell. Close the quote, or take it out."
                ) from None
        raise InputError(
            f"In line {reader.line_num}, a cell starts with a quote that does not close at its "
            'end. Quote the whole cell and double the quotes in it, as in """OPEN"" on a sign".'
        ) from None


def _workbook(path: Path) -> Iterator[_Reading]:
    """Each sheet, the one that was open first. A formula gives its last result."""
    import openpyxl

    try:
        results, formulas = (
            openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=each)
            for each in (True, False)
        )
    except (OSError, KeyError, ValueError, BadZipFile) as error:
        raise InputError(f"It cannot be read as a workbook ({error}). Save it again.") from None
    for sheet in sorted(results.worksheets, key=lambda each: each is not results.active):
        yield _sheet_lines(sheet, formulas[sheet.title]), lambda header, rows: None


def _sheet_lines(results: Any, formulas: Any) -> Iterator[list[str]]:
    from openpyxl.utils.escape import unescape

    for sheet in (results, formulas):
        sheet.reset_dimensions()  # Some programs state too few rows.
    for row, written in zip(results.iter_rows(), formulas.iter_rows(), strict=True):
        for cell, formula in zip(row, written, strict=True):
            if formula.data_type == "f" and cell.value is None and cell.data_type == "n":
                raise InputError(
                    f"The formula in {formula.coordinate} has no result yet. Open the workbook in "
                    "a spreadsheet program, and save it."
                )
        yield ["" if cell.value is None else unescape(str(cell.value)) for cell in row]


def _padded(header: list[str], rows: list[list[str]]) -> list[list[str]]:
    if not rows:
        raise InputError("It has a header and no rows. Add some.")
    limits.check_limit(len(rows), limits.TABLE_ROWS, "rows", "Split the table.")
    for row in rows:
        if any(row[len(header) :]):
            raise InputError(
                f"The row {row} has more cells than the header. Quote any separator in a cell."
            )
    return [(row + [""] * len(header))[: len(header)] for row in rows]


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


def save_table(rows: Sequence[Record], path: Path, encoding: str = "utf-8") -> None:
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows({name: _inert(cell) for name, cell in row.items()} for row in rows)


def _inert(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
