"""Linear layers through oneDNN, for models that stay on the CPU.

torch gives float32 products to MKL, which is half as fast on AMD processors, and it rearranges the
weights in every call, which is most of the work for a few tokens. These are the two operators that
`torch.compile` uses for frozen weights.
"""

from typing import Any

import torch
from torch import Tensor, nn

_USUAL_TOKENS = 16


def speed_up(model: nn.Module, with_gradients: bool = False) -> None:
    """Replaces each linear layer inside `model`. Its weights can then not be read or moved."""
    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Linear) and _suits(layer.weight):
                setattr(parent, name, _PackedLinear(layer.weight, layer.bias, with_gradients))


def _suits(weight: Tensor) -> bool:
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    is_available = is_x86 and torch.backends.mkldnn.is_available()
    return is_available and weight.is_cpu and weight.dtype in (torch.float32, torch.bfloat16)


def _packed(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), _USUAL_TOKENS)


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x.contiguous(), weight, bias, "none", [], "")


class _PackedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, with_gradients: bool) -> None:
        super().__init__()
        self.packed, self.bias, self.out_features = _packed(weight), bias, len(weight)
        self.transposed = _packed(weight.T) if with_gradients else None

    def forward(self, x: Tensor) -> Tensor:
        if not x.numel():
            return x.new_empty(*x.shape[:-1], self.out_features)
        if x.requires_grad:
            return _WithGradient.apply(x, self)
        return _product(x, self.packed, self.bias)


class _WithGradient(torch.autograd.Function):
    """For the input alone. The weights are frozen."""

    @staticmethod
    def forward(context: Any, x: Tensor, layer: _PackedLinear) -> Tensor:
        context.layer = layer
        return _product(x, layer.packed, layer.bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _product(gradient, context.layer.transposed), None
