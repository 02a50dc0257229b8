"""Reads the body of a chat completion, whatever an OpenAI-compatible server has put into it."""

import json
import math
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, JsonValue, ValidationError

from ..core.protocols import Reply

_PASSING_CODES = {"server_error": 500, "rate_limit_exceeded": 429}


class Fault(Exception):
    """One failed request. `status` is the HTTP status that says whether to try again."""

    def __init__(self, status: int | None, detail: str, retry_after: float = 0) -> None:
        self.status, self.detail, self.retry_after = status, detail, retry_after


def _count(value: Any) -> int:
    """Token counts only fill the report, so an odd one does not cost the reply."""
    return int(value) if str(value).isdecimal() else 0


class _Usage(BaseModel):
    prompt_tokens: Annotated[int, BeforeValidator(_count)] = 0
    completion_tokens: Annotated[int, BeforeValidator(_count)] = 0


class _Part(BaseModel):
    type: str
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | dict[str, JsonValue] | None = None
    refusal: str | None = None
    reasoning_content: JsonValue = None


class _Token(BaseModel):
    token: str
    logprob: float
    top_logprobs: list["_Token"] = []

    @property
    def word(self) -> str:
        return self.token.strip(' \n":*.').lower()


class _Logprobs(BaseModel):
    content: list[_Token]


class _Choice(BaseModel):
    logprobs: JsonValue = None
    message: _Message | None = None
    finish_reason: str | None = None
    error: JsonValue = None


class _Completion(BaseModel):
    choices: list[_Choice] | None = None
    usage: JsonValue = None
    error: JsonValue = None


def read_reply(text: str) -> Reply:
    not_a_completion = Fault(404, f"the answer is not a chat completion: {text[:200]!r}.")
    try:
        body = _Completion.model_validate(json.loads(text))
    except (ValueError, RecursionError, ValidationError):
        raise not_a_completion from None
    choice = body.choices[0] if body.choices else _Choice()
    if error := body.error or choice.error:
        code = str(error.get("code") if isinstance(error, dict) else None)
        status = int(code) if code.isdecimal() else _PASSING_CODES.get(code)
        raise Fault(status, json.dumps(error))
    if body.choices == []:
        raise Fault(503, "the answer holds no reply.")
    if choice.message is None:
        raise not_a_completion
    usage = _Usage.model_validate(body.usage) if isinstance(body.usage, dict) else _Usage()
    cut_off = choice.finish_reason == "length"
    answer = _content(choice.message)
    if not answer.strip() and not cut_off:
        answer = _answer_among_reasoning(choice.message.reasoning_content)
    chance = _chance_of_yes(choice.logprobs)
    return Reply(answer, usage.prompt_tokens, usage.completion_tokens, cut_off, chance)


def _chance_of_yes(logprobs: JsonValue) -> float | None:
    """At the last token that says yes or no, which comes after any reasoning."""
    try:
        tokens = _Logprobs.model_validate(logprobs).content
    except ValidationError:
        return None
    for token in (each for each in reversed(tokens) if each.word in ("yes", "no")):
        listed = {each.token: each for each in (token, *token.top_logprobs)}.values()
        yes, no = (
            sum(math.exp(min(0, each.logprob)) for each in listed if each.word == word)
            for word in ("yes", "no")
        )
        return yes / (yes + no) if token.top_logprobs and yes + no else None
    return None


def _content(message: _Message) -> str:
    if isinstance(message.content, dict):  # Some servers hand over the JSON already parsed.
        return json.dumps(message.content)
    if isinstance(message.content, list):
        return "".join(part.text for part in message.content if part.type == "text")
    return message.content or message.refusal or ""


def _answer_among_reasoning(reasoning: JsonValue) -> str:
    """LM Studio holds a reasoning model to the schema from its first token, and files the result
    under reasoning. Real reasoning is prose, so only a field that is one JSON object counts.
    """
    try:
        return str(reasoning) if isinstance(json.loads(str(reasoning)), dict) else ""
    except (ValueError, RecursionError):
        return ""
