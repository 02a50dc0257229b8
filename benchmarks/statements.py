"""True and false statements about photos, made from their human-drawn annotations."""

import json
import random
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from prompt_atelier.core.judging import Box
from prompt_atelier.evaluators.checks.kinds import DIRECTIONS
from prompt_atelier.evaluators.checks.measuring import cosine_to

from .coco import LEAST_AREA, Photo

_MOST_COUNTED, _OF_EACH_KIND = 6, 2


@dataclass(frozen=True)
class Statement:
    kind: str
    line: str
    is_true: bool


def statements_about(photos: list[Photo], folder: Path) -> list[list[Statement]]:
    """For each photo, up to two true and two false ones of each kind.

    A class is counted or placed only where none of it is a crowd or under 32 x 32 pixels.
    """
    data = json.loads((folder / "instances.json").read_bytes())
    files = {each["id"]: each["file_name"] for each in data["images"]}
    classes = {each["id"]: each["name"] for each in data["categories"]}
    instances: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for each in data["annotations"]:
        instances[files[each["image_id"]]][classes[each["category_id"]]].append(each)
    return [_statements(photo, instances[photo.name]) for photo in photos]


def _statements(photo: Photo, instances: dict[str, list[Any]]) -> list[Statement]:
    rng = random.Random(photo.name)
    clear = {
        name: own
        for name, own in sorted(instances.items())
        if len(own) <= _MOST_COUNTED
        and all(each["area"] >= LEAST_AREA and not each["iscrowd"] for each in own)
    }
    counts = []
    for name, own in clear.items():
        wrong = rng.choice([n for n in (len(own) - 1, len(own) + 1) if n])
        counts.append((f"{len(own)} {name}", f"{wrong} {name}"))
    boxes = {name: _corners(own[0]) for name, own in clear.items() if len(own) == 1}
    positions = []
    for one, other in combinations(boxes, 2):
        cosines = {each: cosine_to(each, boxes[one], boxes[other]) for each in DIRECTIONS}
        true = max(cosines, key=cosines.__getitem__)
        false = rng.choice([each for each in cosines if cosines[each] < 0.25])
        if cosines[true] > 0.5:
            positions.append((f"{one} {true} {other}", f"{one} {false} {other}"))
    present = [name for name, area in sorted(photo.areas.items()) if area >= LEAST_AREA]
    rng.shuffle(present)
    absences = [(f"no {a}", f"no {b}") for a, b in zip(photo.absent, present, strict=False)]
    return [
        Statement(kind, line, is_true)
        for kind, pairs in (("counts", counts), ("positions", positions), ("absences", absences))
        for pair in rng.sample(pairs, min(_OF_EACH_KIND, len(pairs)))
        for line, is_true in zip(pair, (True, False), strict=True)
    ]


def _corners(annotation: dict[str, Any]) -> Box:
    left, top, width, height = annotation["bbox"]
    return left, top, left + width, top + height
