import subprocess
import sys
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

from prompt_atelier.backends.devices import CPU, fitting_device
from prompt_atelier.core.errors import ModelError
from prompt_atelier.methods.poet.replay import Replayed
from scripts.environment import ROOT

GPU = torch.device("cuda", 0)


def test_everything_runs_on_a_stand_in_accelerator():
    command = [sys.executable, ROOT / "scripts/dev.py", "device", "--device=standin", "--small"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-6000:]


def test_a_model_runs_on_the_gpu_whenever_it_fits():
    room = {GPU: 4 * 10**9, CPU: 16 * 10**9}
    assert fitting_device(4 * 10**9, room) == GPU
    assert fitting_device(5 * 10**9, room) == CPU
    with pytest.raises(ModelError, match=r"needs 20\.0 GB.*smaller model"):
        fitting_device(20 * 10**9, room)


@pytest.mark.parametrize(
    ("may_capture", "outcome"),
    [(True, "not captured: no room"), (False, "not captured: switched off")],
)
def test_every_step_runs_where_cuda_captures_none(monkeypatch, may_capture, outcome):
    """The control flow alone. tests/device has the same on real CUDA."""

    @contextmanager
    def failing_capture(*arguments, **options):
        raise RuntimeError("no room\nand advice")
        yield

    cuda = Mock(graph=failing_capture, default_generators=[Mock()], current_device=lambda: 0)
    cuda.device = cuda.stream = nullcontext
    monkeypatch.setattr("prompt_atelier.methods.poet.replay.torch", SimpleNamespace(cuda=cuda))
    steps = []
    step = Replayed(lambda: steps.append(1), GPU, may_capture)
    for _ in range(6):
        step()
    assert (len(steps), step.outcome) == (6, outcome)
