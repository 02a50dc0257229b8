"""A stand-in GPU. It computes on the CPU, and refuses what CUDA refuses.

That is: tensors of two devices in one operation, `.numpy()`, and a fused optimiser step on a
gradient whose layout differs from its parameter's. It cannot be removed again, so it needs a
process of its own.
"""

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import (
    _DummyBackendModule,
    _setup_privateuseone_for_python_backend,
)

NAME = "standin"
aten = torch.ops.aten
_COPIES = {
    aten.copy_.default,
    aten._to_copy.default,
    aten._has_compatible_shallow_copy_type.default,
}
# A GPU's tensor may be indexed by one on the CPU.
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_AUTOCAST_DOWN = {F.linear, F.conv2d, F.scaled_dot_product_attention, torch.matmul, torch.bmm}
_AUTOCAST_DOWN |= {F.multi_head_attention_forward, torch.Tensor.matmul, torch.Tensor.__matmul__}
_AUTOCAST_UP = {F.layer_norm, F.softmax}
_RANGES = (aten.arange.default, aten.arange.start, aten.arange.start_step, aten.linspace.default)
_libraries = []


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, local):
        layout = {"strides": local.stride(), "storage_offset": local.storage_offset()}
        remote = torch.Tensor._make_wrapper_subclass(
            cls, local.shape, **layout, dtype=local.dtype, device=torch.device(NAME, 0)
        )
        remote.local = local
        return remote

    def __repr__(self):
        return f"Remote({self.local!r})"

    def tolist(self):
        return self.local.tolist()

    def numpy(self):
        raise TypeError(f"can't convert {NAME}:0 device type tensor to numpy")

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return _compute(func, *args, **kwargs or {})


def _compute(func, *args, **kwargs):
    _refuse_what_cuda_does(func, args, kwargs)
    wrappers = {id(x.local): x for x in tree_leaves((args, kwargs)) if isinstance(x, Remote)}
    stays = (kwargs.get("device") or torch.device(NAME)).type == NAME
    args, kwargs = tree_map(_local, (args, kwargs))
    if func is aten.convolution_overrideable.default:
        func = aten.convolution.default
    result = func(*args, **kwargs)

    def remote(x):
        if not isinstance(x, torch.Tensor) or not stays:
            return x
        if func._schema.is_mutable:
            return wrappers.get(id(x), x)
        # A view of an ordinary tensor is ordinary, even in inference mode.
        with torch.inference_mode(x.is_inference()):
            return Remote(x)

    return tree_map(remote, result)


def _local(x):
    if isinstance(x, torch.device) and x.type == NAME:
        return torch.device("cpu")
    return x.local if isinstance(x, Remote) else x


def _refuse_what_cuda_does(func, args, kwargs):
    checked = (args, kwargs)
    if func.overloadpacket in _INDEXING and isinstance(args[0], Remote):
        checked = args[2:]
    strays = [x for x in tree_leaves(checked) if type(x) in (torch.Tensor, torch.nn.Parameter)]
    if func not in _COPIES and any(x.ndim and x.is_cpu for x in strays):
        raise RuntimeError(f"Expected all tensors to be on the same device, in {func}")
    is_fused_step = func.overloadpacket is aten._fused_adamw_
    if is_fused_step and any(p.stride() != g.stride() for p, g in zip(*args[:2], strict=True)):
        raise RuntimeError("params and grads must have same dtype, device, and layout")


class _AboveDispatch(TorchFunctionMode):
    """Autocast, and the functions that build a tensor where `Remote` cannot see it."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if func in _AUTOCAST_DOWN | _AUTOCAST_UP and torch.is_autocast_enabled(NAME):
            dtype = torch.float32 if func in _AUTOCAST_UP else torch.get_autocast_dtype(NAME)
            args, kwargs = tree_map(lambda x: _cast(x, dtype), (args, kwargs))
        if func is torch.Tensor.new_tensor and isinstance(args[0], Remote):
            return _local(args[0]).new_tensor(*args[1:], **kwargs).to(NAME)
        if func in (torch.tensor, torch.as_tensor) and NAME in str(kwargs.get("device")):
            return func(*tree_map(_local, args), **kwargs | {"device": "cpu"}).to(NAME)
        if func is torch.tensor:
            args = tree_map(_local, args)
        if func in (torch.Tensor.__getitem__, torch.Tensor.__setitem__):
            args = (args[0], _with_tensors_for_lists(args[1]), *args[2:])
        if func is torch.Tensor.__setitem__ and isinstance(args[2], int | float):
            args = (*args[:2], torch.tensor(args[2], dtype=args[0].dtype))
        return func(*args, **kwargs)


def _cast(x, dtype):
    return x.to(dtype) if isinstance(x, torch.Tensor) and x.is_floating_point() else x


def _with_tensors_for_lists(index):
    if isinstance(index, tuple):
        return tuple(map(_with_tensors_for_lists, index))
    return torch.tensor(index, dtype=torch.long) if isinstance(index, list) else index


class _Module(_DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]


def install():
    _setup_privateuseone_for_python_backend(NAME, _Module())
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    kernels, autocast = (torch.library.Library(name, "IMPL") for name in ("aten", "_"))
    for func in (aten.empty.memory_format, aten.empty_strided.default, *_RANGES):
        kernels.impl(func, lambda *a, func=func, **k: _compute(func, *a, **k), "PrivateUse1")
    autocast.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    _libraries.extend([kernels, autocast])
    _AboveDispatch().__enter__()
    return torch.device(NAME, 0)
