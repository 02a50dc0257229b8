"""Scored renders as they are stored, and the training examples of section 2.2 made from them."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from ...core.errors import InputError
from ...core.files import whole_file
from ...core.judging import Verdict
from ...core.names import Pair
from ...core.pictures import RenderJob
from .objects import base_prompt
from .split import SPLITS, Split, split_of

FOLDER = "attempts"
# The paper has about seven triplets for each training pair.
_TRIPLETS_PER_PAIR = 8


class Attempt(BaseModel):
    prompt: str
    seed: int
    score: float
    passed: bool
    small_area: int = 0
    big_area: int = 0
    """The areas are 0 where the judge measures none."""

    @classmethod
    def of(cls, job: RenderJob, verdict: Verdict) -> Attempt:
        return cls.model_validate({"prompt": job.prompt, "seed": job.seed, **verdict.report()})


class PairRecord(BaseModel):
    """One file of a data set or of a node's log. This is a stored format."""

    version: Literal[1] = 1
    small: str
    big: str
    attempts: list[Attempt]

    def save(self, path: Path) -> None:
        with whole_file(path) as partial:
            partial.write_text(self.model_dump_json(indent=1), encoding="utf-8")


@dataclass
class Examples:
    pairs: list[dict[str, str]] = field(default_factory=list)
    """Each has a prompt and its completion."""
    triplets: list[dict[str, str]] = field(default_factory=list)
    """Each has a prompt, a chosen rewrite and a rejected one."""


def read_records(folders: Iterable[Path]) -> list[PairRecord]:
    records = []
    for folder in folders:
        if not (files := sorted((folder / FOLDER).glob("*.json"))):
            raise InputError(
                f"{folder / FOLDER} holds no attempts. Give the --out folder of prompt-atelier "
                "dataset, or ComfyUI's output/atelier."
            )
        for file in files:
            try:
                records.append(PairRecord.model_validate_json(file.read_bytes()))
            except ValidationError as error:
                fault = error.errors()[0]
                raise InputError(
                    f"{file} cannot be read at {fault['loc']}: {fault['msg']}. If a later Prompt "
                    "Atelier wrote it, update the pack; otherwise delete it."
                ) from None
    return records


def examples_of(records: Iterable[PairRecord]) -> dict[Split, Examples]:
    """A prompt is positive if it passed, and negative if it scored below 0 and never passed."""
    attempts: dict[Pair, list[Attempt]] = defaultdict(list)
    for record in records:
        attempts[Pair(record.small, record.big)] += record.attempts
    examples = {split: Examples() for split in SPLITS}
    for pair, tried in attempts.items():
        base, own = base_prompt(pair), examples[split_of(pair)]
        good = list(dict.fromkeys(each.prompt for each in tried if each.passed))
        bad = list(dict.fromkeys(t.prompt for t in tried if t.score < 0 and t.prompt not in good))
        own.pairs += [{"prompt": base, "completion": prompt} for prompt in good]
        # Along the diagonals, so that every prompt is used once before any is used twice.
        crossed = sorted(
            product(range(len(good)), range(len(bad))), key=lambda at: (at[1] - at[0]) % len(bad)
        )
        own.triplets += [
            {"prompt": base, "chosen": good[i], "rejected": bad[j]}
            for i, j in crossed[:_TRIPLETS_PER_PAIR]
        ]
    return examples


def export(examples: dict[Split, Examples], folder: Path) -> None:
    """As JSON lines with TRL's column names."""
    for split, own in examples.items():
        for kind, rows in vars(own).items():
            with whole_file(folder / f"{kind}-{split}.jsonl") as partial:
                lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
                partial.write_text("".join(lines), encoding="utf-8")
