"""Images as a viewer shows them."""

import hashlib
import io
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from PIL import Image

T = TypeVar("T")
# Each thread may hold a camera file at its full size.
_MOST_THREADS = 4


def flattened(image: Image.Image) -> Image.Image:
    """In RGB, with transparent parts on white."""
    if image.mode == "F":  # Most programs store 0 to 1, and some the range of 8 or 16 bits.
        brightest: Any = image.getextrema()[1]
        white = next((top for top in (1, 255) if brightest <= 2 * top), 65535)
        image = image.point(lambda value: value * (255 / white) + 0.5).convert("L")
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white.
        image = image.convert("I").point(lambda value: value * (1 / 257)).convert("L")
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    paper = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(paper, image.convert("RGBA")).convert("RGB")


def as_jpeg(image: Image.Image, longest_side: int = 512) -> bytes:
    """A copy small enough to show to a language model."""
    small = flattened(image).copy()
    small.thumbnail((longest_side, longest_side))
    file = io.BytesIO()
    small.save(file, "JPEG", quality=90)
    return file.getvalue()


def fingerprint(image: Image.Image) -> bytes:
    return hashlib.sha256(repr((image.size, image.mode)).encode() + image.tobytes()).digest()


def on_all_cores(work: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
    """`map` for Pillow's work, during which other threads can run."""
    with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as pool:
        return list(pool.map(work, *arguments))
