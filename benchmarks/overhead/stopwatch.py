"""Samples every thread's stack, and sorts the time into models' work, loading, and our own.

It needs only the standard library, so that it can watch a command from its first import. As a
program, it runs a module and saves its figures: `python stopwatch.py FILE MODULE ARGUMENTS...`.
"""

import json
import runpy
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from types import FrameType

_INTERVAL_SECONDS = 0.004
_OUR_FOLDERS = "attention backends cli core evaluators figures host methods nodes training"
_OURS = tuple(
    f"{parent}/{folder}/"
    for parent in (Path(__file__).resolve().parents[2].as_posix(), "prompt-atelier")
    for folder in _OUR_FOLDERS.split()
)
# A torch module's pass, a backward pass, an optimiser's step, and CLIP's text tower.
_MODEL = {"Module._call_impl", "_engine_run_backward", "Optimizer.profile_hook_step"}
_LOADING = {"_find_and_load", "from_pretrained", "create_model_and_transforms"}


class Stopwatch:
    def __init__(self) -> None:
        self._seconds: Counter[tuple[str, str, str]] = Counter()
        threading.Thread(target=self._watch, daemon=True).start()

    def read(self) -> list[tuple[str, str, str, float]]:
        """Kind of work, node, line of ours and seconds, for the time since the last reading."""
        seconds, self._seconds = self._seconds, Counter()
        return [(*key, value) for key, value in seconds.items()]

    def _watch(self) -> None:
        last = time.perf_counter()
        while True:
            time.sleep(_INTERVAL_SECONDS)
            now, found = time.perf_counter(), map(_work, sys._current_frames().values())
            # Of several threads' kinds of work, the first in the alphabet counts.
            if work := min(filter(None, found), default=None):
                self._seconds[work] += now - last  # type: ignore[assignment]
            last = now


def _work(frame: FrameType | None) -> tuple[str, str, str] | None:
    kind = node = line = ""
    while frame:
        name, file = frame.f_code.co_qualname, frame.f_code.co_filename.replace("\\", "/")
        if frame.f_code.co_name in _LOADING:
            kind = "loading"
        elif not kind and (name.partition(".<")[0] in _MODEL or _is_text_tower(name, file)):
            kind = "model"
        if any(folder in file for folder in _OURS):
            line = line or f"{Path(file).name}:{frame.f_lineno} {name}"
            node = name.removesuffix(".execute") if name.endswith(".execute") else node
        frame = frame.f_back
    return (kind or "ours", node, line) if kind or line else None


def _is_text_tower(name: str, file: str) -> bool:
    return name == "_encode" and file.endswith("clip_text.py")


def _main(figures: str, module: str, *arguments: str) -> None:
    stopwatch = Stopwatch()
    sys.argv = [module, *arguments]
    try:
        runpy.run_module(module, run_name="__main__")
    finally:
        Path(figures).write_text(json.dumps(stopwatch.read()), encoding="utf-8")


if __name__ == "__main__":
    _main(*sys.argv[1:])
