"""Do our cuts fall where readers' emotions change? Boundary F1 on the English part of PO-EMO.

The corpus is by Haider, Eger, Kim, Klinger and Menninghaus (LREC 2020), whose two annotators
labelled every line. Give the path of its `poemo.english.emotion.tsv`.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.backends.tagger import TransformersTagger
from prompt_atelier.core.presets import PRESETS
from prompt_atelier.methods.poemtale.segment import segment_poem
from prompt_atelier.methods.poemtale.settings import SegmentSettings


@dataclass(frozen=True)
class LabelledPoem:
    text: str
    stanza_starts: set[int]
    changes: tuple[set[int], ...]
    """For each annotator, the lines whose emotions differ from those of the line before."""


def read_corpus(path: Path) -> list[LabelledPoem]:
    poems = []
    for block in path.read_text(encoding="utf-8").strip("\n").split("\n\n\n"):
        rows = [row.split("\t") for row in block.strip("\n").split("\n")[2:]]
        verse = [(number, row) for number, row in enumerate(rows, 1) if row[0].strip()]
        pairs = list(pairwise(verse))
        changes = tuple(
            {n for (_, a), (n, b) in pairs if _emotions(a[k]) != _emotions(b[k])} for k in (1, 2)
        )
        starts = {n for (m, _), (n, _) in pairs if n > m + 1}
        poems.append(LabelledPoem("\n".join(row[0] for row in rows), starts, changes))
    return poems


def _emotions(label: str) -> set[str]:
    return {name.strip() for name in label.split("---")}


def f1(cuts: list[set[int]], poems: list[LabelledPoem]) -> float:
    """Exact matches, pooled over the poems and averaged over the two annotators."""
    scores = []
    for annotator in (0, 1):
        pairs = [(c, poem.changes[annotator]) for c, poem in zip(cuts, poems, strict=True)]
        hits = sum(len(ours & theirs) for ours, theirs in pairs)
        scores.append(2 * hits / sum(len(ours) + len(theirs) for ours, theirs in pairs))
    return sum(scores) / 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path, help="PO-EMO's poemo.english.emotion.tsv")
    parser.add_argument("--preset", choices=PRESETS, default="small")


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    preset = PRESETS[arguments.preset]
    tagger = TransformersTagger(preset.emotion_model, preset.entity_model, StandaloneRuntime())
    poems = read_corpus(arguments.corpus)

    def by(settings: SegmentSettings) -> Callable[[LabelledPoem], set[int]]:
        return lambda poem: {
            s.first_line for s in segment_poem(poem.text, tagger, settings).segments[1:]
        }

    rules: dict[str, Callable[[LabelledPoem], set[int]]] = {
        "whole_poem": by(SegmentSettings()),
        "every_change": by(SegmentSettings(rule="every_change")),
        "every stanza": lambda poem: poem.stanza_starts,
    }
    for name, rule in rules.items():
        cuts = [rule(poem) for poem in poems]
        yield {
            "case": name,
            "f1": round(f1(cuts, poems), 3),
            "f1_tuning_half": round(f1(cuts[::2], poems[::2]), 3),
            "f1_held_out_half": round(f1(cuts[1::2], poems[1::2]), 3),
            "panels_per_poem": round(1 + sum(map(len, cuts)) / len(poems), 1),
        }
