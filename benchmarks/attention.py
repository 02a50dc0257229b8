"""Consistent self-attention at SDXL's layer sizes for 1024 px, against StoryDiffusion's two forms.

The dense form joins all panels into one sequence under a mask. The gathered form picks each
panel's tokens from stored hidden states, and projects them for every borrower. A figure is for the
36 patched layers of one pass, the best of two timings of each layer size, with projections.
"""

import argparse
import math
import time
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.nn.functional import scaled_dot_product_attention
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from prompt_atelier.attention.consistent import SharedStep, sample_tokens
from prompt_atelier.attention.plan import plan_batches, plan_sources
from prompt_atelier.attention.settings import AttentionSettings
from prompt_atelier.attention.sheets import Following, LentSheet
from prompt_atelier.backends.standalone import StandaloneRuntime

# Tokens, channels, and how many such layers the up blocks have.
_LAYERS = ((4096, 640, 6), (1024, 1280, 30))
_HEAD_WIDTH, _PASSES, _STEPS = 64, 2, 25
_REPEATS = 2
# Of the story templates' 25 steps, these come before the layout has formed. A sheet's pass through
# the whole model is counted as five times that through these layers.
_STORY, _EARLY_STEPS, _WHOLE_MODEL = 14, 9, 5
_DEFAULTS = AttentionSettings()


class Layer:
    def __init__(self, tokens: int, channels: int, device: torch.device) -> None:
        self.dtype = torch.float32 if device.type == "cpu" else torch.float16
        self.tokens, self.device = tokens, device
        self.weights = (torch.randn(3, channels, channels) / channels**0.5).to(device, self.dtype)
        self._states = torch.randn(_DEFAULTS.batch, tokens, channels).to(self.weights)

    def states(self, panels: int) -> Tensor:
        return self._states[:panels]

    def lent(self, reference: int) -> Tensor:
        return sample_tokens(0, 0, reference, self.tokens, _DEFAULTS.rate).to(self.device)


def _attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None = None) -> Tensor:
    mask = bias[:, None] if bias is not None and bias.ndim == 3 else bias
    q, k, v = (x.unflatten(-1, (-1, _HEAD_WIDTH)).transpose(1, 2) for x in (q, k, v))
    return scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)


def _ours(layer: Layer, panels: int, references: int = _DEFAULTS.references) -> None:
    sources = plan_sources([()] * panels, references)
    for batch in plan_batches(sources, range(panels), _DEFAULTS.batch):
        q, k, v = layer.states(len(batch)) @ layer.weights[:, None]
        SharedStep(sources, batch, _DEFAULTS.rate, 0, 0).attend(q, k, v, _attention)
        del q, k, v


def _dense(layer: Layer, panels: int) -> None:
    mask = torch.zeros(panels, 1, panels, layer.tokens, dtype=torch.bool, device=layer.device)
    for panel in range(panels):
        mask[:, :, panel, layer.lent(panel)] = mask[panel, :, panel] = True
    mask = mask.expand(-1, layer.tokens, -1, -1).reshape(panels * layer.tokens, -1)
    q, k, v = layer.states(panels).flatten(0, 1)[None] @ layer.weights[:, None]
    _attention(q, k, v, mask)


def _gathered(layer: Layer, panels: int) -> None:
    states, references = layer.states(panels), range(_DEFAULTS.references)
    stored = [states[reference, layer.lent(reference)] for reference in references]
    for panel, own in enumerate(states):
        joined = torch.cat([own, *(stored[other] for other in references if other != panel)])
        _attention(own[None] @ layer.weights[0], *(joined[None] @ layer.weights[1:, None]))


def _plain(layer: Layer, panels: int) -> None:
    for _ in range(panels):
        _attention(*(layer.states(1) @ layer.weights[:, None]))


def _following(layer: Layer, characters: int) -> Following:
    """Past its first call. Each character covers a quarter of its sheet."""
    mask = torch.zeros(128, 128)
    mask[16:112, 43:86] = 1
    sheet, projected = LentSheet(mask, (128, 128)), layer.states(1) @ layer.weights[:, None]
    q, k, v = projected
    sheet.attend(q, k, v, _attention)
    following = Following([sheet] * characters, 1, layer.device)
    following.begin_call([True], math.inf)
    following.attend(q, k, v, _attention)
    return following


