"""Rows of tokens that advance together through a model with full attention, with no waste.

transformers' cache is copied whenever it grows, holds the rows' shared start once for each row,
and makes every layer work on padding. Here the model sees the rows' new tokens as one unpadded
sequence, and `KeyStore` keeps the rows apart inside attention. What an earlier batch has read,
pictures included, is not read again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor

from ..core.protocols import Runtime
from .key_store import ATTENTION, KeyStore, attention

# These are known to attend in the plain way, through transformers' table of attention functions.
_ARCHITECTURES = {"llama", "mistral", "qwen2", "qwen3", "qwen3_vl_text"}
# Prompts are read in pieces of about this many tokens, so that Cancel is noticed in between.
_PIECE_TOKENS, _NARROWEST_PIECE = 512, 64


@dataclass(frozen=True)
class Pictures:
    """The pictures in one prompt."""

    inputs: Mapping[str, Tensor]
    """For the model, up to the end of the last picture."""
    marks: list[int]
    """Those tokens, with each picture's placeholders replaced by a negative number of its own."""


@dataclass(frozen=True)
class Known:
    """Tokens that have been read."""

    marks: list[int]
    parts: Sequence[Tensor]
    """Their keys and values, in runs of [layers, 2, heads, tokens, width]."""
    shift: int = 0
    """From a later token's index to its position. Qwen gives a picture few positions."""

    @property
    def pictures_end(self) -> int:
        return max((place + 1 for place, mark in enumerate(self.marks) if mark < 0), default=0)

    def states(self, start: int, end: int) -> Tensor:
        runs = []
        for part in self.parts:
            runs.append(part[..., max(start, 0) : max(end, 0), :])
            start, end = start - part.shape[-2], end - part.shape[-2]
        return torch.cat(runs, dim=-2)


def prepare(model: Any) -> bool:
    """Give `model` our attention. False if its architecture needs its own."""
    from transformers import AttentionInterface

    config = model.config.get_text_config()
    if config.model_type not in _ARCHITECTURES or getattr(config, "sliding_window", None):
        return False
    AttentionInterface.register(ATTENTION, attention)
    config._attn_implementation = ATTENTION
    return True


@dataclass
class PackedBatch:
    model: Any
    runtime: Runtime
    known: list[Known] = field(default_factory=list)
    """What the last batch has read. `start` replaces it with this batch's prompts."""
    pictures: Mapping[int, Pictures] = field(default_factory=dict)
    """By the row."""
    skips_padding = True

    def start(self, prompts: list[list[int]]) -> Tensor:
        """Read whole prompts, and return the logits after each."""
        marks = [self._marks(row, prompt) for row, prompt in enumerate(prompts)]
        shifts = [self._look(self.pictures.get(row)) for row in range(len(prompts))]
        # A prompt's last token is always read, for its logits.
        shared = common_length([own[:-1] for own in marks]) if prompts[1:] else 0
        start = KeyStore(self.model, shifts[:1])
        done = self._recall(start, 0, marks[0][:shared])
        self._read(start, [prompts[0][done:shared]])

        store = self._store = KeyStore(self.model, shifts, start.states(0))
        store.reserve(max(map(len, prompts)) - shared)
        recalled = [self._recall(store, row, own[:-1]) for row, own in enumerate(marks)]
        logits = self._read(store, [own[n:] for own, n in zip(prompts, recalled, strict=True)])
        self.known[:] = [
            Known(own, [store.shared, store.states(row)], shift)
            for row, (own, shift) in enumerate(zip(marks, shifts, strict=True))
        ]
        return torch.stack(logits)

    def select(self, rows: list[int]) -> None:
        self._store.select(rows)

    def read(self, tokens: list[list[int]]) -> Tensor:
        """Feed each row its next tokens. Returns logits [rows, vocabulary]."""
        return torch.stack(self._read(self._store, tokens))

    def _marks(self, row: int, prompt: list[int]) -> list[int]:
        start = self.pictures[row].marks if row in self.pictures else []
        return start + prompt[len(start) :]

    def _look(self, pictures: Pictures | None) -> int:
        """Makes sure that the pictures are known, and returns their shift."""
        if pictures is None:
            return 0
        length = len(pictures.marks)
        for known in self.known:
            if known.pictures_end == length and known.marks[:length] == pictures.marks:
                return known.shift
        self.runtime.check_cancel()
        store = KeyStore(self.model, [0])
        with store.step([length]):  # Each architecture numbers a picture's tokens its own way.
            self.model(**pictures.inputs, logits_to_keep=1, use_cache=False)
        shift = int(getattr(self.model.model, "rope_deltas", 0))
        self.known.append(Known(pictures.marks, [store.states(0)], shift))
        return shift

    def _recall(self, store: KeyStore, row: int, marks: list[int]) -> int:
        """Copies in what is known of the row. Returns how many of its tokens are then read."""
        first = store.shared.shape[-2]
        lengths = [common_length([marks, known.marks]) for known in self.known]
        end = max([first, *lengths])
        if end > first:
            store.put(row, self.known[lengths.index(end)].states(first, end))
        return end

    def _read(self, store: KeyStore, tokens: list[list[int]]) -> list[Tensor]:
        """The logits after the tokens of each row that has some."""
        width = max(_NARROWEST_PIECE, _PIECE_TOKENS // len(tokens))
        logits: dict[int, Tensor] = {}
        for first in range(0, max(map(len, tokens)), width):
            self.runtime.check_cancel()
            piece = [own[first : first + width] for own in tokens]
            ending = [row for row, own in enumerate(tokens) if 0 < len(own) - first <= width]
            ends = torch.tensor(list(map(len, piece))).cumsum(0) - 1
            device = self.model.device
            with store.step(list(map(len, piece))) as positions:
                output = self.model(
                    input_ids=torch.tensor([[t for own in piece for t in own]], device=device),
                    position_ids=positions[None],
                    logits_to_keep=ends[ending].to(device),
                    use_cache=False,
                )
            logits.update(zip(ending, output.logits[0], strict=True))
        return [logits[row] for row in sorted(logits)]


def common_length(rows: Sequence[list[int]]) -> int:
    places = zip(*rows, strict=False)
    return sum(1 for _ in takewhile(lambda tokens: len(set(tokens)) == 1, places))
