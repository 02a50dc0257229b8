"""Grounded SAM with the paper's four refinements."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from ...core import limits
from ...core.errors import InputError
from ...core.images import flattened
from ...core.names import Pair
from ...core.protocols import Detector, Embedder, Renderer, Segmenter
from ...core.seeds import consecutive_seeds
from . import formulas
from .formulas import Regime
from .settings import PAPER_SIDE, TINY_AREA, TINY_SIDE, SizeSettings

# SAM sees no more than this, so a larger picture is measured at this size.
_WORKING_SIDE = 1024
_RENDERED_REFERENCES = 3
_REFINEMENTS = ("tiny_filter", "exclusive_masks", "verify_labels", "adaptive_thresholds")
_CUTOFFS = ("both_cutoff", "one_cutoff")


@dataclass(frozen=True)
class Finder:
    detector: Detector
    segmenter: Segmenter

    @property
    def location(self) -> str:
        return getattr(self.detector, "location", "")


@dataclass(frozen=True)
class References:
    """Pictures of each object for Eq. 1. The renderer paints those that are not given."""

    small: Sequence[Image.Image] = ()
    big: Sequence[Image.Image] = ()
    renderer: Renderer | None = None
    are_cut_out: bool = False


@dataclass(frozen=True)
class Measurement:
    pair: Pair
    score: float
    passed: bool
    masks: Tensor
    """[2, height, width], boolean: the small object's largest mask, and the big one's."""
    areas: tuple[int, int]
    regime: Regime
    similarity: float | None
    relabelled: int

    @property
    def verdict(self) -> str:
        (small, big), (small_area, big_area) = self.pair.names, self.areas
        missing = [name for name, area in zip((small, big), self.areas, strict=True) if not area]
        if missing:
            return f"Fails: no {' and no '.join(missing)} found"
        if small_area <= big_area:
            return f"Fails: the {big} is {big_area / small_area:.2f} times the {small}"
        outcome = "Passes" if self.passed else "Not enough"
        return f"{outcome}: the {small} is {small_area / big_area:.2f} times the {big}"

    def regions(self) -> list[tuple[str, Image.Image]]:
        """Each object's name and area in words, with its mask."""
        return [
            (f"{name}: {f'{area:,} px' if area else 'not found'}", Image.fromarray(mask.numpy()))
            for name, area, mask in zip(self.pair.names, self.areas, self.masks, strict=True)
        ]

    def report(self) -> dict[str, Any]:
        return {
            "score": round(self.score, 4),
            "passed": self.passed,
            "small_area": self.areas[0],
            "big_area": self.areas[1],
            "verdict": self.verdict,
            "thresholds": self.regime,
            "similarity": self.similarity,
            "relabelled": self.relabelled,
        }


