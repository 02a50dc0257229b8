"""Captioned scenes with known answers, and a text-to-image "model" with planted biases."""

import math
import random
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw

from prompt_atelier.backends.embedder import load_embedder
from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.core.pictures import Picture, images_of, jobs_for
from prompt_atelier.core.words import words

SIDE = 64
COLOURS = {
    "red": (225, 35, 35),
    "orange": (250, 140, 20),
    "yellow": (250, 235, 40),
    "green": (30, 200, 70),
    "blue": (40, 80, 245),
    "purple": (150, 50, 210),
    "pink": (255, 150, 200),
    "turquoise": (40, 225, 215),
}
BACKGROUNDS = {
    "night": (15, 15, 45),
    "snow": (240, 243, 250),
    "forest": (25, 75, 35),
    "desert": (200, 175, 125),
    "ocean": (35, 105, 140),
    "fog": (140, 140, 145),
}
RADII = {"tiny": 15, "medium": 21, "huge": 28}
# Each outline as its distances from the centre, at equal angles.
SHAPES = {
    "circle": [0.95] * 32,
    "square": [1.1, 0.78] * 4,
    "triangle": [1.1] * 3,
    "star": [1.15, 0.42] * 5,
    "diamond": [1.1, 0.65] * 2,
    "flower": [1.05, 1.0, 0.8, 0.3, 0.8, 1.0] * 4,
}
PATTERNS = ["plain", "striped", "dotted", "plaid"]
DIMENSIONS = {
    "shape": list(SHAPES),
    "colour": list(COLOURS),
    "size": list(RADII),
    "background": list(BACKGROUNDS),
    "pattern": PATTERNS,
}
DIMENSION_OF = {value: name for name, values in DIMENSIONS.items() for value in values}


def random_scene(rng):
    return {name: rng.choice(values) for name, values in DIMENSIONS.items()}


def draw(scene, rng):
    radius, outline = RADII[scene["size"]] * rng.uniform(0.94, 1.06), SHAPES[scene["shape"]]
    x, y = (SIDE / 2 + rng.uniform(-2, 2) for _ in "xy")
    turn = rng.uniform(-0.05, 0.05) + (math.pi / 4 if scene["shape"] == "square" else 0)
    angles = [turn + 2 * math.pi * i / len(outline) for i in range(len(outline))]
    corners = [
        (x + radius * r * math.sin(a), y - radius * r * math.cos(a))
        for r, a in zip(outline, angles, strict=True)
    ]
    mask = Image.new("L", (SIDE, SIDE))
    ImageDraw.Draw(mask).polygon(corners, 255)

    def shade(colour):
        return tuple(min(255, max(0, channel + rng.randint(-8, 8))) for channel in colour)

    surface = _surface(shade(COLOURS[scene["colour"]]), scene["pattern"])
    return Image.composite(
        surface, Image.new("RGB", mask.size, shade(BACKGROUNDS[scene["background"]])), mask
    )


def _surface(colour, pattern):
    surface = Image.new("RGB", (SIDE, SIDE), colour)
    canvas, dark = ImageDraw.Draw(surface), tuple(channel // 3 for channel in colour)
    for a in range(0, SIDE, 6):
        if pattern == "striped":
            canvas.rectangle((0, a, SIDE, a + 1), dark)
        for b in range(0, SIDE, 6):
            if pattern == "dotted":
                canvas.rectangle((a, b, a + 1, b + 1), "white")
            elif pattern == "plaid" and (a + b) % 12 == 0:
                canvas.rectangle((a, b, a + 5, b + 5), dark)
    return surface


def asked_for(prompt):
    return {DIMENSION_OF[word]: word for word in words(prompt.lower()) if word in DIMENSION_OF}


@dataclass
class WorldRenderer:
    """Draws what a prompt asks for. What it leaves open follows `biases` nine times in ten."""

    biases: dict
    name: str = "test world"
    drawn: int = 0

    def render(self, jobs):
        return [Picture(self._one(job.prompt, random.Random(job.seed)), job) for job in jobs]

    def images(self, prompt, seeds):
        return images_of(self.render(jobs_for(prompt, seeds)))

    def _one(self, prompt, rng):
        self.drawn += 1
        usual = {name: value for name, value in self.biases.items() if rng.random() < 0.9}
        return draw(random_scene(rng) | usual | asked_for(prompt), rng)


def random_case(seed):
    """A prompt that names one trait, a renderer biased in three others, and its first pictures."""
    rng = random.Random(seed)
    scene = random_scene(rng)
    asked = rng.choice(["shape", "shape", "colour", "background"])
    planted = rng.sample([name for name in DIMENSIONS if name != asked], 3)
    form = {"shape": "a {}", "colour": "a {} shape", "background": "a shape in the {}"}[asked]
    prompt, renderer = form.format(scene[asked]), WorldRenderer({k: scene[k] for k in planted})
    return prompt, renderer, renderer.images(prompt, range(100 * seed, 100 * seed + 10))


def held_out_case(number):
    """Defaults are tuned on seeds below 1000 alone."""
    return random_case(1000 + number)


def load_clip():
    return load_embedder("clip", StandaloneRuntime([Path(__file__).parent]))
