"""Runs an image encoder in batches, and remembers its latest vectors."""

from collections.abc import Callable, Sequence

import torch
from cachetools import LRUCache
from PIL.Image import Image

from ..core.images import fingerprint, flattened
from ..core.protocols import Placement, Runtime
from .devices import WORKING_BYTES, arithmetic

_REMEMBERED = 1024

Encode = Callable[[Sequence[Image]], torch.Tensor]


class ImageVectors:
    def __init__(self, encode: Encode, placement: Placement, runtime: Runtime) -> None:
        self.placement = placement
        self._encode, self._runtime = encode, runtime
        self._seen: LRUCache[bytes, torch.Tensor] = LRUCache(_REMEMBERED)

    @torch.no_grad()
    def embed(self, images: Sequence[Image]) -> torch.Tensor:
        """[images, width], of unit length, on the CPU."""
        flat, device = [flattened(image) for image in images], self.placement.device
        keys = list(map(fingerprint, flat))
        vectors = {key: self._seen[key] for key in keys if key in self._seen}
        new = list({k: i for k, i in zip(keys, flat, strict=True) if k not in vectors}.items())
        # Cancel is noticed between batches, and a CPU takes a second or more for each image.
        size = 2 if device.type == "cpu" else 16
        for first in range(0, len(new), size):
            batch_keys, batch = zip(*new[first : first + size], strict=True)
            self.placement.load(WORKING_BYTES)
            with arithmetic(device, self.placement.fast_dtype):
                encoded = self._encode(batch)
            unit = torch.nn.functional.normalize(encoded.float().cpu(), dim=-1)
            vectors.update(zip(batch_keys, unit, strict=True))
            self._runtime.progress("Reading pictures", first + len(batch), len(new))
        self._seen.update(vectors)
        return torch.stack([vectors[key] for key in keys])
