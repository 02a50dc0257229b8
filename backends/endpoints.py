"""Named OpenAI-compatible servers. A workflow holds the name alone, never an address or a key."""

import os
import re
import sys
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..core.errors import ServerError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

LOCAL = "local"
FILE_VARIABLE = "PROMPT_ATELIER_ENDPOINTS"


class Endpoint(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    base_url: str = Field(pattern=r"^https?://[^\s@/]+(/\S*)?$")
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    concurrency: int = Field(default=8, ge=1, le=64)
    timeout: float = Field(default=300, gt=0)
    max_calls: int = Field(default=1500, ge=1)
    """The most requests that one run of a workflow may make."""
    ollama: bool = False
    """Whether the server takes Ollama's request to unload a model."""

    def key(self) -> str | None:
        """Read at each use, so that no object that outlives a run holds it."""
        if self.api_key_env is None:
            return None
        key = os.environ.get(self.api_key_env, "").strip()
        if not key:
            raise ServerError(
                f"The key for {self.base_url} is missing. Set the environment variable "
                f"{self.api_key_env}, then start ComfyUI or the command again."
            )
        if not (key.isascii() and key.isprintable()):
            raise ServerError(
                f"The environment variable {self.api_key_env} holds a line break or a character "
                "that no key has. Set it to the key alone."
            )
        return key


BUILT_IN = {
    "openai": Endpoint(base_url="https://api.openai.com/v1", api_key_env="OPENAI_API_KEY"),
    "openrouter": Endpoint(
        base_url="https://openrouter.ai/api/v1", api_key_env="OPENROUTER_API_KEY"
    ),
    "ollama": Endpoint(base_url="http://127.0.0.1:11434/v1", ollama=True),
    "lmstudio": Endpoint(base_url="http://127.0.0.1:1234/v1"),
    "llamacpp": Endpoint(base_url="http://127.0.0.1:8080/v1"),
}


def endpoints_file() -> Path:
    from platformdirs import user_config_path

    default = user_config_path("prompt-atelier", appauthor=False) / "endpoints.toml"
    return Path(os.environ.get(FILE_VARIABLE) or default)


def load_endpoints() -> dict[str, Endpoint]:
    """The built-in endpoints and the user's, which replace built-in ones of the same name."""
    path = endpoints_file()
    if not path.exists() and not os.environ.get(FILE_VARIABLE):
        return dict(BUILT_IN)
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ServerError(
            f"The endpoints file {path} cannot be read: {error}. It must be TOML, saved as UTF-8."
        ) from None
    return BUILT_IN | {name: _endpoint(name, table, path) for name, table in tables.items()}


def find_endpoint(name: str) -> Endpoint:
    endpoints = load_endpoints()
    if name not in endpoints:
        raise ServerError(
            f"There is no endpoint named {name!r}. Choose one of {', '.join([LOCAL, *endpoints])}, "
            f"or add it to {endpoints_file()}."
        )
    return endpoints[name]


def _endpoint(name: str, table: object, path: Path) -> Endpoint:
    if name == LOCAL:
        raise ServerError(f"[{LOCAL}] in {path} is the name of the built-in back end. Rename it.")
    try:
        return Endpoint.model_validate(table)
    except ValidationError as error:
        # The value is left out of the message: it may be a key pasted in the wrong place.
        fault = error.errors()[0]
        raise ServerError(
            f"[{name}] in {path} has a fault at {'.'.join(map(str, fault['loc'])) or 'its start'}: "
            f"{fault['msg']}. An endpoint needs base_url, and may name the environment variable "
            "that holds its key in api_key_env."
        ) from None


def is_loopback(address: str) -> bool:
    return bool(re.match(r"https?://(localhost|127\.[\d.]+|\[::1\])(:|/|$)", address))
