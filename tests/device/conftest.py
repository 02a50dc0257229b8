"""These tests run in a process of their own: see `python scripts/dev.py device --help`."""

import importlib.util
import sys
from pathlib import Path

import pytest
import torch

# A machine that is borrowed for its GPU may have the libraries, but not the pack installed.
_spec = importlib.util.spec_from_file_location(
    "prompt_atelier", Path(__file__).parents[2] / "__init__.py"
)
sys.modules.setdefault("prompt_atelier", importlib.util.module_from_spec(_spec))


def pytest_addoption(parser):
    parser.addoption("--device", default="cuda", help="A torch device, or standin.")
    parser.addoption("--small", action="store_true", help="Not at the default models' sizes.")


@pytest.fixture(scope="session")
def device(pytestconfig):
    name = pytestconfig.getoption("device")
    if name == "standin":
        from testbed import accelerator

        return accelerator.install()
    if name.startswith("cuda") and not torch.cuda.is_available():
        pytest.exit("There is no CUDA device here. Try --device standin --small.", 1)
    return torch.empty(0, device=name).device


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="session")
def saved(folder, pytestconfig):
    from testbed.random_models import saved

    return lambda name: saved(name, folder, full=not pytestconfig.getoption("small"))


def _runtime(folder, device, dtype):
    from prompt_atelier.backends.standalone import StandaloneRuntime

    runtime = StandaloneRuntime([folder], str(device))
    runtime.fast_dtype = lambda device: dtype
    return runtime


@pytest.fixture(params=[torch.float16, torch.bfloat16], ids=str)
def runtime(request, folder, device):
    return _runtime(folder, device, request.param)


@pytest.fixture
def cpu(folder):
    """The reference."""
    return _runtime(folder, "cpu", torch.float32)
