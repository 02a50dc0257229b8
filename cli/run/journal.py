"""What has been sent and what is done, on disk, so that a stopped table goes on where it was."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from filelock import FileLock, Timeout

from ...core.errors import InputError
from ..batch import Record

_FILE = "journal.jsonl"


class Journal:
    """A line for each event. A job's last line is its state: `sent`, `files` or `error`."""

    def __init__(self, folder: Path, file: TextIO) -> None:
        self.folder, self._file, self._writing = folder, file, threading.Lock()
        self._states: dict[str, Record] = {}
        file.seek(0)
        for line in file:
            with suppress(ValueError):  # A power cut may have left half a line.
                state = json.loads(line)
                self._states[state.pop("job")] = state
        file.write("\n")

    def state(self, key: str) -> Record:
        return self._states.get(key, {})

    def is_done(self, key: str) -> bool:
        """A job whose files were deleted is not."""
        state = self.state(key)
        return "files" in state and all((self.folder / each).is_file() for each in state["files"])

    def result(self, key: str) -> Record:
        """With paths that lead from the current folder."""
        state = self.state(key)
        if "files" not in state:
            return {"error": state.get("error", "Not run yet.")}
        files = [str(self.folder / name) for name in state["files"]]
        report = state["report"] and str(self.folder / state["report"])
        return state | {"files": files, "report": report}

    def note(self, key: str, **state: Any) -> None:
        with self._writing:
            self._states[key] = state
            print(json.dumps({"job": key, **state}), file=self._file, flush=True)


@contextmanager
def opened_journal(folder: Path) -> Iterator[Journal]:
    try:
        lock = FileLock(folder / f".{_FILE}.lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is using {folder}. Wait, or give another --out.") from None
    with lock, (folder / _FILE).open("a+", encoding="utf-8", errors="replace") as file:
        yield Journal(folder, file)
