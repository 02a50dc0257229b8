"""How much a set of pictures differs within itself, and how well it fits its prompt."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class SetMeasures:
    icad: float
    """Intra-class average distance: the mean cosine distance over all pairs. 0 for one picture."""
    closest_pair: float
    fidelity: float
    """The mean cosine similarity to the prompt."""

    def summary(self) -> str:
        return f"variety {100 * self.icad:.0f} · fit to the prompt {100 * self.fidelity:.0f}"


def distances(images: Tensor) -> Tensor:
    """Cosine distances [n, n] between unit vectors [n, width]."""
    return (1 - images @ images.T).clamp(min=0)


def measure_set(images: Tensor, prompt: Tensor) -> SetMeasures:
    """`images` is [n, width] and `prompt` is [width], all unit vectors of one embedder."""
    matrix = distances(images).tolist()
    pairs = [value for row, values in enumerate(matrix) for value in values[:row]] or [0.0]
    fidelity = float((images @ prompt).mean())
    return SetMeasures(
        *(round(value, 4) for value in (sum(pairs) / len(pairs), min(pairs), fidelity))
    )
