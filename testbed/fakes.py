"""Stand-ins for models, for tests of our own logic."""

import random
from contextlib import contextmanager

import torch

from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.core.protocols import Embeddings, LineTags, Reply


class FakeTagger:
    """Lines with "glad" or "grim" have that mood. Others get a mood seeded by their text."""

    name = "fake"

    def tag(self, lines):
        def tags(line):
            joy = 1.0 if "glad" in line else 0.0 if "grim" in line else random.Random(line).random()
            return LineTags({"joy": joy, "fear": 1 - joy}, {"PER": 1.0} if "Ada" in line else {})

        return [tags(line) for line in lines]


class FakeModel:
    """Answers each request with `script(request)`, and keeps the batches that it was sent."""

    name = "fake"

    def __init__(self, script):
        self.answered, self.batches, self._script = {}, [], script

    def check(self, needs_vision=False):
        pass

    @contextmanager
    def session(self):
        def chat(requests):
            self.batches.append(requests)
            for index in reversed(range(len(requests))):
                yield index, Reply(self._script(requests[index]), 3, 2)

        yield chat


class NumberEmbedder:
    """A text that ends in "=0.7" has that cosine with any text that ends in no number."""

    name = "fake"

    def check(self, *needs):
        pass

    def embed_texts(self, texts):
        cosines = torch.tensor([float(text.partition("=")[2] or 1) for text in texts])
        vectors = torch.stack([cosines, (1 - cosines**2).sqrt()], dim=1)
        return Embeddings(vectors, (False,) * len(texts))


class Float32Runtime(StandaloneRuntime):
    """As on a processor without bfloat16."""

    def fast_dtype(self, device):
        return torch.float32


class Cancelled(Exception):
    pass


class CancellingRuntime(StandaloneRuntime):
    """Cancels, as ComfyUI does, once `when()` holds."""

    def __init__(self, folders, when):
        super().__init__(folders)
        self.when = when

    def check_cancel(self):
        if self.when():
            raise Cancelled

    def progress(self, task, done, total):
        self.check_cancel()
