"""Every kind of model that the pack loads, with random weights: small, or at its default's size.

Nothing is downloaded. Each function saves one model into `folder`.
"""

import json

import diffusers
import open_clip
import tokenizers
import torch
import transformers
from safetensors.torch import save_file

from testbed import tiny_models
from testbed.tiny_models import TOWER


def byte_tokenizer():
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    core = tokenizers.Tokenizer(tokenizers.models.BPE({c: i for i, c in enumerate(alphabet)}, []))
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    return transformers.Qwen2TokenizerFast(
        tokenizer_object=core, eos_token="<|endoftext|>", pad_token="<|endoftext|>"
    )


def language_model(folder, full):
    """Qwen3-VL-2B."""
    text = {"hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 28}
    text |= {"num_attention_heads": 16, "num_key_value_heads": 8, "head_dim": 128}
    text["rope_scaling"] = {"rope_type": "default", "mrope_section": [24, 20, 20]}
    vision = {"depth": 24, "hidden_size": 1024, "intermediate_size": 4096, "num_heads": 16}
    vision |= {"out_hidden_size": 2048, "deepstack_visual_indexes": [5, 11, 17]}
    tiny_models.save_qwen_vl(folder, byte_tokenizer(), *((text, vision) if full else ()))


def open_clip_model(folder, full):
    config = open_clip.get_model_config("ViT-H-14")
    if not full:
        config["embed_dim"] = 32
        config["vision_cfg"] |= {"layers": 1, "width": 80, "image_size": 28}
        config["text_cfg"] |= {"layers": 2, "width": 32, "heads": 2}
    folder.mkdir()
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")


def clip(folder, full):
    """Long-CLIP L/14."""
    text = {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12}
    vision = {"hidden_size": 1024, "intermediate_size": 4096, "num_attention_heads": 16}
    text, vision = text | {"num_hidden_layers": 12}, vision | {"num_hidden_layers": 24}
    tiny_models.save_long_clip(folder, *((text, vision, 224) if full else ()))


def dino(folder, full):
    config = transformers.Dinov2Config(**{} if full else TOWER)
    transformers.Dinov2Model(config).save_pretrained(folder)
    transformers.BitImageProcessor().save_pretrained(folder)


def _bert(model_class):
    def save(folder, full):
        vocabulary = tiny_models.save_bert(folder).vocab_size
        config = transformers.BertConfig(**{} if full else TOWER, vocab_size=vocabulary)
        model_class(config).save_pretrained(folder)

    return save


def detr(folder, full):
    small = {"hidden_sizes": [8] * 4, "depths": [1] * 4, "embedding_size": 8}
    backbone = transformers.ResNetConfig(**{} if full else small, out_features=["stage4"])
    layers = {} if full else {"encoder_layers": 1, "decoder_layers": 1, "d_model": 32}
    config = transformers.DetrConfig(
        backbone_config=backbone, id2label={0: "clock", 1: "stop sign"}, **layers
    )
    transformers.DetrForObjectDetection(config).save_pretrained(folder)


def grounding_dino(folder, full):
    tiny_models.save_grounding_dino(folder)
    if full:
        config = transformers.GroundingDinoConfig()
        transformers.GroundingDinoForObjectDetection(config).save_pretrained(folder)


def sam(folder, full):
    small = {**TOWER, "mlp_dim": 32, "num_hidden_layers": 1, "global_attn_indexes": []}
    config = transformers.SamConfig(vision_config={} if full else small)
    transformers.SamModel(config).save_pretrained(folder)


def ranker(folder, full):
    """GPT-2 large."""
    sizes = {"n_embd": 1280, "n_layer": 36, "n_head": 20} if full else {}
    tiny_models.save_trained(folder, byte_tokenizer(), "ranker", **sizes)


def pipeline(folder, full):
    """SD1.5's UNet, which is where the attention is."""
    tiny_models.save_pipeline(folder, "SD15")
    if full:
        unet = diffusers.UNet2DConditionModel(sample_size=64, cross_attention_dim=tiny_models.WIDTH)
        unet.save_pretrained(folder / "unet")


SAVERS = {
    each.__name__: each
    for each in (language_model, open_clip_model, clip, dino, detr, grounding_dino, sam)
} | {
    "ranker": ranker,
    "pipeline": pipeline,
    "sentences": _bert(transformers.BertModel),
    "emotions": _bert(transformers.BertForSequenceClassification),
    "entities": _bert(transformers.BertForTokenClassification),
}


def saved(name, parent, full):
    if not (parent / name).exists():
        torch.manual_seed(0)
        SAVERS[name](parent / name, full)
    return name
