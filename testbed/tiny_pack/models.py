"""The host's real architectures, built small with random weights."""

import json
from functools import cache
from types import SimpleNamespace

import comfy.cldm.cldm
import comfy.controlnet
import comfy.model_management as memory
import comfy.model_patcher
import comfy.sd
import comfy.supported_models
import torch
from comfy.ldm.flux.model import FluxParams
from comfy.ldm.models.autoencoder import AutoencoderKL
from comfy.ldm.wan.vae import WanVAE
from comfy.text_encoders.llama import Llama2_
from safetensors.torch import load_file
from transformers import AutoConfig, AutoTokenizer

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
    "SD3": {
        "in_channels": 16,
        "patch_size": 2,
        "depth": 3,
        "adm_in_channels": WIDTH,
        "context_embedder_config": {
            "target": "torch.nn.Linear",
            "params": {"in_features": WIDTH, "out_features": 192},
        },
        "num_patches": 256,
        "pos_embed_max_size": 16,
        "input_size": None,
        "x_block_self_attn_layers": [0],
    },
    "QwenImage": {
        "image_model": "qwen_image",
        "num_layers": 2,
        "attention_head_dim": 16,
        "num_attention_heads": 2,
        "joint_attention_dim": WIDTH,
        "axes_dims_rope": [4, 6, 6],
    },
    "ZImage": {
        "image_model": "lumina2",
        "in_channels": 16,
        "dim": 256,
        "n_layers": 2,
        "n_refiner_layers": 1,
        "n_heads": 8,
        "cap_feat_dim": WIDTH,
        "qk_norm": True,
        "axes_dims": [8, 12, 12],
        "rope_theta": 256.0,
        "ffn_dim_multiplier": 1.0,
        "z_image_modulation": True,
        "time_scale": 1000.0,
        "pad_tokens_multiple": 32,
    },
}
CONFIGS["Flux2"] = CONFIGS["Flux"] | {
    "image_model": "flux2",
    "in_channels": 128,
    "out_channels": 128,
    "patch_size": 1,
    "vec_in_dim": None,
    "axes_dim": [4, 4, 4, 4],
    "global_modulation": True,
    "mlp_silu_act": True,
    "qkv_bias": False,
    "ops_bias": False,
    **({"txt_ids_dims": [3]} if "txt_ids_dims" in FluxParams.__annotations__ else {}),
}
CONFIGS["Lumina2"] = CONFIGS["ZImage"]
# Their own text encoders cannot be built small. These give prompts of unequal length as well.
BORROWED_ENCODERS = {"SD3": "Flux", "QwenImage": "ZImage", "Lumina2": "ZImage", "Flux2": "ZImage"}


def randomise(module):
    generator = torch.Generator().manual_seed(0)
    for name, weight in sorted(module.named_parameters()):
        if weight.ndim > 1:
            scale = weight[0].numel() ** -0.5
            weight.data.copy_(torch.randn(weight.shape, generator=generator) * scale)
        else:
            weight.data.fill_(name.endswith(("weight", "scale", "gamma")))
    return module


def config_of(family):
    return getattr(comfy.supported_models, family)(json.loads(json.dumps(CONFIGS[family])))


def tiny_model(family):
    config = config_of(family)
    config.set_inference_dtype(torch.float32, None)
    model = config.get_model({})
    randomise(model.diffusion_model)
    if family == "SD3":
        model.diffusion_model.pos_embed.normal_(generator=torch.Generator().manual_seed(0))
    return patcher_of(model)


def patcher_of(model):
    devices = memory.get_torch_device(), memory.unet_offload_device()
    return comfy.model_patcher.ModelPatcher(model, *devices)


@cache
def tiny_clip(family):
    config = config_of(BORROWED_ENCODERS.get(family, family))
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
    qwen = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 3}
    options["qwen3_4b_model_config"] = {**qwen, "num_attention_heads": 2, "num_key_value_heads": 1}
    clip = comfy.sd.CLIP(config.clip_target(), model_options=options)
    randomise(clip.cond_stage_model)
    return clip


