"""New files in ComfyUI's output folder, named as Save Image names them."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

import folder_paths

from ..core.errors import InputError


def new_files(prefix: str, suffix: str, size: tuple[int, int] = (0, 0)) -> Iterator[Path]:
    try:
        folder, name, first, _, _ = folder_paths.get_save_image_path(
            prefix, folder_paths.get_output_directory(), *size
        )
    except Exception as error:  # The host raises a plain Exception for a path outside its folder.
        raise InputError(
            f"Nothing can be saved under {prefix!r}. Give a name inside the output folder."
        ) from error
    return (Path(folder, f"{name}_{number:05}_{suffix}") for number in count(first))


def view_of(path: Path) -> dict[str, str]:
    """The arguments that /view takes."""
    subfolder = path.parent.relative_to(folder_paths.get_output_directory()).as_posix()
    return {"filename": path.name, "subfolder": subfolder.removeprefix("."), "type": "output"}
