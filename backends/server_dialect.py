"""The optional fields of a request, and which of them a server has turned down."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from ..core.protocols import Request

# Reasoning models spend tokens before they answer, and those count against the cap.
_REASONING_TOKENS = 4096
_SMALLEST_CAP = 128
_LISTED_TOKENS = 5
_OTHER_NAMES = {
    "response_format": "response.format|schema|grammar",
    "reasoning_effort": "reasoning|think",
}
_TOO_MANY_TOKENS = re.compile(
    r"context.(length|size|window)|too (large|long|many tokens)|at most \d+|less than or equal",
    re.IGNORECASE,
)


@dataclass
class Dialect:
    is_ollama: bool
    rejected: set[str] = field(default_factory=set)

    def fields(self, request: Request, token_cap: int) -> dict[str, Any]:
        cap_name = "max_completion_tokens" if "max_tokens" in self.rejected else "max_tokens"
        schema = {"name": "reply", "schema": json.loads(request.schema)}
        fields = {
            cap_name: token_cap,
            "response_format": {"type": "json_schema", "json_schema": schema},
            "temperature": request.temperature,
            "seed": request.seed,
        }
        if request.is_yes_or_no and "logprobs" not in self.rejected:
            fields |= {"logprobs": True, "top_logprobs": _LISTED_TOKENS}
        if self.is_ollama:  # Its models think by default, often until the cap is spent.
            fields["reasoning_effort"] = "none"
        return {name: value for name, value in fields.items() if name not in self.rejected}

    def learn(self, sent: dict[str, Any], complaint: str) -> bool:
        """Drop the sent field that `complaint` points to. False when it points to none."""
        for name in sent:
            if re.search(_OTHER_NAMES.get(name, name), complaint, re.IGNORECASE):
                self.rejected.add(name)
                return True
        return False


def token_caps(request: Request) -> list[int]:
    """The caps to try in turn, while the server answers that the reply would not fit."""
    caps = [request.max_tokens + _REASONING_TOKENS, request.max_tokens]
    while caps[-1] // 2 >= _SMALLEST_CAP:
        caps.append(caps[-1] // 2)
    return caps


def is_about_length(complaint: str) -> bool:
    return bool(_TOO_MANY_TOKENS.search(complaint))
