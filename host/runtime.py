"""ComfyUI's model folders, memory manager, progress bar and Cancel, as a `Runtime`."""

import logging
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import comfy.model_management as memory
import folder_paths
import torch
from comfy.model_patcher import ModelPatcher
from comfy.utils import ProgressBar
from comfy_execution.utils import get_executing_context
from server import PromptServer

from ..backends.pretrained import weight_bytes
from ..core.errors import ModelError

MODEL_FOLDER = "atelier"
_PROGRESS_STEPS = 200


def register_model_folder() -> None:
    """Folders from extra_model_paths.yaml are registered already, and stay ahead of this one."""
    default = Path(folder_paths.models_dir) / MODEL_FOLDER
    folder_paths.add_model_folder_path(MODEL_FOLDER, str(default))


def running_node() -> str:
    return get_executing_context().node_id


def tell(node_id: str, text: str) -> None:
    """Write to the log, and into the node's result area.

    The host's own progress text adds a widget to the node, which shifts the node's saved values.
    """
    logging.info("Prompt Atelier: %s", text)
    send("status", node_id, text=text)


def send(event: str, node_id: str, **details: object) -> None:
    """To the scripts in web/, on the canvas that queued this run."""
    server = PromptServer.instance
    server.send_sync(f"atelier.{event}", {"node": node_id, **details}, server.client_id)


@lru_cache(maxsize=1)
def _calls_of(run: str) -> Counter[str]:
    """Shared by every loader of a run, so that adding loaders buys no more calls."""
    return Counter()


class _Holder(torch.nn.Module):
    """`ModelPatcher` assigns to `device`, which a transformers model does not allow."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model


class ComfyRuntime:
    def __init__(self) -> None:
        # The host keeps text encoders off a Mac's GPU, though it shares the CPU's memory.
        main: torch.device = memory.get_torch_device()
        self.device: torch.device = main if main.type == "mps" else memory.text_encoder_device()
        self._shown: tuple[str, int] = ("", 0)

    @property
    def model_folders(self) -> list[Path]:
        return [Path(folder) for folder in folder_paths.get_folder_paths(MODEL_FOLDER)]

    def checkpoint_folders(self, kind: str) -> list[Path]:
        """These kinds belong to other packs, so ours registers none of them."""
        known = kind in folder_paths.folder_names_and_paths
        extra = folder_paths.get_folder_paths(kind) if known else []
        return [Path(folder_paths.models_dir, kind), *map(Path, extra)]

    def manage(self, model: torch.nn.Module) -> Callable[[int], None]:
        size, room = weight_bytes(model), memory.get_total_memory(self.device)
        if size > room:
            raise ModelError(
                f"This model needs {size / 1e9:.1f} GB, and {self.device} has {room / 1e9:.1f} GB. "
                "Choose a smaller model in the loader, or a server endpoint."
            )
        offload = memory.text_encoder_offload_device()
        patcher = ModelPatcher(_Holder(model), self.device, offload, size)
        return lambda working: memory.load_models_gpu([patcher], working, force_full_load=True)

    def progress(self, task: str, done: int, total: int) -> None:
        self.check_cancel()
        shown = task, _PROGRESS_STEPS * done // total
        if task != self._shown[0]:
            tell(running_node(), f"{task}…")
        if shown != self._shown:
            ProgressBar(_PROGRESS_STEPS).update_absolute(shown[1])
        self._shown = shown

    def count_calls(self, endpoint: str, calls: int) -> int:
        counts = _calls_of(get_executing_context().prompt_id)
        counts[endpoint] += calls
        return counts[endpoint]

    def check_cancel(self) -> None:
        memory.throw_exception_if_processing_interrupted()
