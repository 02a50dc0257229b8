"""What algorithms ask of models, and what models ask of the program they run in."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:
    import torch
    from PIL.Image import Image

    from .pictures import Picture, RenderJob

Progress = Callable[[str, int, int], None]
"""Called with what is being done, the amount done and the total. Raises on Cancel."""


@dataclass(frozen=True)
class Placement:
    """Where one model runs."""

    device: torch.device
    fast_dtype: torch.dtype
    """Half precision where the device computes in it, else float32."""
    load: Callable[[int], None]
    """Call it before each use, with the bytes that the work needs beside the weights."""

    def __str__(self) -> str:
        return f"on {self.device}"


class Runtime(Protocol):
    """ComfyUI or the command line: where models are kept and how they reach the device."""

    @property
    def device(self) -> torch.device:
        """Where models run, unless they are too large for it."""

    @property
    def cuda_graphs(self) -> bool:
        """Whether repeated work may be captured as a CUDA graph."""

    @property
    def model_folders(self) -> Sequence[Path]:
        """Searched in order. Downloads go to the first."""

    def checkpoint_folders(self, kind: str) -> Sequence[Path]:
        """Where single files of a kind such as "sams" are kept. Never empty."""

    def fast_dtype(self, device: torch.device) -> torch.dtype: ...

    def place(self, model: torch.nn.Module) -> Placement:
        """Choose a model's device, and take charge of its memory."""

    def progress(self, task: str, done: int, total: int) -> None: ...

    def count_calls(self, endpoint: str, calls: int) -> int:
        """Add to the calls that the running workflow has made, and return their number.

        A workflow may come from anyone. A command is the user's own, so there this stays 0.
        """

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
    is_yes_or_no: bool = False
    """Then the reply comes with its `chance_of_yes`, where the model can tell."""

    @property
    def digest(self) -> str:
        return hashlib.sha256(ascii(self).encode()).hexdigest()


@dataclass(frozen=True)
class Reply:
    text: str
    prompt_tokens: int = 0
    reply_tokens: int = 0
    cut_off: bool = False
    chance_of_yes: float | None = None


Chat = Callable[[Sequence[Request]], Iterator[tuple[int, Reply]]]
"""Runs requests together, and yields each one's index and reply as it finishes."""


class LanguageModel(Protocol):
    name: str
    answered: MutableMapping[str, str]
    """Recent valid replies by `Request.digest`. `Asker` keeps them, so none is paid for twice."""

    def check(self, needs_vision: bool = False) -> None:
        """Raise if it is already known that no request would be answered."""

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
    cuda_graphs: bool

    def tokenize(self, text: str) -> list[int]: ...

    def product_with(self, table: torch.Tensor) -> Callable[[torch.Tensor], torch.Tensor]:
        """`x @ table.T`, made ready for many calls."""

    def encode(self, embeddings: torch.Tensor, shared: torch.Tensor | None = None) -> torch.Tensor:
        """From [prompts, tokens, width] to unit vectors in the space of `embed_images`.

        `shared` tells how many first tokens each has in common with prompt 0, which saves work.
        """


Ability = Literal["texts", "images", "tokens"]


class Embedder(Protocol):
    """A model without images or tokens raises an error that names the setting to change."""

    name: str

    def check(self, *needs: Ability) -> None: ...

    def embed_texts(self, texts: Sequence[str]) -> Embeddings: ...

    def embed_images(self, images: Sequence[Image]) -> torch.Tensor:
        """[images, width], of unit length, on the CPU."""

    def token_tower(self, full_precision: bool) -> AbstractContextManager[TokenTower]:
        """Gradients are on inside this context, whatever mode the caller is in."""


class Renderer(Protocol):
    name: str

    def render(self, jobs: Sequence[RenderJob]) -> list[Picture]: ...


@dataclass(frozen=True)
class Detections:
    """All on the CPU, before any threshold."""

    boxes: torch.Tensor
    """[boxes, 4]: left, top, right and bottom, in pixels."""
    box_scores: torch.Tensor
    """[boxes]"""
    name_scores: torch.Tensor
    """[boxes, names]"""
    faintest: float = 0.2
    """Below this score, even a name's best box is noise."""
    likely: float = 0.35
    """Above this score, the name's best box shows that there is one."""
    sure: float = 0.35
    """Above this score, a box is counted."""


class Detector(Protocol):
    """Scores are on Grounding DINO's scale, on which 0.3 is a confident box."""

    name: str
    has_fixed_classes: bool

    def check(self, names: Sequence[str]) -> None:
        """Raise if it cannot know one of the names, or cannot tell them apart."""

    def knows(self, name: str) -> bool:
        """Whether it finds just what every word of `name` says, and no wider class."""

    def detect(self, image: Image, names: Sequence[str]) -> Detections: ...


class Segmenter(Protocol):
    name: str

    def segment(self, image: Image, boxes: torch.Tensor) -> torch.Tensor:
        """A boolean mask [height, width] for each box, on the CPU."""


class PromptModel(Protocol):
    """A language model trained to follow a base prompt with its rewrite."""

    name: str
    role: str
    """rewriter or ranker."""

    def sample(self, base: str, seeds: Sequence[int], temperature: float) -> list[str]:
        """A rewrite for each seed. One that does not end in time is empty."""

    def score(self, base: str, rewrites: Sequence[str]) -> list[float]:
        """Each rewrite's mean log-likelihood for a token."""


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
