"""Consistent self-attention in ComfyUI's diffusion transformers, which put text before image."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..core.errors import InputError
from .consistent import Layout, Sharing

OVERRIDE = "optimized_attention_override"


class JointCall:
    """One call of SD3, which adds its positions before the first layer.

    `lengths` are the prompts' own, in tokens; empty if none was padded. Leaving a prompt's padding
    out of the keys gives exactly what the prompt gives alone, with no mask.
    """

    numbers_its_text = False
    """Whether a text token's position counts, so that padding in the middle would change it."""

    def __init__(self, model: Any, x: Tensor, context: Tensor, lengths: Sequence[int], padded: int):
        patch = model.patch_size
        rows, columns = (-(-side // patch) for side in x.shape[-2:])
        self.model, self.device, self.text = model, x.device, context.shape[1]
        self.grid, self.image_tokens = (rows, columns), rows * columns
        self.lengths, self.padded = lengths, padded
        self.context = context
        """What the model is to be called with."""
        if lengths and self.text != padded and self.numbers_its_text:
            raise InputError(
                "On this model, Conditioning (Concat) and Apply Style Model cannot add tokens to "
                "prompts that differ in length. Put the added words into the cast's style instead."
            )

    @contextmanager
    def options(self, options: dict[str, Any], shared: Sharing) -> Iterator[dict[str, Any]]:
        """The host's transformer options, patched for this call."""
        earlier = options.get(OVERRIDE)

        def override(
            func: Any, q: Tensor, k: Tensor, v: Tensor, *rest: Any, **named: Any
        ) -> Tensor:
            def attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None = None) -> Tensor:
                # The mask is given by its place or by its name.
                arguments = (q, k, v, rest[0], bias, *rest[2:]) if rest[1:] else (q, k, v, *rest)
                own = named if rest[1:] else named | {"mask": bias}
                return earlier(func, *arguments, **own) if earlier else func(*arguments, **own)

            if (rest[1] if rest[1:] else named.get("mask")) is not None:
                raise InputError(
                    "Consistent Self-Attention cannot be combined with an attention mask. Remove "
                    "the node that sets one, such as a regional prompt or a style's attn_bias."
                )
            if not named.get("skip_reshape"):  # SD3 leaves the heads of its values apart.
                q, k, v = (x.flatten(2) for x in (q, k, v))
            return self.attend(shared, q, k, v, attention)

        yield {**options, OVERRIDE: override}

    def attend(self, shared: Sharing, q: Tensor, k: Tensor, v: Tensor, attention: Any) -> Tensor:
        if k.shape[-2] < self.text + self.image_tokens:  # SD3.5's second, image-only attention.
            return attention(q, k, v)
        return shared.attend(q, k, v, attention, self.layout())

    def layout(self) -> Layout:
        padding = [range(length, self.padded) for length in self.lengths]
        return Layout(range(self.text, self.text + self.image_tokens), padding, self.grid)


class RotaryCall(JointCall):
    """One call of Flux or Qwen-Image."""

    def layout(self) -> Layout:
        return replace(super().layout(), move=partial(_moved, self.model.pe_embedder))


def _moved(embedder: Any, keys: Tensor, frames: int, offsets: Tensor) -> Tensor:
    """Rotations add up, so keys [images, heads, tokens, channels] can be moved after RoPE."""
    # Frame, row and column. Flux.2 has a fourth axis, for its text.
    axes = torch.zeros(len(offsets), 1, len(embedder.axes_dim), device=keys.device)
    axes[:, 0, 0], axes[:, 0, 1:3] = frames, offsets
    turns = embedder.forward(axes)
    return (turns * keys.unflatten(-1, (-1, 1, 2))).sum(-1).flatten(-2).to(keys.dtype)


class Flux2Call(RotaryCall):
    """One call of Flux.2.

    The host fills a prompt up to 512 tokens with zeros in front, which are attended and numbered.
    Each prompt gets them here as it would alone.
    """

    _LEAST_TEXT = 512

    def __init__(self, model: Any, x: Tensor, context: Tensor, lengths: Sequence[int], padded: int):
        super().__init__(model, x, context, lengths, padded)
        if lengths:
            prompts = [row[row.any(-1)] for row in context]
            filled = [pad(own, (0, 0, max(0, self._LEAST_TEXT - len(own)), 0)) for own in prompts]
            self.context = torch.stack(
                [pad(own, (0, 0, 0, self.text - len(own))) for own in filled]
            )
            self.lengths, self.padded = [len(own) for own in filled[: len(lengths)]], self.text


class QwenImageCall(RotaryCall):
    numbers_its_text = True


class ZImageCall(JointCall):
    """One call of Z-Image.

    It fills a prompt up to a multiple of 32 with a learnt token, and numbers the image's frame
    after that length. Both are set here as each prompt would have them alone.
    """

    numbers_its_text = True

    def __init__(self, model: Any, x: Tensor, context: Tensor, lengths: Sequence[int], padded: int):
        super().__init__(model, x, context, lengths, padded)
        multiple, self._rows = model.pad_tokens_multiple or 1, len(x)
        self.text += -self.text % multiple
        self._filled = [length + -length % multiple for length in lengths]
        self._stage = ""

    @contextmanager
    def options(self, options: dict[str, Any], shared: Sharing) -> Iterator[dict[str, Any]]:
        model = self.model
        with ExitStack() as hooks:
            for stage in ("context_refiner", "noise_refiner", "layers"):
                enter = partial(self._enter, stage)
                hooks.enter_context(getattr(model, stage)[0].register_forward_pre_hook(enter))
            if self.lengths:
                hooks.enter_context(model.cap_embedder.register_forward_hook(self._fill))
                hooks.enter_context(model.rope_embedder.register_forward_pre_hook(self._number))
            yield hooks.enter_context(super().options(options, shared))

    def attend(self, shared: Sharing, q: Tensor, k: Tensor, v: Tensor, attention: Any) -> Tensor:
        if self._stage == "layers":
            return shared.attend(q, k, v, attention, self.layout())
        if self._stage == "context_refiner" and self.lengths:
            return shared.attend(q, k, v, attention, Layout(range(0), self.layout().padding))
        return attention(q, k, v)

    def layout(self) -> Layout:
        return replace(
            super().layout(),
            padding=[range(length, self.text) for length in self._filled],
            move=partial(_moved, self.model.rope_embedder),
            frames=self._filled or [self.text],
        )

    def _enter(self, stage: str, *arguments: Any) -> None:
        self._stage = stage

    def _for_each_row(self, values: Sequence[int]) -> Tensor:
        return torch.tensor(values, device=self.device).repeat(self._rows // len(values))[:, None]

    def _fill(self, embedder: Any, inputs: Any, tokens: Tensor) -> Tensor:
        if not self.model.pad_tokens_multiple:
            return tokens
        is_own = torch.arange(tokens.shape[1], device=self.device) < self._for_each_row(
            self.lengths
        )
        return tokens.where(is_own[..., None], self.model.cap_pad_token.to(tokens))

    def _number(self, embedder: Any, inputs: tuple[Tensor]) -> Tensor:
        ids = inputs[0].expand(self._rows, -1, -1).clone()
        frame = ids[..., 0]
        ids[..., 0] = frame.where(frame != self.text + 1, self._for_each_row(self._filled) + 1.0)
        return ids


FAMILIES: dict[str, type[JointCall]] = {
    "SD3": JointCall,
    "Flux": RotaryCall,
    "FluxSchnell": RotaryCall,
    "Flux2": Flux2Call,
    "QwenImage": QwenImageCall,
    "ZImage": ZImageCall,
}
"""By the name of the host's model config."""
