"""A node pack for the tests: tiny models, and nodes that look into a run."""

import json
import logging
import sys
from types import SimpleNamespace

import comfy.model_management as memory
import comfy.sd
import torch
from server import PromptServer

from . import equations
from .models import (
    CONFIGS,
    full_size_sd15,
    own_vae,
    plain_vae,
    smol_clip,
    tiny_clip,
    tiny_controlnet,
    tiny_model,
    tiny_vae,
)


class Node:
    FUNCTION = "run"
    CATEGORY = "tests"
    INPUTS = OPTIONAL = {}

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": cls.INPUTS, "optional": cls.OPTIONAL}


class TinyCheckpoint(Node):
    INPUTS = {"ckpt_name": (list(CONFIGS),)}
    RETURN_TYPES = ("MODEL", "CLIP", "VAE")

    def run(self, ckpt_name):
        model = tiny_model(ckpt_name)
        vae = tiny_vae(model.model.latent_format.latent_channels)
        return model, tiny_clip(ckpt_name), vae


class FullSizeCheckpoint(Node):
    INPUTS = {"dtype": (["float16", "float32"],)}
    RETURN_TYPES = ("MODEL", "CLIP", "VAE")

    def run(self, dtype):
        return full_size_sd15(getattr(torch, dtype))


class OwnVae(Node):
    INPUTS = {"family": (["Flux2", "QwenImage"],)}
    RETURN_TYPES = ("VAE",)

    def run(self, family):
        return (own_vae(family),)


class TextList(Node):
    INPUTS = {"texts": ("STRING", {})}
    RETURN_TYPES = ("STRING",)
    OUTPUT_IS_LIST = (True,)

    def run(self, texts):
        return (json.loads(texts),)


class ShowTensor(Node):
    """Puts a latent, images, or the tokens of a conditioning into /history."""

    OPTIONAL = {"latent": ("LATENT",), "text": ("CONDITIONING",), "images": ("IMAGE",)}
    RETURN_TYPES = ()
    OUTPUT_NODE = True

    def run(self, latent=None, text=None, images=None):
        tensor = latent["samples"] if latent else text[0][0] if text else images
        return {"ui": {"values": tensor.tolist()}}


class ShowLoadedModels(Node):
    INPUTS = {"nonce": ("INT", {})}
    OPTIONAL = {"after": ("STRING", {})}
    RETURN_TYPES = ()
    OUTPUT_NODE = True

    def run(self, nonce, after=None):
        held = [
            getattr(patcher.model, "model", patcher.model) for patcher in memory.loaded_models()
        ]
        return {"ui": {"models": [type(model).__name__ for model in held]}}


class ShowStartUpModules(Node):
    """The modules that were loaded when the host began to serve."""

    RETURN_TYPES = ()
    OUTPUT_NODE = True
    modules = []

    def run(self):
        return {"ui": {"modules": [self.modules]}}


async def note_modules(app):
    ShowStartUpModules.modules += sys.modules


PromptServer.instance.app.on_startup.append(note_modules)


class ShowEqual(Node):
    INPUTS = {"first": ("*",), "second": ("*",)}
    RETURN_TYPES = ()
    OUTPUT_NODE = True

    @classmethod
    def VALIDATE_INPUTS(cls, input_types):
        return True

    def run(self, first, second):
        return {"ui": {"equal": [first == second]}}


class SmolEncoder(Node):
    INPUTS = {"folder": ("STRING", {})}
    RETURN_TYPES = ("CLIP",)

    def run(self, folder):
        return (smol_clip(folder),)


class PlainEquations(Node):
    INPUTS = {
        "model": ("MODEL",),
        "rate": ("FLOAT", {}),
        "references": ("INT", {}),
        "start": ("FLOAT", {}),
        "seed": ("INT", {}),
    }
    OPTIONAL = {"sources": ("STRING", {})}
    RETURN_TYPES = ("MODEL",)

    def run(self, model, sources="null", **settings):
        patched, is_unet = model.clone(), hasattr(model.model.diffusion_model, "output_blocks")
        plain = equations.Plain(**settings, sources=json.loads(sources))
        (equations.patch_unet if is_unet else equations.patch_transformer)(patched, plain)
        return (patched,)


class TinyControlNet(Node):
    """With a hint of its own for each of `count` images."""

    INPUTS = {"family": (list(CONFIGS),), "count": ("INT", {})}
    RETURN_TYPES = ("CONTROL_NET", "IMAGE")

    def run(self, family, count):
        hints = torch.rand(count, 64, 96, 3, generator=torch.Generator().manual_seed(0))
        return tiny_controlnet(family), 50 * hints


class OtherOverride(Node):
    """Another pack's attention override. With `sharpen` 1 it only picks another back end."""

    INPUTS = {"model": ("MODEL",), "sharpen": ("FLOAT", {}), "tag": ("STRING", {})}
    RETURN_TYPES = ("MODEL",)

    def run(self, model, sharpen, tag):
        from comfy.ldm.modules.attention import attention_basic

        def override(func, q, k, *rest, **named):
            if tag == "cancel":
                raise memory.InterruptProcessingException
            logging.info("%s sees %d more keys", tag, k.shape[-2] - q.shape[-2])
            return attention_basic(q * sharpen, k, *rest, **named)

        patched = model.clone()
        patched.model_options["transformer_options"]["optimized_attention_override"] = override
        return (patched,)