def smol_clip(folder):
    """Z-Image's encoder, reshaped to hold SmolLM2-135M's real weights and tokenizer."""
    clip, saved = tiny_clip.__wrapped__("ZImage"), AutoConfig.from_pretrained(folder)
    encoder = clip.cond_stage_model.qwen3_4b
    config = encoder.transformer.model.config
    sizes = ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "rms_norm_eps")
    for name in (*sizes, "num_attention_heads", "num_key_value_heads", "head_dim"):
        setattr(config, name, getattr(saved, name))
    vars(config).update(rope_theta=100_000, q_norm=None, k_norm=None, stop_tokens=[2])
    encoder.transformer.model = Llama2_(config, "cpu", torch.float32, encoder.operations)
    weights = load_file(f"{folder}/model.safetensors")
    encoder.transformer.load_state_dict({name: each.float() for name, each in weights.items()})
    clip.tokenizer.qwen3_4b.tokenizer = AutoTokenizer.from_pretrained(folder)
    return clip


def tiny_vae(channels, **sizes):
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
    params = {"embed_dim": channels, "ddconfig": layers | sizes}
    weights = randomise(AutoencoderKL(**params)).state_dict()
    return comfy.sd.VAE(weights, config={"params": params}, dtype=torch.float32)


def plain_vae(latent_format, scale):
    weights = torch.randn(
        latent_format.latent_channels, 3, generator=torch.Generator().manual_seed(0)
    )
    is_video = latent_format.latent_dimensions == 3

    def encode(pixels):
        latent = torch.nn.functional.avg_pool2d((pixels @ weights.T).movedim(-1, 1), scale)
        return latent[:, :, None] if is_video else latent

    def decode(latent):
        planes = torch.nn.functional.interpolate(latent.flatten(1, -3), scale_factor=scale)
        return (planes.movedim(1, -1) @ weights / len(weights)).sigmoid()

    return SimpleNamespace(encode=encode, decode=decode, spacial_compression_encode=lambda: scale)


def own_vae(family):
    """Flux.2's and Qwen-Image's, which the host knows at their real size alone."""
    if family == "QwenImage":
        sizes = {"dim": 96, "z_dim": 16, "temperal_downsample": [False, True, True]}
        return comfy.sd.VAE(randomise(WanVAE(**sizes)).state_dict(), dtype=torch.float32)
    layers = {"double_z": True, "z_channels": 32, "resolution": 256, "in_channels": 3, "out_ch": 3}
    layers |= {"ch": 128, "ch_mult": [1, 2, 4, 4], "num_res_blocks": 2, "attn_resolutions": []}
    model = AutoencoderKL(embed_dim=32, ddconfig=layers | {"batch_norm_latent": True})
    return comfy.sd.VAE(randomise(model).state_dict(), dtype=torch.float32)


def tiny_controlnet(family):
    config = config_of(family).unet_config
    own = {k: v for k, v in config.items() if k != "out_channels"}
    control = randomise(comfy.cldm.cldm.ControlNet(**own, hint_channels=3))
    return comfy.controlnet.ControlNet(control, load_device=memory.get_torch_device())


def full_size_sd15(dtype):
    """The model, CLIP and VAE of an SD1.5 checkpoint."""
    sizes = {"model_channels": 320, "channel_mult": [1, 2, 4, 4], "num_res_blocks": [2] * 4}
    sizes |= {"transformer_depth": [1] * 6 + [0] * 2, "transformer_depth_output": [1] * 9 + [0] * 3}
    config = comfy.supported_models.SD15(CONFIGS["SD15"] | sizes | {"context_dim": 768})
    config.set_inference_dtype(dtype, None)
    model = config.get_model({})
    clip = comfy.sd.CLIP(config.clip_target(), model_options={"dtype": dtype})
    vae = tiny_vae(4, ch=128, ch_mult=[1, 2, 4, 4], num_res_blocks=2)
    for part in (model.diffusion_model, clip.cond_stage_model):
        randomise(part)
    vae.first_stage_model.to(dtype)
    return patcher_of(model), clip, vae
