"""The base of every settings class, and the view of it that widgets and flags are made from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from .errors import InputError

S = TypeVar("S", bound="Settings")


@dataclass(frozen=True)
class Option:
    """One setting. `kind` is a JSON Schema type name."""

    name: str
    kind: str
    default: Any
    help: str
    minimum: float | None
    maximum: float | None
    choices: list[str] | None


class Settings(BaseModel):
    """Defaults, ranges and help texts stand once, in the fields of a subclass."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(
                f"The setting {fault['loc'][0]} is {fault['input']!r}. {fault['msg']}."
            ) from None

    @classmethod
    def among(cls: type[S], values: Mapping[str, Any]) -> S:
        """Pick these settings out of a node's inputs or a command's flags."""
        return cls(**{name: values[name] for name in cls.model_fields if name in values})

    @classmethod
    @cache
    def options(cls, *names: str) -> list[Option]:
        """Those that are named, or else all."""
        return [
            Option(
                name,
                field["type"],
                field["default"],
                field["description"],
                field.get("minimum"),
                field.get("maximum"),
                field.get("enum"),
            )
            for name, field in cls.model_json_schema()["properties"].items()
            if not names or name in names
        ]
