"""Pictures of two objects whose sizes are known, and stand-ins that find or paint them."""

import json
import math
import random

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from prompt_atelier.core.pictures import Picture
from prompt_atelier.core.protocols import Detections
from prompt_atelier.evaluators.finder import Finder
from prompt_atelier.methods.autocontra.objects import all_pairs
from prompt_atelier.methods.autocontra.records import Attempt, PairRecord
from testbed.chat_server import completion


def street(sign_radius, clock_radius, size=(640, 400)):
    """A stop sign and a clock, plain enough to draw and real enough for DETR."""
    image = Image.new("RGB", size, (170, 200, 225))
    canvas, y = ImageDraw.Draw(image), size[1] / 2
    for scale, colour in ((1, "white"), (0.93, (200, 20, 30))):
        canvas.regular_polygon((170, y, sign_radius * scale), 8, fill=colour)
    canvas.text(
        (170, y), "STOP", "white", ImageFont.load_default(sign_radius * 0.6), "mm", stroke_width=1
    )
    canvas.circle((470, y), clock_radius, "ivory", "black", clock_radius // 12)

    def at(hour, reach):
        angle = hour * math.pi / 6
        return 470 + reach * clock_radius * math.sin(angle), y - reach * clock_radius * math.cos(
            angle
        )

    for hour in range(1, 13):
        canvas.text(
            at(hour, 0.74), str(hour), "black", ImageFont.load_default(clock_radius / 4), "mm"
        )
    canvas.line([at(10, 0.42), at(0, 0), at(2, 0.62)], "black", clock_radius // 16)
    return image


def blocks(small_side, big_side, side=512):
    """The small object is a red square, and the big one is blue."""
    image = Image.new("RGB", (side, side), "grey")
    image.paste("red", (0, 0, small_side, small_side))
    image.paste("blue", (side - big_side, side - big_side, side, side))
    return image


class BlockFinder:
    """Finds red and blue, or the boxes given as (box, score, label). Masks fill their boxes."""

    name = "blocks"
    has_fixed_classes = False

    def __init__(self, given=None):
        self.given, self.segmented = given, []

    def check(self, names):
        pass

    def knows(self, name):
        return True

    def detect(self, image, names):
        found = self.given
        if found is None:
            masks = [(np.asarray(image) == colour).all(-1) for colour in ((255, 0, 0), (0, 0, 255))]
            boxes = [Image.fromarray(mask).getbbox() for mask in masks]
            found = [(box, 0.9, label % len(names)) for label, box in enumerate(boxes) if box]
        scores = torch.zeros(len(found), len(names))
        for row, (_, score, label) in zip(scores, found, strict=True):
            row[label] = score
        boxes = torch.tensor([box for box, _, _ in found]).float().reshape(-1, 4)
        return Detections(boxes, scores.amax(-1), scores)

    def segment(self, image, boxes):
        self.segmented.append(len(boxes))
        masks = torch.zeros(len(boxes), image.height, image.width, dtype=torch.bool)
        for mask, (left, top, right, bottom) in zip(masks, boxes.long(), strict=True):
            mask[top:bottom, left:right] = True
        return masks

    @property
    def finder(self):
        return Finder(self, self)


class BlockRenderer:
    """A prompt with "toy" in it passes with the given chance, and any other fails."""

    name = "blocks"

    def __init__(self, chance=1.0):
        self.chance, self.jobs = chance, []

    def render(self, jobs):
        self.jobs += [(job.prompt, job.seed) for job in jobs]
        return [
            Picture(blocks(40, 16, 64) if self._hits(job) else blocks(16, 40, 64), job)
            for job in jobs
        ]

    def _hits(self, job):
        return (
            "toy" in job.prompt
            and random.Random(str((job.prompt, job.seed))).random() < self.chance
        )


def server_script(body):
    """Writes a rewrite by the seed, and rates those with a toy in them highest."""
    *lines, task = body["messages"][-1]["content"].splitlines()
    fields = {k: json.loads(v) for k, _, v in (line.partition(": ") for line in lines)}
    if "ratings" in task:
        ratings = [8 if "toy" in v else 3 for k, v in fields.items() if k.startswith("Prompt")]
        return completion(json.dumps({"ratings": ratings}))
    kind = "toy" if fields["Setting"].startswith(("in", "on a")) else "little"
    prompt = (
        f"A giant {fields['Giant']} over a {kind} {fields['Tiny']}, take {body['seed'] % 1000}."
    )
    return completion(json.dumps({"prompt": prompt}))


def rewrite(pair, draw, is_good):
    """The good ones have the word that an untrained GPT-2 finds less likely."""
    size, place = draw.choice(["giant", "huge"]), draw.choice(["beside", "over", "and"])
    return f"A {size} {pair.small} {place} a {'pocket' if is_good else 'small'} {pair.big}."


def save_attempts(folder, count):
    for number, pair in enumerate(all_pairs()[:count]):
        attempts = [
            Attempt(
                prompt=rewrite(pair, random.Random(number), ok),
                seed=0,
                score=1.5 if ok else -1.5,
                passed=ok,
                small_area=1,
                big_area=1,
            )
            for ok in (True, False)
        ]
        PairRecord(**vars(pair), attempts=attempts).save(folder / f"attempts/{number}.json")