def _story(layers: list[tuple[Layer, int]]) -> Iterator[dict[str, Any]]:
    """The time above an unpatched run of a whole story, from that of one panel in each state."""

    def with_sheets(characters: int, noise: float) -> float:
        ready = {layer: _following(layer, characters) for layer, _ in layers}

        def way(layer: Layer, panels: int) -> None:
            for _ in range(panels):
                ready[layer].begin_call([True], noise)
                q, k, v = layer.states(1) @ layer.weights[:, None]
                ready[layer].attend(q, k, v, _attention)

        return _seconds(layers, way, 2) / 2

    plain, references = _seconds(layers, _plain, 2) / 2, _DEFAULTS.references
    # A third and a fourth panel borrow from both references, which borrow from each other.
    lenders = _seconds(layers, _gathered, references)
    borrower = (_seconds(layers, _gathered, references + 2) - lenders) / 2
    patched_steps = sum(_DEFAULTS.is_active(step, _STEPS) for step in range(_STEPS))
    gathered = lenders + (_STORY - references) * borrower - _STORY * plain
    for characters in (1, 2):
        early, late = (with_sheets(characters, noise) - plain for noise in (math.inf, 0))
        each_panel = _EARLY_STEPS * early + (_STEPS - _EARLY_STEPS) * late
        ours = _STORY * each_panel + characters * _WHOLE_MODEL * plain
        case = f"{_STORY} panels, sheets: {characters}, above no patch, against the gathered form"
        yield _compared(case, ours, gathered * _PASSES * patched_steps)


class PeakMemory(TorchDispatchMode):
    """The most bytes that the `given` tensors and those made in this context held at once."""

    def __init__(self, *given: Tensor) -> None:
        super().__init__()
        self.peak = 0
        self._live: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self._live.update((each.untyped_storage(), each.nbytes) for each in given)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        for tensor in (leaf for leaf in tree_leaves(result) if isinstance(leaf, Tensor)):
            self._live[tensor.untyped_storage()] = tensor.untyped_storage().nbytes()
        self.peak = max(self.peak, sum(self._live.values()))
        return result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--longest", type=int, default=40, help="Panels in the longest story.")
    parser.add_argument("--story-only", action="store_true", help="Only the rows with sheets.")


@torch.no_grad()
def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    device = StandaloneRuntime().device
    layers = [(Layer(tokens, channels, device), count) for tokens, channels, count in _LAYERS]
    timed = partial(_seconds, layers)
    timed(_ours, 2)
    yield from _story(layers)
    if arguments.story_only:
        return
    for panels in (4, 8):
        ours, dense = timed(_ours, panels), timed(_dense, panels)
        for case, own, baseline in (
            ("our defaults, against the dense form", ours, dense),
            (
                "all as references, against the dense form",
                timed(partial(_ours, references=0), panels),
                dense,
            ),
            ("two references, against the gathered form", ours, timed(_gathered, panels)),
        ):
            yield _compared(f"{panels} panels, {case}", own, baseline)

    # What the gathered form keeps for one story: its references' sampled states, in half precision.
    states = sum(tokens * channels * count for tokens, channels, count in _LAYERS) * _PASSES * 2
    store = states * _DEFAULTS.rate * _DEFAULTS.references * _STEPS
    shortest = timed(_ours, 4)
    for panels in (4, arguments.longest // 2, arguments.longest):
        growth = _compared(
            f"{panels} panels, against linear growth from 4",
            shortest if panels == 4 else timed(_ours, panels),
            shortest * panels / 4,
        )
        peak, extra = map(max, zip(*(_peak(layer, panels) for layer, _ in layers), strict=True))
        sizes = {"peak_mb": peak, "extra_mb": extra, "their_store_mb": store}
        yield growth | {name: round(size / 1e6) for name, size in sizes.items()}


def _compared(case: str, ours: float, baseline: float) -> dict[str, Any]:
    times = {"ours_s": ours, "baseline_s": baseline, "ratio": baseline / ours}
    return {"case": case, **{name: round(value, 2) for name, value in times.items()}}


def _seconds(layers: list[tuple[Layer, int]], way: Callable[..., None], panels: int) -> float:
    total = 0.0
    for layer, count in layers:
        times = []
        for _ in range(_REPEATS):
            start = time.perf_counter()
            way(layer, panels)
            if layer.device.type == "cuda":
                torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        total += count * min(times)
    return total


def _peak(layer: Layer, panels: int) -> tuple[int, int]:
    """The most that a layer's queries, keys, values and our attention hold, and the most that our
    attention holds beyond the plain one's. For both passes in half precision, on empty tensors.
    """
    sources, peaks = plan_sources([()] * panels, _DEFAULTS.references), []
    for batch in plan_batches(sources, range(panels), _DEFAULTS.batch):
        shape = _PASSES * len(batch), layer.tokens, layer.weights.shape[1]
        with FakeTensorMode():
            q, k, v = (torch.empty(shape, dtype=torch.float16) for _ in range(3))
            with PeakMemory(q, k, v) as ours:
                SharedStep(sources, batch, _DEFAULTS.rate, 0, 0).attend(q, k, v, _attention)
            with PeakMemory(q, k, v) as plain:
                _attention(q, k, v)
        peaks.append((ours.peak, ours.peak - plain.peak))
    return max(peaks)
