"""Batched sampling under a grammar.

It differs from transformers' `generate` in four ways: the tokens that all prompts start with are
read once, tokens that the grammar forces take no step of their own, a finished row leaves the
batch, and each row draws from its own seed.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import torch

from ..core.errors import ModelError
from ..core.protocols import Reply, Request, Runtime
from .batch import Batch
from .packed import PackedBatch

_TOP_K = 40
# Small models fall into loops, so a word's logit falls by this much for each recent use of it.
# Digits and punctuation are exempt, or long JSON lists would be cut short.
_REPEAT_PENALTY = 0.4
_RECENT_WORDS = 64
_NO_TOKEN = "The local language model gave no valid token. Choose another model."


class Sampled(Protocol):
    prompt: list[int]
    reply: list[int]
    max_tokens: int

    @property
    def finished(self) -> bool: ...

    @staticmethod
    def sample(rows: Any, logits: torch.Tensor) -> None:
        """For rows of this class, with their logits [rows, vocabulary]."""

    def skip_forced(self) -> list[int]: ...


class Row:
    """One request and what has been sampled for it so far."""

    def __init__(
        self, prompt: list[int], grammar: Any, request: Request, spell: Callable[[list[int]], str]
    ) -> None:
        self.prompt = prompt
        self.grammar = grammar
        self.max_tokens = request.max_tokens
        self.reply: list[int] = []
        self._request, self._spell = request, spell
        self._words: list[int] = []
        self._generator = torch.Generator().manual_seed(request.seed)

    @property
    def finished(self) -> bool:
        return self.grammar.is_stopped() or len(self.reply) >= self.max_tokens

    def as_reply(self) -> Reply:
        cut_off = not self.grammar.is_accepting()
        return Reply(self._spell(self.reply), len(self.prompt), len(self.reply), cut_off)

    @staticmethod
    def sample(rows: Sequence["Row"], logits: torch.Tensor) -> None:
        """Append to each row one token that its grammar allows.

        The whole vocabulary is searched once for all rows, on the model's device. Whatever the
        penalty does, the best tokens are among those that this search leaves.
        """
        masks = bytearray().join(row.grammar.compute_logit_bias() for row in rows)
        allowed = torch.frombuffer(masks, dtype=torch.uint8).view(len(rows), -1).to(logits.device)
        logits = logits.where(allowed[:, : logits.shape[1]].bool(), -torch.inf)
        best, tokens = logits.topk(min(_TOP_K + _RECENT_WORDS, logits.shape[1]))
        for row, *candidates in zip(rows, best.tolist(), tokens.tolist(), strict=True):
            row._draw(*candidates)

    def _draw(self, logits: list[float], tokens: list[int]) -> None:
        uses = Counter(self._words[-_RECENT_WORDS:])
        penalised = [x - _REPEAT_PENALTY * uses[t] for x, t in zip(logits, tokens, strict=True)]
        best, places = torch.tensor(penalised).topk(min(_TOP_K, len(tokens)))
        if not best[0].isfinite():
            raise ModelError(_NO_TOKEN)
        weights = (best / max(self._request.temperature, 1e-4)).softmax(0)
        token = tokens[places[torch.multinomial(weights, 1, generator=self._generator)]]
        self.grammar.consume_token(token)
        self.reply.append(token)
        if any(map(str.isalpha, self._spell([token]))):
            self._words.append(token)

    def skip_forced(self) -> list[int]:
        """Append and return the tokens that the grammar leaves no choice about, such as keys."""
        forced = self.grammar.compute_ff_tokens()[: self.max_tokens - len(self.reply)]
        self.grammar.consume_tokens(forced)
        self.reply += forced
        return forced


class ChanceRow:
    """A request whose reply is only how likely the model is to begin with yes, and not no."""

    max_tokens = 1

    def __init__(self, prompt: list[int], yes: list[int], no: list[int]) -> None:
        self.prompt, self._yes, self._no, self._chance = prompt, yes, no, 0.0
        self.reply: list[int] = []

    @property
    def finished(self) -> bool:
        return bool(self.reply)

    def as_reply(self) -> Reply:
        text = "yes" if self._chance > 0.5 else "no"
        return Reply(text, len(self.prompt), 1, chance_of_yes=self._chance)

    @staticmethod
    def sample(rows: Sequence["ChanceRow"], logits: torch.Tensor) -> None:
        for row, own in zip(rows, logits.float(), strict=True):
            row._chance = float((own[row._yes].logsumexp(0) - own[row._no].logsumexp(0)).sigmoid())
            if math.isnan(row._chance):
                raise ModelError(_NO_TOKEN)
            row.reply.append(row._yes[0] if row._chance > 0.5 else row._no[0])

    def skip_forced(self) -> list[int]:
        return []


@torch.no_grad()
def decode(batch: Batch | PackedBatch, rows: Sequence[Sampled]) -> Iterator[int]:
    """Sample every row to its end, yielding each row's index as it finishes."""
    logits = batch.start([row.prompt for row in rows])
    running = list(range(len(rows)))
    while True:
        new = {}
        rows[0].sample([rows[index] for index in running], logits)
        for index in running:
            row = rows[index]
            new[index] = row.reply[-1:]
            if batch.skips_padding and not row.finished:
                new[index] += row.skip_forced()
        yield from (index for index in running if rows[index].finished)
        kept = [place for place, index in enumerate(running) if not rows[index].finished]
        if not kept:
            return
        if len(kept) < len(running):
            batch.select(kept)
            running = [running[place] for place in kept]
        logits = batch.read([new[index] for index in running])


def decode_with_images(model: Any, row: Sampled, inputs: Any, runtime: Runtime) -> None:
    """For an architecture that `PackedBatch` does not know: `generate` drives, and `row` picks."""

    def pick(tokens: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        runtime.check_cancel()
        row.sample([row], logits)
        forced = torch.full_like(logits, -torch.inf)
        forced[0, row.reply[-1]] = 0
        return forced

    def is_finished(tokens: torch.Tensor, logits: Any, **others: Any) -> torch.Tensor:
        return torch.tensor([row.finished], device=tokens.device)

    model.generate(
        **inputs,
        logits_processor=[pick],
        stopping_criteria=[is_finished],
        do_sample=False,
        max_new_tokens=row.max_tokens,
    )
