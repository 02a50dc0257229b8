"""Loads models from single files of weights."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


def read_checkpoint(file: Path) -> dict[str, Any]:
    """Tensors and plain settings alone: the file's pickle can run no code."""
    with torch.serialization.safe_globals([argparse.Namespace]):
        return torch.load(file, "cpu", weights_only=True)


@contextmanager
def without_initial_weights() -> Iterator[None]:
    """For building a model whose every weight is about to be loaded.

    Drawing them at random takes longer than reading them, and would move the global generator.
    """
    with torch.random.fork_rng(devices=[]), _SkippedInit():
        yield


class _SkippedInit(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        named = kwargs or {}
        is_draw = func in (torch.nn.init.normal_, torch.nn.init.kaiming_uniform_)
        if is_draw and isinstance(tensor := named.get("tensor"), torch.nn.Parameter):
            return tensor
        return func(*args, **named)
