"""Between ComfyUI's IMAGE tensors and Pillow images."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image

from ..core import limits


def to_pillow(batches: Sequence[torch.Tensor]) -> list[Image.Image]:
    """Each batch is [images, height, width, channels] in 0..1. Batches may differ in size."""
    remedy = "Give fewer or smaller pictures."
    limits.check_limit(sum(map(len, batches)), limits.IMAGES, "pictures", remedy)
    pixels = sum(batch.shape[:3].numel() for batch in batches)
    limits.check_limit(pixels, limits.RENDERED_PIXELS, "pixels in the pictures", remedy)
    return [
        Image.fromarray(_bytes_of(image).squeeze(-1).cpu().numpy())
        for batch in batches
        for image in batch
    ]


def _bytes_of(image: torch.Tensor) -> torch.Tensor:
    """In strips that stay in the processor's cache, which is several times faster."""
    return torch.cat([(rows * 255).round_().clamp_(0, 255).byte() for rows in image.split(32)])


def to_batch(*images: Image.Image) -> torch.Tensor:
    return torch.from_numpy(np.stack([np.asarray(image) for image in images])).float().div_(255)
