"""ComfyUI's model folders, memory manager, progress bar and Cancel, as a `Runtime`."""

import copy
import logging
from collections import Counter
from functools import lru_cache
from pathlib import Path

import comfy.model_management as memory
import folder_paths
import torch
from comfy.cli_args import args
from comfy.model_patcher import ModelPatcher
from comfy.utils import ProgressBar
from comfy_execution.utils import get_executing_context
from server import PromptServer

from ..backends.devices import CPU, cpu_dtype, fitting_device, weight_bytes
from ..core.protocols import Placement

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
    message = copy.deepcopy({"node": node_id, **details})  # Another thread sends it, later.
    server.send_sync(f"atelier.{event}", message, server.client_id)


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
        # Not the host's text encoder device, which is the CPU on older cards and under --lowvram.
        uses_gpu = memory.vram_state != memory.VRAMState.NO_VRAM
        self.device: torch.device = memory.get_torch_device() if uses_gpu else CPU
        self.cuda_graphs = not getattr(args, "disable_cuda_graphs", False)
        self._shown: tuple[str, int] = ("", 0)

    @property
    def model_folders(self) -> list[Path]:
        return [Path(folder) for folder in folder_paths.get_folder_paths(MODEL_FOLDER)]

    def checkpoint_folders(self, kind: str) -> list[Path]:
        """These kinds belong to other packs, so ours registers none of them."""
        known = kind in folder_paths.folder_names_and_paths
        extra = folder_paths.get_folder_paths(kind) if known else []
        return [Path(folder_paths.models_dir, kind), *map(Path, extra)]

    def fast_dtype(self, device: torch.device) -> torch.dtype:
        if device.type == "cpu":
            return cpu_dtype()
        if memory.should_use_bf16(device):
            return torch.bfloat16
        return torch.float16 if memory.should_use_fp16(device) else torch.float32

    def place(self, model: torch.nn.Module) -> Placement:
        size = weight_bytes(model)
        room = {
            each: memory.get_total_memory(each) - memory.minimum_inference_memory()
            for each in (self.device, CPU)
        }
        device = fitting_device(size, room)
        offload = CPU if device == CPU else memory.text_encoder_offload_device()
        patcher = ModelPatcher(_Holder(model), device, offload, size)

        def load(working: int) -> None:
            memory.load_models_gpu([patcher], working, force_full_load=True)

        return Placement(device, self.fast_dtype(device), load)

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
