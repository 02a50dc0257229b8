"""A node pack for the tests: tiny random-weight models, and Eq. 1-3 written plainly."""

import json
import logging

import comfy.model_management as memory
import comfy.model_patcher
import comfy.sd
import comfy.supported_models
import torch
from comfy.ldm.flux.model import FluxParams
from comfy.ldm.models.autoencoder import AutoencoderKL

from prompt_atelier.attention.consistent import sample_tokens

WIDTH = 32
UNET = {
    "use_checkpoint": False,
    "image_size": 32,
    "in_channels": 4,
    "out_channels": 4,
    "model_channels": 32,
    "channel_mult": [1, 2],
    "num_res_blocks": [1, 1],
    "use_spatial_transformer": True,
    "legacy": False,
    "transformer_depth_middle": 1,
    "use_temporal_attention": False,
    "use_temporal_resblock": False,
}
CONFIGS = {
    "SD15": {
        **UNET,
        "transformer_depth": [1, 1],
        "transformer_depth_output": [1, 1, 1, 1],
        "context_dim": WIDTH,
        "use_linear_in_transformer": False,
        "adm_in_channels": None,
    },
    "SDXL": {
        **UNET,
        "transformer_depth": [0, 2],
        "transformer_depth_output": [0, 0, 2, 2],
        "context_dim": 2 * WIDTH,
        "use_linear_in_transformer": True,
        "num_classes": "sequential",
        "adm_in_channels": WIDTH + 6 * 256,
    },
    "Flux": {
        "image_model": "flux",
        "in_channels": 16,
        "out_channels": 16,
        "patch_size": 2,
        "vec_in_dim": WIDTH,
        "context_in_dim": WIDTH,
        "hidden_size": 32,
        "mlp_ratio": 1.0,
        "num_heads": 2,
        "depth": 1,
        "depth_single_blocks": 1,
        "axes_dim": [4, 6, 6],
        "theta": 10000,
        "qkv_bias": True,
        "guidance_embed": True,
        **({"txt_ids_dims": []} if "txt_ids_dims" in FluxParams.__annotations__ else {}),
    },
}


def randomise(module):
    generator = torch.Generator().manual_seed(0)
    for name, weight in sorted(module.named_parameters()):
        if weight.ndim > 1:
            scale = weight[0].numel() ** -0.5
            weight.data.copy_(torch.randn(weight.shape, generator=generator) * scale)
        else:
            weight.data.fill_(name.endswith("weight"))
    return module


def tiny_model(family):
    config = getattr(comfy.supported_models, family)(json.loads(json.dumps(CONFIGS[family])))
    config.set_inference_dtype(torch.float32, None)
    model = config.get_model({})
    randomise(model.diffusion_model)
    devices = memory.get_torch_device(), memory.unet_offload_device()
    return comfy.model_patcher.ModelPatcher(model, *devices)


def tiny_clip(config):
    size = {
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "projection_dim": WIDTH,
        "num_attention_heads": 2,
        "num_hidden_layers": 3,
    }
    options = {"clip_l_model_config": size, "clip_g_model_config": size, "dtype": torch.float32}
    t5 = {"d_model": WIDTH, "d_ff": WIDTH, "d_kv": 16, "num_heads": 2, "num_layers": 1}
    options["t5xxl_model_config"] = t5
    clip = comfy.sd.CLIP(config.clip_target(), model_options=options)
    randomise(clip.cond_stage_model)
    return clip


def tiny_vae(channels):
    layers = {
        "double_z": True,
        "z_channels": channels,
        "resolution": 64,
        "in_channels": 3,
        "out_ch": 3,
        "ch": 32,
        "ch_mult": [1, 1, 1, 1],
        "num_res_blocks": 0,
        "attn_resolutions": [],
        "dropout": 0.0,
    }
    params = {"embed_dim": channels, "ddconfig": layers}
    weights = randomise(AutoencoderKL(**params)).state_dict()
    return comfy.sd.VAE(weights, config={"params": params}, dtype=torch.float32)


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
        return model, tiny_clip(model.model.model_config), vae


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


class PlainEquations(Node):
    """Each image on its own: sample, join, and only then project, as the paper writes it."""

    INPUTS = {
        "model": ("MODEL",),
        "rate": ("FLOAT", {}),
        "references": ("INT", {}),
        "start": ("FLOAT", {}),
        "seed": ("INT", {}),
    }
    RETURN_TYPES = ("MODEL",)

    def run(self, model, rate, references, start, seed):
        def forward_of(layer):
            def forward(x, context=None, value=None, mask=None, transformer_options=None):
                schedule = transformer_options["sample_sigmas"]
                step = int((schedule - transformer_options["sigmas"][0]).abs().argmin())
                panels = len(x) // len(transformer_options["cond_or_uncond"])
                sources = (
                    range(references or panels) if step >= int(start * (len(schedule) - 1)) else []
                )
                outputs = []
                for images in x.split(panels):
                    for i, own in enumerate(images):
                        s = [
                            images[j][sample_tokens(seed, step, j, len(own), rate)]
                            for j in sources
                            if j != i
                        ]
                        p = torch.cat([own, *s])
                        q, k, v = (
                            t.view(len(t), layer.heads, -1).transpose(0, 1)
                            for t in (layer.to_q(own), layer.to_k(p), layer.to_v(p))
                        )
                        weights = (q @ k.transpose(1, 2) / q.shape[-1] ** 0.5).softmax(-1)
                        outputs.append((weights @ v).transpose(0, 1).flatten(1))
                return layer.to_out(torch.stack(outputs))

            return forward

        patched = model.clone()
        for name, layer in model.model.named_modules():
            if ".output_blocks." in name and name.endswith(".attn1"):
                patched.add_object_patch(f"{name}.forward", forward_of(layer))
        return (patched,)


class RandomLora(Node):
    INPUTS = {"model": ("MODEL",)}
    RETURN_TYPES = ("MODEL",)

    def run(self, model):
        generator, lora = torch.Generator().manual_seed(1), {}
        for name, weight in model.model.named_parameters():
            if name.endswith(("attn1.to_k.weight", "attn1.to_v.weight")):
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