class OwnAttention(Node):
    """As a pack that compiles the model itself: no attention patch is reached any more."""

    INPUTS = {"model": ("MODEL",)}
    RETURN_TYPES = ("MODEL",)

    def run(self, model):
        def bypass(call, *arguments, **named):
            for options in (each for each in arguments if isinstance(each, dict)):
                options.pop("patches_replace", None)
                options.pop("optimized_attention_override", None)
            return call(*arguments, **named)

        patched = model.clone()
        patched.add_wrapper("diffusion_model", bypass)
        return (patched,)


class TinyStyle(Node):
    RETURN_TYPES = ("STYLE_MODEL", "CLIP_VISION_OUTPUT")

    def run(self):
        tokens = torch.randn(1, 9, 32, generator=torch.Generator().manual_seed(0))
        return SimpleNamespace(get_cond=lambda seen: 5 * tokens), "seen"


class LargestBatch(Node):
    """Fails as a full GPU does when the model is called on more than `most` images."""

    INPUTS = {"model": ("MODEL",), "most": ("INT", {})}
    RETURN_TYPES = ("MODEL",)

    def run(self, model, most):
        def guard(apply_model, call):
            if len(call["input"]) > most:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            return apply_model(call["input"], call["timestep"], **call["c"])

        patched = model.clone()
        patched.set_model_unet_function_wrapper(guard)
        return (patched,)


class StagePainter(Node):
    """A trained model of testbed/stage."""

    INPUTS = {"ckpt_name": (["SD15", "Flux"],)}
    RETURN_TYPES = ("MODEL", "CLIP", "VAE")

    def run(self, ckpt_name):
        # The pack's root is not on the host's path.
        from prompt_atelier.testbed.stage.loading import load

        return load(ckpt_name)


class StageJudges(Node):
    """A detector and an embedder that read the stage's pixels."""

    RETURN_TYPES = ("ATELIER_DETECTOR", "ATELIER_EMBEDDER")

    def run(self):
        from prompt_atelier.testbed.stage import judges

        return judges.FINDER, judges.StageEmbedder()


class PlainVae(Node):
    """It only averages pixels, so that large reference pictures cost nothing."""

    INPUTS = {"model": ("MODEL",), "scale": ("INT", {})}
    RETURN_TYPES = ("VAE",)

    def run(self, model, scale):
        return (plain_vae(model.model.latent_format, scale),)


class ShowCalls(Node):
    """How many pictures `CountCalls` has seen pass through a model, since it was last asked."""

    INPUTS = {"nonce": ("STRING", {})}
    RETURN_TYPES = ()
    OUTPUT_NODE = True
    pictures = 0

    def run(self, nonce):
        pictures, ShowCalls.pictures = ShowCalls.pictures, 0
        return {"ui": {"pictures": [pictures]}}


class CountCalls(Node):
    INPUTS = {"model": ("MODEL",)}
    RETURN_TYPES = ("MODEL",)

    def run(self, model):
        def count(apply_model, x, *others, **named):
            ShowCalls.pictures += len(x)
            return apply_model(x, *others, **named)

        patched = model.clone()
        patched.add_wrapper("apply_model", count)
        return (patched,)


class RandomLora(Node):
    INPUTS = {"model": ("MODEL",)}
    RETURN_TYPES = ("MODEL",)

    def run(self, model):
        generator, lora = torch.Generator().manual_seed(1), {}
        for name, weight in model.model.named_parameters():
            if name.endswith(("to_k.weight", "to_v.weight", "qkv.weight")):
                shapes = {"up": (len(weight), 2), "down": (2, weight.shape[1])}
                for part, shape in shapes.items():
                    key = f"{name.removesuffix('.weight')}.lora_{part}.weight"
                    lora[key] = 0.3 * torch.randn(shape, generator=generator)
        return (comfy.sd.load_lora_for_models(model, None, lora, 1.0, 0.0)[0],)


class ScarceMemory(Node):
    """Fails as a full GPU does for more than `most` images, and logs each batch that it takes."""

    INPUTS = {"model": ("MODEL",), "most": ("INT", {}), "tag": ("STRING", {})}
    RETURN_TYPES = ("MODEL",)

    def run(self, model, most, tag):
        def guard(sample, noise, *others, **options):
            if len(noise) > most:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            logging.info("%s samples %d", tag, len(noise))
            return sample(noise, *others, **options)

        patched = model.clone()
        patched.add_wrapper("outer_sample", guard)
        return (patched,)


class OddImages(Node):
    """A list of images in mixed sizes, with one, three and four channels."""

    RETURN_TYPES = ("IMAGE",)
    OUTPUT_IS_LIST = (True,)

    def run(self):
        shapes = [(2, 64, 64, 3), (1, 30, 90, 4), (1, 80, 20, 1)]
        return ([torch.full(shape, 0.5) for shape in shapes],)


NODE_CLASS_MAPPINGS = {node.__name__: node for node in Node.__subclasses__()}
