"""An image model's Qwen3 text encoder as a language model, through the host's own `generate`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from ..backends.decoding import Sampled
from ..backends.grammar import Grammar
from ..core.ask import reply_memory
from ..core.errors import InputError, ModelError
from ..core.protocols import Chat, Reply, Request, Runtime

# By the host's name for the encoder. Of the others, some are not tuned to follow instructions, and
# the files of some need not hold the layer that picks tokens.
_SUPPORTED = "qwen3_4b"
_OTHERWISE = "Otherwise use Load Language Model."
# An empty thought is Qwen3's sign to answer at once.
_REPLY_START = "<|im_start|>assistant\n<think>\n\n</think>\n\n"


class EncoderModel:
    def __init__(self, clip: Any, runtime: Runtime) -> None:
        from transformers import AutoTokenizer

        encoder = getattr(getattr(clip, "cond_stage_model", None), _SUPPORTED, None)
        if encoder is None:
            raise InputError(
                "This text encoder cannot write. Connect a Qwen3-4B encoder, such as Z-Image's. "
                + _OTHERWISE
            )
        if not hasattr(encoder.transformer, "sample_token"):
            raise ModelError(f"This ComfyUI cannot write with an encoder. Update it. {_OTHERWISE}")
        self.name = f"encoder:{_SUPPORTED}"
        self.answered = reply_memory()
        self._clip, self._model, self._runtime = clip, encoder.transformer, runtime
        # On transformers 4 the host's own tokenizer is of a kind that grammars cannot read.
        own = getattr(clip.tokenizer, _SUPPORTED).tokenizer
        self._tokenizer = AutoTokenizer.from_pretrained(own.name_or_path, trust_remote_code=False)
        self._grammar = Grammar(self.name, self._tokenizer, self._model.model.config)

    def check(self, needs_vision: bool = False) -> None:
        if needs_vision:
            raise ModelError(
                "A text encoder cannot see pictures. Give this node a model with vision, from "
                "Load Language Model."
            )

    @contextmanager
    def session(self) -> Iterator[Chat]:
        yield self._chat

    def _chat(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        for index, request in enumerate(requests):
            row = self._grammar.row(request, self._prompt(request))
            self._generate(row)
            yield index, row.as_reply()

    def _prompt(self, request: Request) -> list[int]:
        self.check(needs_vision=any(message.images for message in request.messages))
        turns = (
            f"<|im_start|>{each.role}\n{self._grammar.inert(each.text)}<|im_end|>\n"
            for each in request.messages
        )
        text = "".join(turns) + _REPLY_START
        return self._tokenizer(text, add_special_tokens=False, verbose=False).input_ids

    def _generate(self, row: Sampled) -> None:
        """The host runs the model, and `row` picks each token in place of the host's sampler."""
        stop = self._model.model.config.stop_tokens[0]

        def pick(logits: torch.Tensor, *settings: Any, **named: Any) -> torch.Tensor:
            self._runtime.check_cancel()
            row.sample([row], logits)
            return torch.tensor([[stop if row.finished else row.reply[-1]]], device=logits.device)

        self._model.sample_token = pick
        try:
            tokens = {_SUPPORTED: [[(token, 1.0) for token in row.prompt]]}
            self._clip.generate(tokens, do_sample=False, max_length=row.max_tokens)
        finally:
            del self._model.sample_token
