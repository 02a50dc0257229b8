"""A language model run in this process by transformers, held to the reply's JSON Schema."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..core.errors import InputError, ModelError
from ..core.protocols import Chat, Reply, Request, Runtime
from .decoding import Row, decode
from .pretrained import explained, fast_dtype, load_pretrained
from .store import find_model

_JOB = "the local language model"
# These two bound the key-value cache of one batch.
_BATCH_ROWS = 16
_BATCH_TOKENS = 16_384
_JSON_STYLE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class LocalModel:
    def __init__(self, name: str, runtime: Runtime) -> None:
        import llguidance.hf
        from transformers import AutoModelForCausalLM

        self.name = f"local:{name}"
        self.answered: dict[Request, str] = {}
        folder = find_model(name, runtime)
        dtype = fast_dtype(runtime.device)
        self._loaded = load_pretrained(AutoModelForCausalLM, folder, _JOB, runtime, dtype=dtype)
        tokenizer = self._loaded.tokenizer
        self._config = self._loaded.model.config.get_text_config()
        with explained(folder, _JOB):
            if not tokenizer.chat_template:
                raise ValueError("it has no chat template, so it is not an instruct model")
            size = max(self._config.vocab_size, len(tokenizer))
            self._vocabulary = llguidance.hf.from_tokenizer(tokenizer, n_vocab=size)
        control = [token for token in tokenizer.get_added_vocab() if len(token.strip()) > 1]
        self._control_tokens = re.compile("|".join(map(re.escape, control)) or r"(?!)")

    @contextmanager
    def session(self) -> Iterator[Chat]:
        yield self._chat

    def _chat(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        prompts = [self._prompt(request) for request in requests]
        size = max(1, min(_BATCH_ROWS, _BATCH_TOKENS // max(map(len, prompts))))
        rows_at_once = min(size, len(requests))
        self._loaded.to_device(self._cache_bytes(rows_at_once * max(map(len, prompts))))
        for start in range(0, len(requests), size):
            batch = range(start, min(start + size, len(requests)))
            rows = [self._row(requests[i], prompts[i]) for i in batch]
            for index in decode(self._loaded.model, rows, self._loaded.runtime):
                row = rows[index]
                text = self._vocabulary.decode_str(row.reply)
                cut_off = not row.grammar.is_accepting()
                yield start + index, Reply(text, len(row.prompt), len(row.reply), cut_off)

    def _cache_bytes(self, tokens: int) -> int:
        """Keys and values in half precision, for the prompts and as much again for replies."""
        config = self._config
        groups = config.num_attention_heads // getattr(
            config, "num_key_value_heads", config.num_attention_heads
        )
        return 2 * tokens * 4 * config.num_hidden_layers * config.hidden_size // groups

    def _prompt(self, request: Request) -> list[int]:
        messages = [{"role": m.role, "content": self._inert(m.text)} for m in request.messages]
        text = self._loaded.tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        prompt = self._loaded.tokenizer(text, add_special_tokens=False, verbose=False).input_ids
        context = getattr(self._config, "max_position_embeddings", None)
        if context and len(prompt) + request.max_tokens > context:
            raise InputError(
                f"The request has {len(prompt):,} tokens, but {self.name} reads at most "
                f"{context - request.max_tokens:,} beside its reply. "
                "Shorten the text, or choose a model with a longer context."
            )
        return prompt

    def _inert(self, text: str) -> str:
        """A zero-width space keeps text that spells a control token from acting as one."""
        return self._control_tokens.sub(lambda m: f"{m[0][0]}\u200b{m[0][1:]}", text)

    def _row(self, request: Request, prompt: list[int]) -> Row:
        from llguidance import LLMatcher

        grammar = LLMatcher.grammar_from_json_schema(request.schema, _JSON_STYLE)  # type: ignore[arg-type]
        matcher = LLMatcher(self._vocabulary, grammar, log_level=0)
        if matcher.is_error():
            raise ModelError(f"{self.name} cannot follow the reply's form: {matcher.get_error()}")
        return Row(prompt, matcher, request, self._vocabulary.decode_str)
