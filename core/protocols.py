"""What algorithms ask of models, and what models ask of the program they run in."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:
    import torch

Progress = Callable[[str, int, int], None]
"""Called with what is being done, the amount done and the total. Raises on Cancel."""


class Runtime(Protocol):
    """ComfyUI or the command line: where models are kept and how they reach the device."""

    @property
    def device(self) -> torch.device: ...

    @property
    def model_folders(self) -> Sequence[Path]:
        """Searched in order. Downloads go to the first."""

    def manage(self, model: torch.nn.Module) -> Callable[[int], None]:
        """Take charge of a model's memory.

        Call the result before each use, with the bytes that the work needs beside the weights.
        """

    def progress(self, task: str, done: int, total: int) -> None: ...

    def check_cancel(self) -> None:
        """Raise if the user has cancelled."""


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    text: str


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    schema: str
    """The JSON Schema of the reply, as JSON."""
    seed: int
    temperature: float
    max_tokens: int


@dataclass(frozen=True)
class Reply:
    text: str
    prompt_tokens: int = 0
    reply_tokens: int = 0
    cut_off: bool = False


Chat = Callable[[Sequence[Request]], Iterator[tuple[int, Reply]]]
"""Runs requests together, and yields each one's index and reply as it finishes."""


class LanguageModel(Protocol):
    name: str
    answered: dict[Request, str]
    """Recent valid replies, kept by `Asker` so that no request is paid for twice."""

    def session(self) -> AbstractContextManager[Chat]:
        """Hold the connection or the device for one node's requests."""


@dataclass(frozen=True)
class Embeddings:
    vectors: torch.Tensor
    """[texts, width], of unit length, on the CPU."""
    truncated: tuple[bool, ...]
    """For each text, whether its end did not fit the model."""


class Embedder(Protocol):
    name: str

    def embed_texts(self, texts: Sequence[str]) -> Embeddings: ...


@dataclass(frozen=True)
class LineTags:
    emotions: Mapping[str, float]
    """The probability of each emotion that the model knows."""
    entities: Mapping[str, float]
    """The kinds of named entity in the line, such as PER or LOC, with the model's confidence."""
    truncated: bool = False

    @property
    def emotion(self) -> str:
        return max(self.emotions, key=self.emotions.__getitem__)


class LineTagger(Protocol):
    name: str

    def tag(self, lines: Sequence[str]) -> list[LineTags]: ...
