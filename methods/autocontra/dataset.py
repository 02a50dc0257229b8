"""Section 2.2: rewrite, render and score each pair, in steps that a kill cannot spoil."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from ...core.files import whole_file
from ...core.judging import Judge
from ...core.names import Pair
from ...core.pictures import RenderJob
from ...core.protocols import Renderer
from ...core.seeds import derive_seed
from ...core.words import words
from .records import FOLDER, Attempt, PairRecord

# At most this many finished pictures are unsaved at any time.
_RENDERED_AT_ONCE = 4


def file_name(pair: Pair) -> str:
    return (
        "--".join("-".join(words(name))[:40] for name in pair.names)
        + f"-{derive_seed(*pair.names):08x}"
    )


def record_path(folder: Path, pair: Pair) -> Path:
    return folder / FOLDER / f"{file_name(pair)}.json"


@dataclass(frozen=True)
class Builder:
    folder: Path
    write: Callable[[Pair], list[str]]
    renderer: Renderer
    judge_of: Callable[[Pair], Judge]
    seed: int

    def build(self, pair: Pair) -> PairRecord:
        """Rewrites and pictures that an earlier run saved are used as they are."""
        judge, own = self.judge_of(pair), self.folder / "images" / file_name(pair)
        if not (own / "prompts.json").is_file():
            written = json.dumps(self.write(pair), ensure_ascii=False, indent=1)
            with whole_file(own / "prompts.json") as partial:
                partial.write_text(written, encoding="utf-8")
        prompts = json.loads((own / "prompts.json").read_bytes())
        jobs = {
            own / f"{n + 1:02}.png": RenderJob(
                text, derive_seed(self.seed, *pair.names, "render", n)
            )
            for n, text in enumerate(prompts)
        }

        missing = [path for path in jobs if not path.is_file()]
        for first in range(0, len(missing), _RENDERED_AT_ONCE):
            paths = missing[first : first + _RENDERED_AT_ONCE]
            pictures = self.renderer.render([jobs[path] for path in paths])
            for path, picture in zip(paths, pictures, strict=True):
                picture.save(path)

        attempts = []
        for path, job in jobs.items():
            with Image.open(path) as image:
                attempts.append(Attempt.of(job, *judge.judge([image])))
        record = PairRecord(small=pair.small, big=pair.big, attempts=attempts)
        record.save(record_path(self.folder, pair))
        return record
