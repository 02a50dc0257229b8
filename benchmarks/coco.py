"""Photos with human-drawn masks, as a folder with images/ and COCO's instances.json."""

import json
import random
from collections import defaultdict
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw

from prompt_atelier.evaluators.size.formulas import cut_out

_LEAST_RATIO = 1.5
LEAST_AREA = 32 * 32  # COCO calls anything below this small.
_REFERENCES = 5
_ABSENT = 2


@dataclass(frozen=True)
class Photo:
    name: str
    image: Image.Image
    areas: dict[str, float]
    """For each class in it, the area of the largest instance."""
    absent: list[str]
    """Classes that it lacks, but that other photos show beside one of its own."""

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """The classes whose largest instances differ clearly in area, the larger first."""
        return [
            (larger, smaller)
            for larger, smaller in permutations(self.areas, 2)
            if self.areas[larger] >= _LEAST_RATIO * self.areas[smaller] >= _LEAST_RATIO * LEAST_AREA
        ]


def read_photos(folder: Path) -> list[Photo]:
    areas: dict[str, dict[str, float]] = defaultdict(dict)
    for file, name, instance in _instances(folder):
        areas[file].setdefault(name, instance["area"])
    photos = []
    for file, own in sorted(areas.items()):
        company = {name for other in areas.values() if other.keys() & own for name in other}
        lacking = sorted(company - own.keys())
        absent = random.Random(file).sample(lacking, min(_ABSENT, len(lacking)))
        photos.append(Photo(file, Image.open(folder / "images" / file).convert("RGB"), own, absent))
    return photos


def read_cut_outs(folder: Path) -> dict[str, list[tuple[str, Image.Image]]]:
    """For each class, its largest instance in a few photos: the photo's name and the cut-out."""
    found: dict[str, dict[str, Image.Image]] = defaultdict(dict)
    for file, name, instance in _instances(folder):
        if file not in found[name] and len(found[name]) <= _REFERENCES:
            image = Image.open(folder / "images" / file).convert("RGB")
            mask = Image.new("1", image.size)
            for polygon in instance["segmentation"]:
                ImageDraw.Draw(mask).polygon(polygon, 1)
            found[name][file] = cut_out(image, torch.from_numpy(np.array(mask)))
    return {name: list(own.items()) for name, own in found.items()}


def _instances(folder: Path) -> list[tuple[str, str, dict[str, Any]]]:
    """Each single object's photo, class and annotation, the largest first."""
    data = json.loads((folder / "instances.json").read_bytes())
    files = {each["id"]: each["file_name"] for each in data["images"]}
    classes = {each["id"]: each["name"] for each in data["categories"]}
    return [
        (files[each["image_id"]], classes[each["category_id"]], each)
        for each in sorted(data["annotations"], key=lambda each: -each["area"])
        if not each["iscrowd"]
    ]
