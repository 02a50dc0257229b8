"""Mood boards of the test world, and a vision model that is often wrong about them."""

import json
import random

from PIL import Image

from .scenes import DIMENSIONS, SHAPES, SIDE, draw, random_scene

STYLE = [name for name in DIMENSIONS if name != "shape"]


def board(seed, count=6):
    """Pictures of different subjects, their scenes, and the two traits that all of them share."""
    rng = random.Random(seed)
    shared = {name: rng.choice(DIMENSIONS[name]) for name in rng.sample(STYLE, 2)}
    scenes = [
        random_scene(rng) | shared | {"shape": shape} for shape in rng.sample(list(SHAPES), count)
    ]
    pictures = []
    for scene in scenes:
        across, down = rng.choice([(1, 1), (2, 1), (1, 2), (3, 1)])
        pictures.append(Image.new("RGB", (across * SIDE, down * SIDE)))
        for place in range(across * down):
            pictures[-1].paste(draw(scene, rng), (place % across * SIDE, place // across * SIDE))
    return pictures, scenes, set(shared.values())


def described(scene, rng):
    """It names each trait rightly 60% of the time, and calls the subject a style."""
    said = [scene[n] if rng.random() < 0.6 else rng.choice(DIMENSIONS[n]) for n in STYLE]
    return json.dumps({"subject": scene["shape"], "style": [*said, scene["shape"], "dreamy"]})
