"""Grounded SAM with the paper's four refinements."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torchvision.ops import box_area, box_iou

from ...core import limits
from ...core.errors import InputError, ModelError
from ...core.judging import Verdict
from ...core.names import Pair
from ...core.pictures import images_of, jobs_for
from ...core.protocols import Ability, Detections, Embedder, Renderer
from ...core.seeds import consecutive_seeds
from ..finder import Finder, working_copy
from . import formulas
from .formulas import Regime
from .measurement import Measurement
from .settings import PAPER_SIDE, TINY_AREA, TINY_SIDE, SizeSettings

_RENDERED_REFERENCES = 3
_MASK_OVER_BOX = 1.1
_REFINEMENTS = (
    "tiny_filter",
    "exclusive_masks",
    "verify_labels",
    "adaptive_thresholds",
    "second_look",
)
_CUTOFFS = ("both_cutoff", "one_cutoff")
# The default cut-offs are for ViT-H-14, which is known by the width of its vectors.
_CUTOFFS_WIDTH = 1024


@dataclass(frozen=True)
class References:
    """Pictures of each object for Eq. 1. The renderer paints those that are not given."""

    small: Sequence[Image.Image] = ()
    big: Sequence[Image.Image] = ()
    renderer: Renderer | None = None
    are_cut_out: bool = False


class SizeScorer:
    """The judge of one pair of objects."""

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

    def judge(self, images: Sequence[Image.Image]) -> list[Verdict]:
        return [self.measure(image).verdict for image in images]

    def measure(self, image: Image.Image) -> Measurement:
        working = working_copy(image)
        similarity = self._similarity(working)
        regime = "greater" if similarity is None else formulas.regime_of(similarity, self.settings)
        masks, detected, remarks = self._regions(working, regime)
        labels, names = self._verified(working, masks, detected), self.pair.names
        remarks += [
            f"The embedder took a {names[was]} for a {names[1 - was]}, and relabelled it."
            for was in detected[labels != detected].unique().tolist()
        ]
        if regime == "one_object":
            is_kept = labels == labels[:1]
            if not is_kept.all():
                remarks.append("The embedder saw only one object, so the other was left out.")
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
        how = regime, similarity, relabelled, self.settings.pass_ratio, tuple(remarks)
        return Measurement(self.pair, score, passed, best, (small, big), *how)

    def _skipped(self) -> dict[str, str]:
        values = self.settings.model_dump()
        skipped = {name: "switched off" for name, value in values.items() if value is False}
        needs: dict[str, tuple[Ability, ...]] = {
            "verify_labels": ("images",) if self._has_references else ("images", "texts"),
            "adaptive_thresholds": ("images", "texts"),
        }
        for name in needs.keys() - skipped.keys():
            if lack := self._embedder_lacks(*needs[name]):
                skipped[name] = lack
        is_default = all(values[each] == getattr(SizeSettings(), each) for each in _CUTOFFS)
        uses_defaults = is_default and "adaptive_thresholds" not in skipped
        if uses_defaults and len(self._both_names) != _CUTOFFS_WIDTH:
            skipped["adaptive_thresholds"] = "the cut-offs belong to another embedder"
        return dict(sorted(skipped.items()))

    @property
    def _has_references(self) -> bool:
        return bool(self._references.renderer or self._references.small or self._references.big)

    def _embedder_lacks(self, *abilities: Ability) -> str | None:
        if self._embedder is None:
            return "no embedder"
        for ability in abilities:
            try:
                self._embedder.check(ability)
            except ModelError:
                return f"the embedder reads no {ability}"
        return None

    def _similarity(self, image: Image.Image) -> float | None:
        if self._embedder is None or "adaptive_thresholds" in self.skipped:
            return None
        return round(float(self._embedder.embed_images([image])[0] @ self._both_names), 4)

    @cached_property
    def _both_names(self) -> Tensor:
        assert self._embedder
        return self._embedder.embed_texts([" and ".join(self.pair.names)]).vectors[0]

    def _regions(self, image: Image.Image, regime: Regime) -> tuple[Tensor, Tensor, list[str]]:
        """Masks [n, height, width], the detector's labels [n], the surest first, and remarks."""
        settings, found = self.settings, self._finder.detector.detect(image, self.pair.names)
        scale = min(image.size) / PAPER_SIDE if settings.tiny_filter else 0
        kept, remarks = formulas.confident(found, regime), []
        for label, name in enumerate(self.pair.names):
            is_unseen = label not in found.name_scores[kept].argmax(-1)
            if settings.second_look and is_unseen and len(guesses := formulas.faint(found, label)):
                kept = torch.cat([kept, guesses])
                remarks.append(f"The detector was not sure of the {name}, so check its outline.")
        seen = set(found.name_scores[kept].argmax(-1).tolist())
        kept = kept[(found.boxes[kept, 2:] - found.boxes[kept, :2]).amin(-1) >= TINY_SIDE * scale]
        if settings.exclusive_masks:
            kept = formulas.distinct(found, kept)
        kept = formulas.largest(found, kept)
        least = max(1, TINY_AREA * scale**2)
        kept, masks = self._outlined(image, found, kept, least)
        is_left = formulas.areas(masks) >= least
        labels = found.name_scores[kept[is_left]].argmax(-1)
        why = (
            "it was left out as too small (tiny_filter)" if scale else "the other object covers it"
        )
        for label, name in enumerate(self.pair.names):
            if label in seen and label not in labels:
                remarks.append(f"A {name} was found, but {why}.")
            elif label not in seen:
                remarks.append(f"The detector saw no {name}.")
        return masks[is_left], labels, remarks

    def _outlined(
        self, image: Image.Image, found: Detections, indices: Tensor, least: float
    ) -> tuple[Tensor, Tensor]:
        """Of `indices`, those that can decide the verdict, and their masks.

        Only each name's largest mask counts, and a mask is hardly larger than its box. So boxes are
        segmented from the largest down, until no other could win or take pixels from one that does.
        """
        settings = self.settings
        boxes, labels = found.boxes[indices], found.name_scores[indices].argmax(-1)
        raw = torch.zeros(len(indices), image.height, image.width, dtype=torch.bool)
        masks, is_done = raw, torch.zeros(len(indices), dtype=torch.bool)
        # Verification may give any mask the other name.
        is_next = ~is_done if "verify_labels" not in self.skipped else is_done
        while (is_next := is_next | self._contenders(boxes, labels, masks, is_done)).any():
            new = self._finder.segmenter.segment(image, boxes[is_next])
            raw[is_next] = new & (formulas.areas(new) >= least)[:, None, None]
            masks = formulas.exclusive(raw) if settings.exclusive_masks else raw
            is_done, is_next = is_done | is_next, torch.zeros_like(is_next)
        return indices[is_done], masks[is_done]

    def _contenders(self, boxes: Tensor, labels: Tensor, masks: Tensor, is_done: Tensor) -> Tensor:
        """Which boxes to segment next."""
        areas, room = formulas.areas(masks), _MASK_OVER_BOX * box_area(boxes)
        is_next = torch.zeros_like(is_done)
        for label in labels.unique():
            best = int((areas * (labels == label)).argmax())
            lead = areas[best] if labels[best] == label else 0
            open_room = room * ((labels == label) & ~is_done)
            if open_room.max() > lead:
                is_next[open_room.argmax()] = True
            elif lead and self.settings.exclusive_masks:
                is_next |= (box_iou(boxes[best, None], boxes)[0] > 0) & ~is_done
        return is_next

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
                prompt = f"a photo of one whole {name}, alone on a plain white background"
                seeds = consecutive_seeds(0, _RENDERED_REFERENCES)
                pictures = images_of(references.renderer.render(jobs_for(prompt, seeds)))
            if not references.are_cut_out:
                pictures = [self._isolated(picture, label) for picture in pictures]
            if pictures:
                database.append(self._embedder.embed_images(pictures))
            else:
                database.append(self._embedder.embed_texts([f"a photo of a {name}"]).vectors)
        return database

    def _isolated(self, picture: Image.Image, label: int) -> Image.Image:
        """The object cut out of a reference, or all of it if the detector finds none."""
        picture = working_copy(picture)
        found = self._finder.detector.detect(picture, [self.pair.names[label]])
        surest = formulas.confident(found, "greater")[:1]
        masks = self._finder.segmenter.segment(picture, found.boxes[surest])
        return formulas.cut_out(picture, masks[0]) if masks.any() else picture