class SizeScorer:
    """Scores pictures of one pair of objects."""

    def __init__(
        self,
        pair: Pair,
        finder: Finder,
        settings: SizeSettings | None = None,
        embedder: Embedder | None = None,
        references: References | None = None,
    ) -> None:
        finder.detector.check(pair.names)
        self.pair, self.settings = pair, settings or SizeSettings()
        self._finder, self._embedder = finder, embedder
        self._references = references = references or References()
        count = len(references.small) + len(references.big)
        limits.check_limit(count, limits.IMAGES, "references", "A few of each object are enough.")
        self.skipped = self._skipped()
        """Each refinement that does not run, with the reason."""
        if count and self.settings.verify_labels:
            if embedder is None:
                raise InputError("References are compared by an embedder. Connect one.")
            if not (references.renderer or (references.small and references.big)):
                raise InputError(
                    "Only one object has references, so every mask would look like it. Give "
                    "references of both, or connect a renderer to paint the others."
                )

    def report(self) -> dict[str, Any]:
        references = self._references
        sources = [
            "given" if given else "rendered" if references.renderer else "text"
            for given in (references.small, references.big)
        ]
        return {
            "small": self.pair.small,
            "big": self.pair.big,
            "detector": self._finder.detector.name,
            "segmenter": self._finder.segmenter.name,
            "embedder": self._embedder.name if self._embedder else None,
            "refinements": [name for name in _REFINEMENTS if name not in self.skipped],
            "skipped": self.skipped,
            "references": None if "verify_labels" in self.skipped else sources,
        }

    def measure(self, image: Image.Image) -> Measurement:
        working = _working_copy(image)
        similarity = self._similarity(working)
        regime = "greater" if similarity is None else formulas.regime_of(similarity, self.settings)
        masks, detected = self._regions(working, regime)
        labels = self._verified(working, masks, detected)
        if regime == "one_object":
            is_kept = labels == labels[:1]
            masks, labels, detected = masks[is_kept], labels[is_kept], detected[is_kept]

        best = torch.zeros(2, image.height, image.width, dtype=torch.bool)
        for label in labels.unique():
            own = masks[labels == label]
            mask = own[formulas.areas(own).argmax()][None, None].byte()
            best[label] = torch.nn.functional.interpolate(
                mask, best.shape[1:], mode="nearest-exact"
            )[0, 0]
        small, big = formulas.areas(best).tolist()
        score = formulas.size_score(small, big, self.settings.pass_ratio)
        passed, relabelled = score >= self.settings.pass_ratio, int((labels != detected).sum())
        return Measurement(
            self.pair, score, passed, best, (small, big), regime, similarity, relabelled
        )

    def _skipped(self) -> dict[str, str]:
        values = self.settings.model_dump()
        skipped = {name: "switched off" for name, value in values.items() if value is False}
        if self._embedder is None:
            return dict.fromkeys(["verify_labels", "adaptive_thresholds"], "no embedder") | skipped
        name = self._embedder.name.lower()
        is_default = all(values[each] == getattr(SizeSettings(), each) for each in _CUTOFFS)
        if is_default and not ("vit-h-14" in name and "laion2b" in name):
            skipped.setdefault("adaptive_thresholds", "the cut-offs belong to another embedder")
        return skipped

    def _similarity(self, image: Image.Image) -> float | None:
        if self._embedder is None or "adaptive_thresholds" in self.skipped:
            return None
        return round(float(self._embedder.embed_images([image])[0] @ self._both_names), 4)

    @cached_property
    def _both_names(self) -> Tensor:
        assert self._embedder
        return self._embedder.embed_texts([" and ".join(self.pair.names)]).vectors[0]

    def _regions(self, image: Image.Image, regime: Regime) -> tuple[Tensor, Tensor]:
        """Masks [n, height, width] and the detector's labels [n], the surest first."""
        settings, found = self.settings, self._finder.detector.detect(image, self.pair.names)
        scale = min(image.size) / PAPER_SIDE if settings.tiny_filter else 0
        kept = formulas.confident(found, regime)
        kept = kept[(found.boxes[kept, 2:] - found.boxes[kept, :2]).amin(-1) >= TINY_SIDE * scale]
        if settings.exclusive_masks:
            kept = formulas.distinct(found, kept)
        kept = formulas.largest(found, kept)
        masks = self._finder.segmenter.segment(image, found.boxes[kept])
        least = max(1, TINY_AREA * scale**2)
        masks = masks & (formulas.areas(masks) >= least)[:, None, None]
        if settings.exclusive_masks:
            masks = formulas.exclusive(masks)
        is_left = formulas.areas(masks) >= least
        return masks[is_left], found.name_scores[kept[is_left]].argmax(-1)

    def _verified(self, image: Image.Image, masks: Tensor, detected: Tensor) -> Tensor:
        """Eq. 1."""
        if self._embedder is None or "verify_labels" in self.skipped or not len(masks):
            return detected
        vectors = self._embedder.embed_images([formulas.cut_out(image, mask) for mask in masks])
        return torch.stack([(vectors @ own.T).amax(-1) for own in self._database]).argmax(0)

    @cached_property
    def _database(self) -> list[Tensor]:
        """For each object, the vectors [references, width] of its references."""
        assert self._embedder
        references, database = self._references, []
        for label, pictures in enumerate((references.small, references.big)):
            name = self.pair.names[label]
            if references.renderer and not pictures:
                prompts = [f"a photo of one whole {name}, alone on a plain white background"]
                seeds = consecutive_seeds(0, _RENDERED_REFERENCES)
                pictures = references.renderer.render(prompts * len(seeds), seeds)
            if not references.are_cut_out:
                pictures = [self._isolated(picture, label) for picture in pictures]
            if pictures:
                database.append(self._embedder.embed_images(pictures))
            else:
                database.append(self._embedder.embed_texts([f"a photo of a {name}"]).vectors)
        return database

    def _isolated(self, picture: Image.Image, label: int) -> Image.Image:
        """The object cut out of a reference, or all of it if the detector finds none."""
        picture = _working_copy(picture)
        found = self._finder.detector.detect(picture, [self.pair.names[label]])
        surest = formulas.confident(found, "greater")[:1]
        masks = self._finder.segmenter.segment(picture, found.boxes[surest])
        return formulas.cut_out(picture, masks[0]) if masks.any() else picture


def _working_copy(image: Image.Image) -> Image.Image:
    copy = flattened(image).copy()
    copy.thumbnail((_WORKING_SIDE, _WORKING_SIDE))
    return copy
