"""Finds a model in the model folders, or downloads it there."""

import re
from pathlib import Path

from ..core.errors import ModelError
from ..core.protocols import Runtime
from .download import FORMATS, download_model

_NAME = re.compile(r"\w[\w .+-]*(/\w[\w .+-]*)?")


def model_name(name: str, runtime: Runtime) -> str:
    """`name` tidied, if it cannot lead out of a model folder."""
    name = name.strip().replace("\\", "/")
    if not _NAME.fullmatch(name):
        raise ModelError(
            f"{name!r} is not a model name. Give a Hugging Face id such as owner/model, "
            f"or the name of a folder inside {runtime.model_folders[0]}."
        )
    return name


def find_model(name: str, runtime: Runtime) -> Path:
    """The folder of `name`, which is a hub id or a folder inside one of the model folders."""
    name, target = model_name(name, runtime), runtime.model_folders[0]
    for folder in runtime.model_folders:
        if any((folder / name / config).is_file() for config, _ in FORMATS):
            return folder / name
    download_model(name, target / name, runtime)
    return target / name


def find_checkpoint(name: str, kind: str, runtime: Runtime) -> Path:
    """A single file, in the folders where other programs keep models of this `kind`."""
    name, folders = name.strip().replace("\\", "/"), runtime.checkpoint_folders(kind)
    for folder in folders if _NAME.fullmatch(name) else ():
        if (folder / name).is_file():
            return folder / name
    raise ModelError(
        f"The file {name} is not in {folders[0]}. Put it there, or give a Hugging Face id instead."
    )
