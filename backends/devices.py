"""Which device a model runs on, and in which precision."""

from collections.abc import Iterable

import torch

from ..core.errors import ModelError
from ..core.protocols import Placement, Runtime

CPU = torch.device("cpu")
# Room for the activations of one batch through an encoder.
WORKING_BYTES = 1 << 30


def weight_bytes(model: torch.nn.Module) -> int:
    return sum(weight.nbytes for weight in model.parameters())


def fitting_device(size: int, room: dict[torch.device, int]) -> torch.device:
    """The first device with `room` for `size` bytes of weights."""
    for device, free in room.items():
        if size <= free:
            return device
    raise ModelError(
        f"This model needs {size / 1e9:.1f} GB, and no device has over "
        f"{max(room.values()) / 1e9:.1f} GB. Choose a smaller model, or a server endpoint."
    )


def cpu_dtype() -> torch.dtype:
    """bfloat16 where the processor computes in it. An older torch cannot tell, and gets float32."""
    capabilities: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    return torch.bfloat16 if capabilities.get("avx512_bf16") else torch.float32


def wide_dtype(placement: Placement) -> torch.dtype:
    """bfloat16 where it is fast, else float32: float16 has too small a range for some work."""
    return torch.bfloat16 if placement.fast_dtype == torch.bfloat16 else torch.float32


def arithmetic(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    """A context in which a float32 model computes in `dtype`."""
    if dtype == torch.float32:
        return torch.autocast("cpu", enabled=False)  # Not every kind of device has autocast.
    return torch.autocast(device.type, dtype)


def stop_on_cancel(layers: Iterable[torch.nn.Module], runtime: Runtime) -> None:
    """For models whose single pass can take many seconds."""
    for layer in layers:
        layer.register_forward_pre_hook(lambda *_: runtime.check_cancel())
