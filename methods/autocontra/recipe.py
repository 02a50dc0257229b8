"""The models and settings of a data set. Going on with others would mix two sets in one."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from ...core.errors import InputError
from ...core.files import whole_file


@contextmanager
def following(recipe: dict[str, Any], folder: Path) -> Iterator[None]:
    """Around a run. The recipe may change only while the folder has no data and no other run."""
    locks, path = folder / ".locks", folder / "recipe.json"
    locks.mkdir(parents=True, exist_ok=True)
    own = FileLock(locks / f"run-{uuid.uuid4().hex}")
    with FileLock(locks / "recipe"):
        is_begun = any(folder.glob("images/*/prompts.json")) or any(
            map(_is_held, locks.glob("run-*"))
        )
        if is_begun and path.is_file():
            _compare(recipe, json.loads(path.read_bytes()), folder)
        else:
            with whole_file(path) as partial:
                partial.write_text(json.dumps(recipe, indent=1), encoding="utf-8")
        own.acquire()
    try:
        yield
    finally:
        with FileLock(locks / "recipe"):
            own.release()
            Path(own.lock_file).unlink(missing_ok=True)


def _is_held(path: Path) -> bool:
    """The system frees the lock of a run that was killed. Its file is then cleared away."""
    try:
        FileLock(path).acquire(blocking=False).lock.release()
    except TimeoutError:
        return True
    path.unlink(missing_ok=True)
    return False


def _compare(recipe: dict[str, Any], stored: dict[str, Any], folder: Path) -> None:
    for name, value in stored.items():
        if recipe.get(name, value) != value:
            raise InputError(
                f"{folder} was begun with {name} {value!r}, not {recipe[name]!r}. "
                "Pass the same flags to go on, or another --out."
            )
