"""Repeats a step of tensor work, as a CUDA graph where there is one."""

from collections.abc import Callable

import torch

_WARM_UP_CALLS = 3


class Replayed:
    """Each call runs `step` once. `step` must update tensors in place and never read their values.

    On CUDA the first calls run it on a side stream, which capture needs. Later calls replay the
    captured kernels, with no Python and no wait for the device in between.
    """

    def __init__(self, step: Callable[[], None], device: torch.device, may_capture: bool) -> None:
        self._step, self._device = step, device
        self._calls = 0
        self._graph: torch.cuda.CUDAGraph | None = None
        self._is_capturing = may_capture and device.type == "cuda"
        self.outcome: str | None = None
        """On CUDA: "replayed", or why each step runs uncaptured."""
        if device.type == "cuda":
            self.outcome = "not captured: " + ("too few steps" if may_capture else "switched off")

    def __call__(self) -> None:
        if not self._is_capturing:
            self._step()
            return
        with torch.cuda.device(self._device):
            self._calls += 1
            if self._calls <= _WARM_UP_CALLS:
                self._warm_up()
                return
            self._graph = self._graph or self._captured()
            if self._graph:
                self._graph.replay()
            else:
                self._step()  # Capturing records the kernels but runs none, so nothing ran twice.

    def _warm_up(self) -> None:
        main, side = torch.cuda.current_stream(), torch.cuda.Stream()
        side.wait_stream(main)
        with torch.cuda.stream(side):
            self._step()
        main.wait_stream(side)

    def _captured(self) -> "torch.cuda.CUDAGraph | None":
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        generator = torch.cuda.default_generators[torch.cuda.current_device()]
        state = generator.clone_state()
        try:
            # ComfyUI's server thread may ask the device for its free memory meanwhile.
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                self._step()
        except RuntimeError as error:
            # A failed capture leaves torch on the capturing stream, and its generator unusable.
            torch.cuda.set_stream(stream)
            generator.graphsafe_set_state(state)
            self._is_capturing = False
            self.outcome = "not captured: " + str(error).partition("\n")[0]
            return None
        self.outcome = "replayed"
        return graph
