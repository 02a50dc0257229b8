"""A detector, a segmenter and an embedder for the stage. They read pixels, and make no errors."""

import torch

from prompt_atelier.core.protocols import Detections, Embeddings
from prompt_atelier.evaluators.finder import Finder

from .reading import likeliest_figure, read
from .text import read_prompt
from .world import BACKGROUNDS, KINDS, PLACES, SIDE, SIZES, TRAITS

_WORDS = [*KINDS, *BACKGROUNDS, *SIZES, *PLACES, *(v for own in TRAITS.values() for v in own)]


class StageDetector:
    name = "stage"
    has_fixed_classes = True

    def check(self, names):
        pass

    def knows(self, name):
        return name in KINDS

    def detect(self, image, names):
        figures = read(image).figures
        boxes = torch.tensor([each.box for each in figures]).view(-1, 4) * image.width / SIDE
        scores = [[float(each.kind == name) for name in names] for each in figures]
        return Detections(
            boxes, torch.ones(len(figures)), torch.tensor(scores).view(-1, len(names))
        )


class StageSegmenter:
    """A figure fills its box."""

    name = "stage"

    def segment(self, image, boxes):
        masks = torch.zeros(len(boxes), image.height, image.width, dtype=torch.bool)
        for mask, (left, top, right, bottom) in zip(masks, boxes.int().tolist(), strict=True):
            mask[top:bottom, left:right] = True
        return masks


class StageEmbedder:
    """A vector has one place for each of the world's words."""

    name = "stage"

    def check(self, *needs):
        pass

    def embed_texts(self, texts):
        captions = map(read_prompt, texts)
        said = [
            [each.background, *(w for p in each.phrases for w in (p.kind, *p.what, *p.where))]
            for each in captions
        ]
        return Embeddings(_vectors(said), (False,) * len(texts))

    def embed_images(self, images):
        return _vectors([_words_for(image) for image in images])


FINDER = Finder(StageDetector(), StageSegmenter())


def _words_for(image):
    background, figure = likeliest_figure(image)
    return [background, figure.kind, figure.size, *figure.look, *filter(figure.is_at, PLACES)]


def _vectors(rows):
    marks = torch.tensor([[float(word in row) for word in _WORDS] for row in rows])
    return torch.nn.functional.normalize(marks, dim=-1)
