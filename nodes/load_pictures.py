"""The node that loads several of the artist's pictures, of any shapes."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import io

from ..core import limits
from ..core.errors import InputError
from ..core.image_files import path_inside, pictures_in, read_image
from ..host.images import to_batch
from . import sockets
from .base import AtelierNode
from .preflight import Inputs


class AtelierLoadPictures(AtelierNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        pictures = sockets.document_input(
            "files",
            "Files or folders in ComfyUI's input folder, one to a line.",
            "ATELIER_FILES",
        )
        pictures.extra_dict = {"atelier_upload": True}
        return sockets.schema(
            node_id="AtelierLoadPictures",
            result_height=0,
            display_name="Load Pictures",
            category=sockets.CATEGORY,
            description="Your own pictures, as many as you like and of any shapes.",
            inputs=[pictures],
            outputs=[
                sockets.pictures_output("Upright, and each at its own size."),
                sockets.report_output(),
            ],
        )

    @classmethod
    def check(cls, given: Inputs) -> None:
        _files(given["files"])

    @classmethod
    def fingerprint_inputs(cls, files: str | None = None) -> Any:
        with suppress(InputError):  # The run reports it.
            return [(str(file), file.stat().st_mtime_ns) for file in _files(files or "")]
        return None

    @classmethod
    def run(cls, files: str) -> io.NodeOutput:
        paths, images, pixels = _files(files), [], 0
        for file in paths:
            image = read_image(file, whole=True)
            pixels += image.width * image.height
            remedy = "Give fewer or smaller pictures."
            limits.check_limit(pixels, limits.RENDERED_PIXELS, "pixels in the pictures", remedy)
            images.append(to_batch(image))
        return sockets.result(images, {"files": [file.name for file in paths]}, cards=[])


def _files(names: str) -> list[Path]:
    folder, files = Path(folder_paths.get_input_directory()), []
    for name in filter(None, map(str.strip, names.splitlines())):
        path = path_inside(folder, name)
        if not path.exists():
            raise InputError(
                f"{name} is not in ComfyUI's input folder. Remove it, or add it again."
            )
        files += pictures_in(path) if path.is_dir() else [path]
    if not files:
        raise InputError("There are no pictures yet. Press Add pictures, or drop some on the node.")
    limits.check_limit(len(files), limits.IMAGES, "pictures", "Give a sample of them.")
    return files
