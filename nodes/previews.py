"""The pictures of a question's options, as files in ComfyUI's temp folder."""

import hashlib
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import folder_paths

from ..core.pictures import RenderJob
from ..core.protocols import Renderer
from ..methods.ape.session import Option
from ..methods.ape.turn import Elicited

_SUBFOLDER = "atelier"
_identities: WeakKeyDictionary[Renderer, str] = WeakKeyDictionary()


class Previews:
    """A file is named after its renderer, prompt and seed, so it is painted once."""

    def __init__(self, result: Elicited, renderer: Renderer | None, seed: int) -> None:
        self._result, self._renderer, self._seed = result, renderer, seed
        self._options: list[Option] = []
        if question := result.turn.question:
            self._options = [
                each.model_copy(update={"preview": self._name(each)}) for each in question.options
            ]
            question = question.model_copy(update={"options": self._options})
            turn = result.turn.model_copy(update={"question": question})
            self._result = replace(result, session=result.session.with_last(turn))

    def report(self) -> dict[str, Any]:
        """The turn's report, in which each option has the arguments that /view takes."""
        report = self._result.report()
        for option in report["question"]["options"] if self._options else ():
            name = option.pop("preview")
            file = {"filename": name, "subfolder": _SUBFOLDER, "type": "temp"}
            option["image"] = file if name else None
        return report

    def paint(self) -> None:
        folder = Path(folder_paths.get_temp_directory(), _SUBFOLDER)
        missing = [each for each in self._options if not (folder / each.preview).is_file()]
        if not (self._renderer and missing):
            return
        pictures = self._renderer.render([RenderJob(each.prompt, self._seed) for each in missing])
        for option, picture in zip(missing, pictures, strict=True):
            picture.save_preview(folder / option.preview)

    def _name(self, option: Option) -> str:
        if self._renderer is None:
            return ""
        identity = _identities.setdefault(self._renderer, uuid.uuid4().hex)
        digest = hashlib.sha256(ascii((identity, option.prompt, self._seed)).encode())
        return f"{digest.hexdigest()[:24]}.jpg"
