"""SAM, through transformers or from its authors' .pth files: a mask for each box."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from cachetools import LRUCache
from PIL.Image import Image
from torch import Tensor
from torch.nn.functional import interpolate, pad

from ...core.images import fingerprint
from ...core.protocols import Placement, Runtime
from ..checkpoints import read_checkpoint, without_initial_weights
from ..cpu_linear import speed_up
from ..devices import WORKING_BYTES, stop_on_cancel, wide_dtype
from ..extras import needs_extra
from ..load_errors import explained
from ..pretrained import load_weights
from . import SEGMENTER_JOB
from .pixels import scaled_pixels
from .sam_attention import attend

_SIDE = 1024
_BOXES_AT_ONCE = 8
_REMEMBERED_IMAGES = 32
_SIZES = {768: "vit_b", 1024: "vit_l", 1280: "vit_h"}


class Sam:
    """Encodes a picture once, however many boxes and calls follow.

    `encode` takes pixels [1, 3, 1024, 1024]. `decode` takes its result and boxes [n, 4] in those
    pixels, and gives logits [n, 1, 256, 256].
    """

    def __init__(
        self,
        name: str,
        placement: Placement,
        encode: Callable[[Tensor], Tensor],
        decode: Callable[[Tensor, Tensor], Tensor],
        runtime: Runtime,
    ) -> None:
        self.name, self._encode, self._decode, self._runtime = name, encode, decode, runtime
        self._placement, self.location = placement, str(placement)
        self._encoded: LRUCache[bytes, Tensor] = LRUCache(_REMEMBERED_IMAGES)

    @torch.no_grad()
    def segment(self, image: Image, boxes: Tensor) -> Tensor:
        width, height = image.size
        if not len(boxes):
            return torch.zeros(0, height, width, dtype=torch.bool)
        self._placement.load(3 * WORKING_BYTES)
        device, scale = self._placement.device, _SIDE / max(image.size)
        pixels, key = scaled_pixels(image, scale), fingerprint(image)
        rows, columns = pixels.shape[-2:]
        if key not in self._encoded:
            square = pad(pixels, (0, _SIDE - columns, 0, _SIDE - rows))
            self._encoded[key] = self._encode(square.to(device, wide_dtype(self._placement))).cpu()
        encoded, masks = self._encoded[key].to(device).float(), []
        for batch in (boxes * scale).to(device).split(_BOXES_AT_ONCE):
            self._runtime.check_cancel()
            logits = interpolate(self._decode(encoded, batch), _SIDE, mode="bilinear")
            logits = interpolate(logits[..., :rows, :columns], (height, width), mode="bilinear")
            masks.append((logits[:, 0] > 0).cpu())
        return torch.cat(masks)


def transformers_sam(name: str, folder: Path, runtime: Runtime) -> Sam:
    from transformers import SamModel

    model = load_weights(SamModel, folder, SEGMENTER_JOB, architecture="SamModel")
    heads = model.config.vision_config.num_attention_heads
    placement = runtime.place(model)
    _tune(
        model.vision_encoder,
        model.vision_encoder.layers,
        lambda layer: lambda hidden_states, **_: (attend(layer, hidden_states, heads), None),
        placement,
        runtime,
    )

    def decode(encoded: Tensor, boxes: Tensor) -> Tensor:
        output = model(image_embeddings=encoded, input_boxes=boxes[None], multimask_output=False)
        return output.pred_masks[0]

    return Sam(name, placement, lambda pixels: model.vision_encoder(pixels)[0], decode, runtime)


def original_sam(file: Path, runtime: Runtime) -> Sam:
    with needs_extra("original", "A .pth segmenter"):
        from segment_anything import sam_model_registry

    with explained(file, SEGMENTER_JOB), without_initial_weights():
        weights = read_checkpoint(file)
        width = len(weights.get("image_encoder.patch_embed.proj.weight", ()))
        if width not in _SIZES or any("hf_token" in key for key in weights):
            raise ValueError("it is not the first SAM's ViT-B, ViT-L or ViT-H")
        model = sam_model_registry[_SIZES[width]]().requires_grad_(False)
        model.load_state_dict(weights)
    placement = runtime.place(model)
    _tune(
        model.image_encoder,
        model.image_encoder.blocks,
        lambda layer: lambda states: attend(layer, states, layer.num_heads),
        placement,
        runtime,
    )

    def decode(encoded: Tensor, boxes: Tensor) -> Tensor:
        prompts, places = (
            model.prompt_encoder(None, boxes, None),
            model.prompt_encoder.get_dense_pe(),
        )
        return model.mask_decoder(encoded, places, *prompts, multimask_output=False)[0]

    return Sam(file.name, placement, model.image_encoder, decode, runtime)


def _tune(
    encoder: torch.nn.Module,
    blocks: Iterable[Any],
    forward_of: Callable[[Any], Callable[..., Any]],
    placement: Placement,
    runtime: Runtime,
) -> None:
    """The encoder is nearly all of the work. The decoder stays in float32."""
    encoder.to(wide_dtype(placement))
    stop_on_cancel(blocks, runtime)
    for block in blocks if placement.device.type == "cpu" else ():
        block.attn.forward = forward_of(block.attn)
        speed_up(block)
