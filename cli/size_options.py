"""Flags that AutoContra's subcommands share, and the objects made from them."""

from __future__ import annotations

import argparse
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache

from ..core.errors import InputError
from ..core.names import Pair, is_same, read_pair
from ..core.presets import PRESETS
from ..core.protocols import Embedder, Runtime
from ..evaluators.size.settings import SizeSettings
from . import options
from .files import read_images
from .tables import read_table

if TYPE_CHECKING:
    from PIL.Image import Image

    from ..evaluators.finder import Finder
    from ..evaluators.size.scorer import SizeScorer
    from ..methods.autocontra.rewrite import Writers


def add_finder(models: Any) -> None:
    for job in ("detector", "segmenter"):
        models.add_argument(
            f"--{job}", metavar="MODEL", help="Replaces the preset's. May be a .pth."
        )


def make_finder(arguments: argparse.Namespace, runtime: Runtime) -> Finder:
    from ..backends.vision import load_detector, load_segmenter
    from ..evaluators.finder import Finder

    preset = PRESETS[arguments.preset]
    return Finder(
        load_detector(arguments.detector or preset.detector, runtime),
        load_segmenter(arguments.segmenter or preset.segmenter, runtime),
    )


def add_scoring(parser: argparse.ArgumentParser, models: Any) -> None:
    add_finder(models)
    models.add_argument(
        "--embedder",
        metavar="MODEL",
        help="For label verification and adaptive thresholds. Default: OpenCLIP ViT-H-14, or none "
        "with the small preset.",
    )
    parser.add_argument(
        "--references",
        type=Path,
        metavar="FOLDER",
        help="Holds a folder of pictures for each object, named after it. Implies --verify-labels.",
    )
    options.add_settings(parser, "scoring", SizeSettings)


def add_writers(models: Any) -> None:
    options.add_language_model(models)
    for role in ("rewriter", "ranker"):
        models.add_argument(f"--{role}", metavar="NAME", help=f"A {role} from the train command.")


def make_writers(arguments: argparse.Namespace, runtime: Runtime) -> Writers:
    """The preset's language model stands in only where there is no rewriter."""
    from ..backends.prompt_model import TrainedModel
    from ..methods.autocontra.rewrite import Writers

    wanted = arguments.llm or not arguments.rewriter
    return Writers(
        options.make_language_model(arguments, runtime) if wanted else None,
        *(TrainedModel(n, runtime) if n else None for n in (arguments.rewriter, arguments.ranker)),
    )


def read_pairs(path: Path) -> list[Pair]:
    rows = read_table(path, ("small", "big"))
    try:
        return list(dict.fromkeys(read_pair(row["small"], row["big"]) for row in rows))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


class Scorers:
    """Makes a scorer for each pair. The models load with the first."""

    def __init__(self, arguments: argparse.Namespace, runtime: Runtime) -> None:
        self.settings = options.read_settings(arguments, SizeSettings)
        if arguments.references:  # They serve nothing else.
            self.settings = self.settings.model_copy(update={"verify_labels": True})
        self._arguments, self._runtime = arguments, runtime
        self._made: LRUCache[tuple[Pair, SizeSettings], SizeScorer] = LRUCache(8)

    def __call__(self, pair: Pair, **changes: bool) -> SizeScorer:
        from ..evaluators.size.scorer import References, SizeScorer

        key = pair, self.settings.model_copy(update=changes)
        if key not in self._made:
            small, big = map(self._references, pair.names)
            references = References(small, big)
            is_used = key[1].verify_labels or key[1].adaptive_thresholds
            embedder = self._embedder if is_used else None
            self._made[key] = SizeScorer(pair, self._finder, key[1], embedder, references)
        return self._made[key]

    @cached_property
    def _finder(self) -> Finder:
        return make_finder(self._arguments, self._runtime)

    @cached_property
    def _embedder(self) -> Embedder | None:
        arguments = self._arguments
        if arguments.preset == "small" and not arguments.embedder:
            return None
        return options.make_embedder(arguments, "clip_model", self._runtime)

    def _references(self, name: str) -> list[Image]:
        parent = self._arguments.references
        folders = sorted(path for path in parent.iterdir() if path.is_dir()) if parent else []
        return read_images([path for path in folders if is_same(name, path.name.replace("_", " "))])
