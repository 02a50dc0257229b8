"""Keeps a failed command's replies on disk, so that running it again does not pay for them."""

import hashlib
import json
from pathlib import Path

from ..core.files import whole_file
from ..core.protocols import LanguageModel


def folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("prompt-atelier", appauthor=False) / "replies"


class KeptReplies:
    """A model's file goes once a command that used it has succeeded."""

    def __init__(self) -> None:
        self._models: dict[Path, LanguageModel] = {}

    def restore(self, model: LanguageModel) -> None:
        path = folder() / f"{hashlib.sha256(ascii(model.name).encode()).hexdigest()[:32]}.json"
        if path.is_file():
            model.answered.update(json.loads(path.read_bytes()))
        self._models[path] = model

    def close(self, succeeded: bool) -> None:
        for path, model in self._models.items():
            if succeeded:
                path.unlink(missing_ok=True)
            elif model.answered:
                with whole_file(path) as partial:
                    partial.write_text(json.dumps(dict(model.answered)), encoding="utf-8")
