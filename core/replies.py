"""From a language model's raw text to a validated answer."""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from .errors import ReplyError


class Form(BaseModel):
    """The base of a reply. A decoder may add no keys, but a server's extra ones are ignored."""

    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})


Answer = TypeVar("Answer", bound=BaseModel)

_THOUGHT_END = re.compile(r"</(?:think|thinking|reasoning)>", re.IGNORECASE)
_THOUGHT_START = re.compile(r"<(?:think|thinking|reasoning)>", re.IGNORECASE)
_OBJECT_START = re.compile(r'\{\s*"')


def at_most(count: int, least: int = 1) -> Any:
    """The annotation for a list. A decoder is held to `count`; more from a server is accepted."""
    return Field(min_length=least, json_schema_extra={"maxItems": count})


def without_reasoning(text: str) -> str:
    """Drop what stands before the last closing think tag, or after one that never closes."""
    return _THOUGHT_START.split(_THOUGHT_END.split(text)[-1])[0].strip()


def parse_reply(text: str, answer_type: type[Answer], given: str = "") -> Answer:
    """Read the last valid JSON object, be it bare, fenced or inside prose.

    Validators get the text that the model was `given` as their context.
    """
    text = without_reasoning(text)
    if not text:
        raise ReplyError("the reply was empty")
    faults = []
    for candidate in reversed(list(_objects(text))):
        try:
            return answer_type.model_validate(candidate, context=given)
        except ValidationError as error:
            fault = error.errors()[0]
            faults.append(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}")
    raise ReplyError(faults[0] if faults else f"it held no complete JSON object: {text[:200]!r}")


def _objects(text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(strict=False)
    position = 0
    while start := _OBJECT_START.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (json.JSONDecodeError, RecursionError):
            position = start.end()
        else:
            yield value
