"""Small copies of the pictures on cards, kept in the input folder to outlast a restart."""

import hashlib
import re
from pathlib import Path
from typing import Any

import folder_paths
from PIL import Image

from ..core.errors import InputError
from ..core.images import fingerprint, on_all_cores
from ..core.pictures import Picture

SUBFOLDER = "atelier/shown"
_LONGEST_SIDE = 512  # What a language model is shown of a picture, too.
_NAME = re.compile(r"[0-9a-f]{24}\.jpg")


def show(pictures: list[Picture]) -> list[dict[str, Any]]:
    """For each, the `picture` of a card. The seed is text, since JavaScript would round it."""

    def shown(picture: Picture) -> dict[str, Any]:
        digest = hashlib.sha256(fingerprint(picture.image) + picture.job.digest.encode())
        path = _folder() / f"{digest.hexdigest()[:24]}.jpg"
        if not path.is_file():
            picture.save_preview(path, _LONGEST_SIDE)
        return {"file": path.name, "prompt": picture.job.prompt, "seed": str(picture.job.seed)}

    return on_all_cores(shown, pictures)


def shown_image(name: str) -> Image.Image:
    if not (_NAME.fullmatch(name) and (_folder() / name).is_file()):
        raise InputError(
            f"The picked picture {name!r} is not in input/{SUBFOLDER}. Clear the picks."
        )
    return Image.open(_folder() / name).convert("RGB")


def _folder() -> Path:
    return Path(folder_paths.get_input_directory(), SUBFOLDER)
