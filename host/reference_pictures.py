"""Shows character sheets to a model that takes reference pictures, as the stock nodes do."""

from typing import Any

from PIL import Image
from torch import Tensor

from ..core.errors import InputError
from ..core.images import flattened
from ..core.pictures import Sheet
from .images import to_batch
from .prompts import literal_text

_FLUX = ("Flux", "FluxSchnell", "Flux2")
_MOST_SHEETS = {"QwenImage": 3, **dict.fromkeys(_FLUX, 10)}
_MOST_PIXELS, _MULTIPLE = 1024 * 1024, 16


class ReferencePictures:
    def __init__(self, family: str, clip: Any, vae: Any) -> None:
        if family not in _MOST_SHEETS:
            raise InputError(
                f"{family} models take no reference pictures. Set sheet_route to automatic, or "
                "connect Flux.2, Flux Kontext or Qwen-Image-Edit."
            )
        self._family, self._clip, self._vae = family, clip, vae
        self._latents: dict[Sheet, Tensor] = {}

    def check(self, sheets: tuple[Sheet, ...]) -> None:
        if len(sheets) > (most := _MOST_SHEETS[self._family]):
            raise InputError(
                f"{self._family} takes {most} reference pictures, but one panel has the sheets of "
                f"{', '.join(each.name for each in sheets)}. Take a character out of that panel."
            )

    def legend(self, sheets: tuple[Sheet, ...]) -> str:
        """Says which picture is whom, in the word that the model was trained with."""
        word = "image" if self._family in _FLUX else "Picture"
        names = [f"{each.name} is the character in {word} {n}." for n, each in enumerate(sheets, 1)]
        return " ".join([*names, "Keep each one's look exactly, in a new scene."])

    def encode(self, text: str, sheets: tuple[Sheet, ...]) -> list[Any]:
        """`text` is as the host's tokenizer is to read it."""
        from comfy_extras.nodes_qwen import TextEncodeQwenImageEditPlus

        if self._family == "QwenImage":  # Its text encoder looks at the pictures too.
            images = [to_batch(flattened(each.opened())) for each in sheets]
            return TextEncodeQwenImageEditPlus.execute(self._clip, text, self._vae, *images)[0]
        added = {"reference_latents": [self._latent(each) for each in sheets]}
        return self._clip.encode_from_tokens_scheduled(self._clip.tokenize(text), add_dict=added)

    def encode_prompt(self, prompt: str, sheets: tuple[Sheet, ...]) -> list[Any]:
        self.check(sheets)
        return self.encode(f"{literal_text(self.legend(sheets))} {literal_text(prompt)}", sheets)

    def _latent(self, sheet: Sheet) -> Tensor:
        if sheet not in self._latents:
            image = flattened(sheet.opened())
            scale = min(1, (_MOST_PIXELS / (image.width * image.height)) ** 0.5)
            width, height = (_MULTIPLE * max(1, round(n * scale / _MULTIPLE)) for n in image.size)
            resized = image.resize((width, height), Image.Resampling.LANCZOS)
            self._latents[sheet] = self._vae.encode(to_batch(resized))
        return self._latents[sheet]
