"""Runs a job on each input file. One bad file does not stop the others."""

import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..core import limits
from ..core.errors import InputError, ReplyError

Record = dict[str, Any]


def read_text(path: Path) -> str:
    try:
        # Line endings are kept, and reading stops just past the longest text that is accepted.
        with path.open(encoding="utf-8-sig", newline="") as file:
            text = file.read(limits.POEM_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise InputError("The file is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror}. Check the path.") from None
    if len(text) > limits.POEM_CHARACTERS:
        raise InputError(
            f"The file is past the limit of {limits.POEM_CHARACTERS:,} characters. Split it."
        )
    return text


def run_batch(
    paths: Sequence[Path],
    job: Callable[[Path, str], Record],
    describe: Callable[[Record], str],
    as_json: bool,
) -> int:
    """Print a result or an error for each path, in order. Returns the exit status.

    A fault of a model or a server would strike every input, so it ends the run.
    """
    status = 0
    for path in paths:
        record: Record = {"file": str(path)}
        try:
            record |= job(path, read_text(path))
        except (InputError, ReplyError) as error:
            status, record["error"] = 1, str(error)
            print(f"prompt-atelier: {path}: {error}", file=sys.stderr)
        if as_json:
            print(json.dumps(record, ensure_ascii=False), flush=True)
        elif "error" not in record:
            print(describe(record), end="\n\n", flush=True)
    return status
