"""A language model run in this process by transformers, held to the reply's JSON Schema."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

from PIL import Image

from ..core.ask import reply_memory
from ..core.errors import ModelError
from ..core.presets import DEFAULT
from ..core.protocols import Chat, Message, Reply, Request, Runtime
from .decoding import decode, decode_with_images
from .devices import WORKING_BYTES
from .grammar import Grammar
from .load_errors import explained
from .pretrained import load_pretrained
from .store import find_model

_JOB = "the local language model"
# These two bound the key-value cache of one batch.
_BATCH_ROWS = 16
_BATCH_TOKENS = 16_384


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
        yield self._chat

    def _chat(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        seeing = {
            i for i, request in enumerate(requests) if any(m.images for m in request.messages)
        }
        yield from ((i, self._look(requests[i])) for i in sorted(seeing))

        prompts = {i: self._prompt(r) for i, r in enumerate(requests) if i not in seeing}
        longest = max(map(len, prompts.values()), default=1)
        size = max(1, min(_BATCH_ROWS, _BATCH_TOKENS // longest))
        for start in range(0, len(prompts), size):
            batch = list(prompts)[start : start + size]
            self._loaded.placement.load(self._cache_bytes(len(batch) * longest))
            rows = [self._grammar.row(requests[i], prompts[i]) for i in batch]
            for place in decode(self._loaded.model, rows, self._loaded.runtime):
                yield batch[place], rows[place].as_reply()

    def _look(self, request: Request) -> Reply:
        self.check(needs_vision=True)
        images = [Image.open(BytesIO(file)) for m in request.messages for file in m.images]
        inputs = self._processor(
            text=self._text(request), images=images, add_special_tokens=False, return_tensors="pt"
        )
        row = self._grammar.row(request, inputs["input_ids"][0].tolist())
        self._loaded.placement.load(self._cache_bytes(len(row.prompt)) + WORKING_BYTES)
        model, runtime = self._loaded.model, self._loaded.runtime
        decode_with_images(model, row, inputs.to(model.device, model.dtype), runtime)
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

        return (self._processor or self._loaded.tokenizer).apply_chat_template(
            [{"role": message.role, "content": content(message)} for message in request.messages],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )


def _load_processor(folder: Path) -> Any:
    from transformers import AutoProcessor

    processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
    # Some processors enlarge a picture and cut it into 17 tiles. Ours come at one tile's size.
    if hasattr(processor.image_processor, "do_image_splitting"):
        processor.image_processor.do_image_splitting = False
    return processor
