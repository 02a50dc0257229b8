"""What algorithms ask of models, and what models ask of the program they run in."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:
    import torch
    from PIL.Image import Image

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
    images: tuple[bytes, ...] = ()
    """JPEG files, shown before the text."""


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


class TokenTower(Protocol):
    """A text encoder that takes token embeddings, and gives gradients for them."""

    embeddings: torch.Tensor
    """[vocabulary, width] in float32, on the device. Start and end tokens are left out."""
    dtype: torch.dtype
    """The precision that it computes in."""
    spellings: tuple[str, ...]
    """Each token as text. One that ends a word ends in a space."""
    weights: int
    """The number of weights that one token passes through."""
    max_tokens: int

    def tokenize(self, text: str) -> list[int]: ...

    def encode(self, embeddings: torch.Tensor) -> torch.Tensor:
        """From [prompts, tokens, width] to unit vectors in the space of `embed_images`."""


class Embedder(Protocol):
    """A model without images or tokens raises an error that names the setting to change."""

    name: str

    def embed_texts(self, texts: Sequence[str]) -> Embeddings: ...

    def embed_images(self, images: Sequence[Image]) -> torch.Tensor:
        """[images, width], of unit length, on the CPU."""

    def token_tower(self, full_precision: bool) -> AbstractContextManager[TokenTower]:
        """Gradients are on inside this context, whatever mode the caller is in."""


class Renderer(Protocol):
    name: str

    def render(self, prompts: Sequence[str], seeds: Sequence[int]) -> list[Image]: ...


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
