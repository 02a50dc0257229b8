"""The runtime for commands and Python programs, which have no ComfyUI around them."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from weakref import WeakSet

import torch
from platformdirs import user_cache_path
from tqdm import tqdm

from ..core.errors import ModelError
from ..core.protocols import Placement
from .devices import CPU, WORKING_BYTES, cpu_dtype, fitting_device, weight_bytes

FOLDERS_VARIABLE = "PROMPT_ATELIER_MODELS"


class StandaloneRuntime:
    """Models stay on the device while they fit. Progress goes to a terminal."""

    cuda_graphs = True

    def __init__(self, model_folders: Sequence[Path] = (), device: str | None = None) -> None:
        named = filter(None, os.environ.get(FOLDERS_VARIABLE, "").split(os.pathsep))
        default = user_cache_path("prompt-atelier", appauthor=False) / "models"
        self.model_folders = list(model_folders) or list(map(Path, named)) or [default]
        self.device = _named_device(device) if device else _best_device()
        self._models: WeakSet[torch.nn.Module] = WeakSet()
        self._bar: tqdm[Any] | None = None

    def checkpoint_folders(self, kind: str) -> list[Path]:
        """Beside each model folder, as in ComfyUI, and inside it."""
        return [parent / kind for own in self.model_folders for parent in (own.parent, own)]

    def fast_dtype(self, device: torch.device) -> torch.dtype:
        if device.type == "cpu":
            return cpu_dtype()
        is_native = device.type == "cuda" and torch.cuda.is_bf16_supported(False)
        return torch.bfloat16 if is_native else torch.float16

    def place(self, model: torch.nn.Module) -> Placement:
        self._models.add(model)
        device = self.device
        if device.type == "cuda":
            room = torch.cuda.mem_get_info(device)[1] - WORKING_BYTES
            device = fitting_device(weight_bytes(model), {device: room, CPU: sys.maxsize})

        def load(working: int) -> None:
            is_there = next(model.parameters()).device.type == device.type
            needed = working if is_there else working + weight_bytes(model)
            if device.type == "cuda" and needed > _free_bytes(device):
                for other in self._models - {model}:
                    other.to(CPU)
            if not is_there:
                model.to(device)

        return Placement(device, self.fast_dtype(device), load)

    def progress(self, task: str, done: int, total: int) -> None:
        if task.startswith("Downloading"):
            return  # The hub's client draws that bar.
        if self._bar is None:
            self._bar = tqdm(desc=task, total=total, leave=False, disable=None)
        self._bar.update(done - self._bar.n)
        if done >= total:
            self._bar.close()
            self._bar = None

    def count_calls(self, endpoint: str, calls: int) -> int:
        return 0

    def check_cancel(self) -> None:
        """Nothing to do: Python raises KeyboardInterrupt by itself."""


def _free_bytes(device: torch.device) -> int:
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def _named_device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError):  # A build without CUDA asserts.
        raise ModelError(f"The device {name!r} is not available. Use {_best_device()}.") from None


def _best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
