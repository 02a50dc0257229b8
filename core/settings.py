"""The base of every settings class, and the view of it that widgets and flags are made from."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from .errors import InputError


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
    def options(cls) -> list[Option]:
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
        ]
