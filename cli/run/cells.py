"""From a cell's text to the value that an input takes, as spreadsheets in any region write it."""

import hashlib
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.image_files import pictures_in
from ..tables import listed_path

SUBFOLDER = "atelier/jobs"
_TRUE = (
    "true yes y on 1 wahr vrai verdadero vero verdadeiro waar sant sand tosi prawda pravda истина"
)
_FALSE = "false no n off 0 falsch faux falso onwaar falskt falsk epätosi fałsz nepravda ложь"
# Before a space or an apostrophe that parts thousands.
_THOUSANDS = re.compile(r"(?<=\d)[ '’](?=\d{3}\b)")
# What a formula that has failed leaves, such as #N/A, #REF! or, in German, #WERT!
_FAILED_FORMULA = re.compile(r"#(N/[ADB]|NV|[¡¿]?[A-ZА-Я/0]{3,}[!?])")


@dataclass(frozen=True)
class Upload:
    path: Path
    name: str
    """On the server. It stands for the content, so no other picture is overwritten."""

    @classmethod
    def named_in(cls, table: Path, cell: str) -> "tuple[Upload, ...]":
        """A cell names files or folders, one to a line. Empty if one of them is not there."""
        paths = [listed_path(table, line.strip()) for line in cell.splitlines() if line.strip()]
        try:
            files = [
                file for path in paths for file in (pictures_in(path) if path.is_dir() else [path])
            ]
            digests = [hashlib.sha256(file.read_bytes()).hexdigest()[:24] for file in files]
        except (OSError, ValueError):
            return ()
        return tuple(
            cls(file, f"{SUBFOLDER}/{digest}{file.suffix.lower()}")
            for file, digest in zip(files, digests, strict=True)
        )


def is_typed(spec: list[Any]) -> bool:
    return isinstance(spec[0], list) or spec[0] in ("STRING", "INT", "FLOAT", "BOOLEAN", "COMBO")


def read_cell(cell: str, spec: list[Any], upload: Callable[[str], tuple[Upload, ...]]) -> Any:
    kind, options = spec[0], spec[1] if spec[1:] else {}
    if _FAILED_FORMULA.fullmatch(cell):
        raise InputError(f"the cell holds the spreadsheet's error {cell}. Mend its formula.")
    choices = kind if isinstance(kind, list) else options.get("options", [])
    if any(name.endswith("_upload") for name in options):
        if not (found := upload(cell)) and cell not in choices:
            raise InputError(f"there is no file {cell!r}. Paths start from the table's folder.")
        if found[1:] and kind != "STRING":
            raise InputError(f"this input takes one file, and {cell!r} is {len(found)}.")
        return found or cell
    if kind == "STRING":
        return cell.replace("\r\n", "\n")
    if kind == "BOOLEAN":
        if cell.casefold() not in f"{_TRUE} {_FALSE}".split():
            raise InputError(f"{cell!r} is neither true nor false.")
        return cell.casefold() in _TRUE.split()
    if kind in ("INT", "FLOAT"):
        return _number(cell, is_whole=kind == "INT")
    # Another server may have other files, so a choice that is unknown here is left to the server.
    return next((each for each in choices if str(each).casefold() == cell.casefold()), cell)


def _number(cell: str, is_whole: bool) -> int | float:
    text = (
        _THOUSANDS.sub("", unicodedata.normalize("NFKC", cell)).replace(",", ".").replace("−", "-")
    )
    if not is_whole and re.fullmatch(
        r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?", text, re.IGNORECASE
    ):
        return float(text)
    # In 1.000 or 1,000 the mark parts thousands in one region, and decimals in the next.
    if is_whole and (whole := re.fullmatch(r"([-+]?\d{1,20})(\.0{1,2})?", text)):
        return int(whole[1])
    if re.search(r"\de\+\d", text, re.IGNORECASE):
        raise InputError(
            f"the spreadsheet has rounded {cell}. Format the column as text, and retype it."
        )
    kind = "a whole number" if is_whole else "a number"
    raise InputError(f"{cell!r} is not {kind}. Write it with no mark between its thousands.")
