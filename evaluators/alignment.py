"""How close a description is to its source, in meaning and in wording."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..core.protocols import Embedder
from ..core.words import words

# Shorter runs, such as "in the dark", turn up in any honest description.
_RUN_WORDS = 4


@dataclass(frozen=True)
class Alignment:
    similarity: float
    truncated: bool
    """Whether the embedder saw only the start of either text."""


class TextAligner:
    """Cosine similarity of descriptions to a fixed list of sources, which are embedded once."""

    def __init__(self, embedder: Embedder, sources: Sequence[str]) -> None:
        self._embedder = embedder
        self._sources = embedder.embed_texts(sources)

    def align(self, indices: Sequence[int], descriptions: Sequence[str]) -> list[Alignment]:
        """Compare each description with the source at the same place in `indices`."""
        embedded = self._embedder.embed_texts(descriptions)
        similarities = (embedded.vectors * self._sources.vectors[list(indices)]).sum(-1).tolist()
        return [
            Alignment(similarity, cut or self._sources.truncated[index])
            for index, similarity, cut in zip(
                indices, similarities, embedded.truncated, strict=True
            )
        ]


class CopyMeter:
    """Measures how much of a description repeats a source word for word."""

    def __init__(self, source: str) -> None:
        source_words = words(source.casefold())
        self._length = max(1, min(_RUN_WORDS, len(source_words)))
        self._runs = set(self._runs_of(source_words))

    def share(self, description: str) -> float:
        """The share of its words that stand in a run of four which the source has too."""
        own = words(description.casefold())
        copied = {
            start + offset
            for start, run in enumerate(self._runs_of(own))
            if run in self._runs
            for offset in range(self._length)
        }
        return len(copied) / max(1, len(own))

    def _runs_of(self, found: list[str]) -> list[tuple[str, ...]]:
        return [tuple(found[i : i + self._length]) for i in range(len(found) - self._length + 1)]
