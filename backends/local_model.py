"""A language model run in this process by transformers, held to the reply's JSON Schema."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

from PIL import Image

from ..core.ask import reply_memory
from ..core.errors import ModelError
from ..core.presets import DEFAULT
from ..core.protocols import Chat, Message, Reply, Request, Runtime
from .batch import Batch
from .cpu_linear import speed_up
from .decoding import ChanceRow, Row, decode, decode_with_images
from .devices import WORKING_BYTES
from .grammar import Grammar
from .load_errors import explained
from .packed import Known, PackedBatch, Pictures, prepare
from .pretrained import load_pretrained
from .store import find_model

_JOB = "the local language model"
# These two bound the key-value cache of one batch.
_BATCH_ROWS = 16
_BATCH_TOKENS = 16_384


@dataclass(frozen=True)
class _Waiting:
    index: int
    row: Row | ChanceRow
    inputs: Any = None
    """From the processor, if the request has pictures."""
    digest: bytes = b""
    """Of those pictures."""


def _fit_together(batch: Sequence[_Waiting]) -> bool:
    tokens = len(batch) * max(len(each.row.prompt) for each in batch)
    is_one_kind = len({type(each.row) for each in batch}) == 1
    return is_one_kind and len(batch) <= _BATCH_ROWS and tokens <= _BATCH_TOKENS


class LocalModel:
    def __init__(self, name: str, runtime: Runtime) -> None:
        import transformers

        self.name = f"local:{name}"
        self.answered = reply_memory()
        folder = find_model(name, runtime)
        model_class = transformers.AutoModelForCausalLM
        self._processor: Any = None
        with explained(folder, _JOB):
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
            if hasattr(config, "vision_config"):
                model_class = transformers.AutoModelForImageTextToText
                self._processor = _load_processor(folder)
        self._loaded = load_pretrained(
            model_class, folder, _JOB, runtime, dtype=runtime.fast_dtype(runtime.device)
        )
        placement = self._loaded.placement
        if placement.device != runtime.device:  # Too large for the GPU.
            self._loaded.model.to(placement.fast_dtype)
        self.location = str(placement)
        self._is_packed = prepare(self._loaded.model)
        if self._is_packed and placement.device.type == "cpu":
            speed_up(self._loaded.model)
        tokenizer = self._loaded.tokenizer
        self._config = config.get_text_config()
        with explained(folder, _JOB):
            if not (self._processor or tokenizer).chat_template:
                raise ValueError("it has no chat template, so it is not an instruct model")
            self._grammar = Grammar(self.name, tokenizer, self._config)

    def check(self, needs_vision: bool = False) -> None:
        if needs_vision and self._processor is None:
            raise ModelError(
                f"{self.name} cannot see pictures. Set model in Load Language Model (or --llm) to "
                f"one with vision, such as {DEFAULT.vision_language_model}.",
                about="language_model",
            )

    @contextmanager
    def session(self) -> Iterator[Chat]:
        yield partial(self._chat, [])

    def _chat(self, known: list[Known], requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Requests are tokenised as their batch comes up, since their pictures are large."""
        waiting: list[_Waiting] = []
        for index, request in enumerate(requests):
            new = self._prepared(index, request)
            if new.inputs and not self._is_packed:
                yield index, self._look(new)
                continue
            if waiting and not _fit_together([*waiting, new]):
                yield from self._decode(waiting, known)
                waiting = []
            waiting.append(new)
        if waiting:
            yield from self._decode(waiting, known)

    def _decode(self, waiting: list[_Waiting], known: list[Known]) -> Iterator[tuple[int, Reply]]:
        model, runtime = self._loaded.model, self._loaded.runtime
        rows = [each.row for each in waiting]
        tokens = len(rows) * max(len(row.prompt) for row in rows)
        self._loaded.placement.load(self._cache_bytes(tokens) + WORKING_BYTES)
        pictures = {n: self._pictures(each) for n, each in enumerate(waiting) if each.inputs}
        is_packed = self._is_packed
        batch = PackedBatch(model, runtime, known, pictures) if is_packed else Batch(model, runtime)
        for place in decode(batch, rows):
            yield waiting[place].index, rows[place].as_reply()

    def _prepared(self, index: int, request: Request) -> _Waiting:
        files = [file for message in request.messages for file in message.images]
        if not files:
            return _Waiting(index, self._grammar.row(request, self._prompt(request)))
        self.check(needs_vision=True)
        images = [Image.open(BytesIO(file)) for file in files]
        inputs = self._processor(
            text=self._text(request), images=images, add_special_tokens=False, return_tensors="pt"
        )
        row = self._grammar.row(request, inputs["input_ids"][0].tolist())
        return _Waiting(index, row, inputs, hashlib.sha256(b"".join(files)).digest())

    def _pictures(self, waiting: _Waiting) -> Pictures:
        model, prompt = self._loaded.model, waiting.row.prompt
        placeholder, mark = model.config.image_token_id, -1 - int.from_bytes(waiting.digest, "big")
        end = len(prompt) - prompt[::-1].index(placeholder)
        inputs = {
            name: each[:, :end] if each.shape == (1, len(prompt)) else each
            for name, each in waiting.inputs.to(model.device, model.dtype).items()
        }
        return Pictures(inputs, [mark if token == placeholder else token for token in prompt[:end]])

    def _look(self, waiting: _Waiting) -> Reply:
        model, row = self._loaded.model, waiting.row
        self._loaded.placement.load(self._cache_bytes(len(row.prompt)) + WORKING_BYTES)
        inputs = waiting.inputs.to(model.device, model.dtype)
        decode_with_images(model, row, inputs, self._loaded.runtime)
        return row.as_reply()

    def _cache_bytes(self, tokens: int) -> int:
        """Keys and values in half precision, for the prompts and as much again for replies."""
        config = self._config
        groups = config.num_attention_heads // getattr(
            config, "num_key_value_heads", config.num_attention_heads
        )
        return 2 * tokens * 4 * config.num_hidden_layers * config.hidden_size // groups

    def _prompt(self, request: Request) -> list[int]:
        tokenizer = self._loaded.tokenizer
        return tokenizer(self._text(request), add_special_tokens=False, verbose=False).input_ids

    def _text(self, request: Request) -> str:
        def content(message: Message) -> Any:
            text = self._grammar.inert(message.text)
            parts = [*({"type": "image"} for _ in message.images), {"type": "text", "text": text}]
            return parts if self._processor else text

        templating = self._processor or self._loaded.tokenizer
        # transformers warns of an argument that the template does not use.
        can_think = "enable_thinking" in str(templating.chat_template)
        return templating.apply_chat_template(
            [{"role": message.role, "content": content(message)} for message in request.messages],
            tokenize=False,
            add_generation_prompt=True,
            **{"enable_thinking": False} if can_think else {},
        )


def _load_processor(folder: Path) -> Any:
    from transformers import AutoProcessor

    processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
    # Some processors enlarge a picture and cut it into 17 tiles. Ours come at one tile's size.
    if hasattr(processor.image_processor, "do_image_splitting"):
        processor.image_processor.do_image_splitting = False
    return processor
