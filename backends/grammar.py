"""Holds a model that runs in this process to each reply's JSON Schema."""

import re
from typing import Any

from ..core.errors import InputError, ModelError
from ..core.protocols import Request
from .decoding import ChanceRow, Row

_JSON_STYLE: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Grammar:
    def __init__(self, name: str, tokenizer: Any, config: Any) -> None:
        """`config` is the text model's, and `name` is what errors call it."""
        import llguidance.hf

        self._name, self._context = name, getattr(config, "max_position_embeddings", None)
        size = max(config.vocab_size, len(tokenizer))
        self._vocabulary = llguidance.hf.from_tokenizer(tokenizer, n_vocab=size)
        control = [token for token in tokenizer.get_added_vocab() if len(token.strip()) > 1]
        self._control_tokens = re.compile("|".join(map(re.escape, control)) or r"(?!)")

    def inert(self, text: str) -> str:
        """A zero-width space keeps text that spells a control token from acting as one."""
        return self._control_tokens.sub(lambda m: f"{m[0][0]}\u200b{m[0][1:]}", text)

    def row(self, request: Request, prompt: list[int]) -> Row | ChanceRow:
        from llguidance import LLMatcher

        if self._context and len(prompt) + request.max_tokens > self._context:
            raise InputError(
                f"The request has {len(prompt):,} tokens, but {self._name} reads at most "
                f"{self._context - request.max_tokens:,} beside its reply. "
                "Shorten the text, or choose a model with a longer context."
            )
        if request.is_yes_or_no:
            return ChanceRow(prompt, self._first_tokens("yes"), self._first_tokens("no"))
        grammar = LLMatcher.grammar_from_json_schema(request.schema, _JSON_STYLE)
        matcher = LLMatcher(self._vocabulary, grammar, log_level=0)
        if matcher.is_error():
            raise ModelError(f"{self._name} cannot follow the reply's form: {matcher.get_error()}")
        return Row(prompt, matcher, request, self._vocabulary.decode_str)

    def _first_tokens(self, word: str) -> list[int]:
        spellings = (space + cased for space in ("", " ") for cased in (word, word.title()))
        encoded = map(self._vocabulary.tokenize_str, spellings)
        return sorted({tokens[0] for tokens in encoded if len(tokens) == 1})
