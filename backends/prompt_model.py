"""A trained rewriter or ranker. Candidates share a batch, and the base prompt is read once."""

from collections.abc import Sequence

import torch

from ..core.errors import InputError
from ..core.protocols import Runtime
from ..core.trained import CARD_FILE, ModelCard
from .batch import Batch
from .decoding import decode
from .devices import WORKING_BYTES
from .load_errors import explained
from .pretrained import load_pretrained
from .store import find_model

_JOB = "a rewriter or ranker"
_SCORED_AT_ONCE = 16


class TrainedModel:
    """In float32: GPT-2's logits are too large for half precision to tell candidates apart."""

    def __init__(self, name: str, runtime: Runtime) -> None:
        from transformers import AutoModelForCausalLM

        folder = find_model(name, runtime)
        with explained(folder, _JOB):
            if not (folder / CARD_FILE).is_file():
                raise ValueError(f"it has no {CARD_FILE}, so prompt-atelier train did not make it")
            self.card = ModelCard.model_validate_json((folder / CARD_FILE).read_bytes())
        self.name, self.role = name, str(self.card.role)
        self.loaded = load_pretrained(AutoModelForCausalLM, folder, _JOB, runtime)
        self.location = str(self.loaded.placement)

    def sample(self, base: str, seeds: Sequence[int], temperature: float) -> list[str]:
        loaded, prompt = self.loaded, self.tokens(base + self.card.separator)
        end = loaded.tokenizer.eos_token_id
        rows = [_Row(prompt, seed, temperature, end, self.card.max_length) for seed in seeds]
        loaded.placement.load(WORKING_BYTES)
        list(decode(Batch(loaded.model, loaded.runtime), rows))
        return [
            loaded.tokenizer.decode(row.reply[:-1]).strip() if row.reply[-1] == end else ""
            for row in rows
        ]

    @torch.no_grad()
    def score(self, base: str, rewrites: Sequence[str]) -> list[float]:
        loaded, prompt = self.loaded, self.tokens(base + self.card.separator)
        rows = [[*self.tokens(f" {each}"), loaded.tokenizer.eos_token_id] for each in rewrites]
        if len(prompt) + max(map(len, rows), default=0) > loaded.max_tokens:
            raise InputError(f"A prompt is too long for {self.name}. Shorten the objects' names.")
        loaded.placement.load(WORKING_BYTES)
        scores = []
        for first in range(0, len(rows), _SCORED_AT_ONCE):
            own = [torch.tensor(row) for row in rows[first : first + _SCORED_AT_ONCE]]
            batch = Batch(loaded.model, loaded.runtime)
            start = batch.start([prompt])
            batch.select([0] * len(own))
            padded = torch.nn.utils.rnn.pad_sequence(own, batch_first=True).to(start.device)
            for row, length, later in zip(
                padded, map(len, own), batch.read_on(padded[:, :-1]), strict=True
            ):
                logits = torch.cat([start, later[: length - 1]])
                scores.append(-float(torch.nn.functional.cross_entropy(logits, row[:length])))
        return scores

    def tokens(self, text: str) -> list[int]:
        return self.loaded.tokenizer(
            text, split_special_tokens=True, add_special_tokens=False
        ).input_ids


class _Row:
    """Plain sampling from the whole vocabulary, as in section 3.1."""

    def __init__(
        self, prompt: list[int], seed: int, temperature: float, end: int, most: int
    ) -> None:
        self.prompt, self._temperature, self._end, self.max_tokens = prompt, temperature, end, most
        self.reply: list[int] = []
        self._generator = torch.Generator().manual_seed(seed)

    @property
    def finished(self) -> bool:
        return self.reply[-1] == self._end or len(self.reply) >= self.max_tokens

    @staticmethod
    def sample(rows: Sequence["_Row"], logits: torch.Tensor) -> None:
        for row, own in zip(rows, logits.float().cpu(), strict=True):
            row._draw(own)

    def _draw(self, logits: torch.Tensor) -> None:
        # One search in the running sum is many times quicker than `multinomial`.
        sums = (logits / max(self._temperature, 1e-4)).softmax(0).cumsum(0)
        drawn = torch.rand((), generator=self._generator) * sums[-1]
        self.reply.append(int(torch.searchsorted(sums, drawn)))

    def skip_forced(self) -> list[int]:
        return []
