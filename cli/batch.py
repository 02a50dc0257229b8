"""Runs a job on each input. One bad input does not stop the others."""

import json
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..core.errors import InputError, ReplyError

T = TypeVar("T")
Record = dict[str, Any]


def run_batch(
    inputs: Sequence[T],
    job: Callable[[T], Record],
    describe: Callable[[Record], str],
    as_json: bool,
    key: str = "file",
) -> int:
    """Print a result or an error for each input, in order. Returns the exit status.

    A fault of a model or a server would strike every input, so it ends the run.
    """
    status = 0
    for item in inputs:
        record: Record = {key: str(item)}
        try:
            record |= job(item)
        except (InputError, ReplyError) as error:
            status, record["error"] = 1, str(error)
            print(f"prompt-atelier: {item}: {error}", file=sys.stderr)
        if as_json:
            print(json.dumps(record, ensure_ascii=False), flush=True)
        elif "error" not in record:
            print(describe(record), end="\n\n", flush=True)
    return status
