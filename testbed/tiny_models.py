"""Real architectures built small, with random weights, saved as users' models are."""

import json
import string

import diffusers
import torch
import transformers

from prompt_atelier.core.trained import CARD_FILE, ModelCard

WIDTH = 32
TOWER = {
    "hidden_size": WIDTH,
    "intermediate_size": WIDTH,
    "num_attention_heads": 2,
    "num_hidden_layers": 2,
}


def clip_tokenizer(folder):
    """One token for each character."""
    symbols = [*string.ascii_lowercase, *string.digits, *string.punctuation]
    tokens = [*symbols, *(f"{s}</w>" for s in symbols), "<|startoftext|>", "<|endoftext|>"]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    return transformers.CLIPTokenizer.from_pretrained(folder, model_max_length=77)


def text_tower(tokenizer, **changes):
    ids = {
        f"{kind}_token_id": getattr(tokenizer, f"{kind}_token_id") for kind in ("bos", "eos", "pad")
    }
    return {**TOWER, **ids, "vocab_size": len(tokenizer), **changes}


def save_long_clip(folder, text=TOWER, vision=TOWER, side=28):
    """Like the published Long-CLIP: 248 positions in the weights, and 77 in the config."""
    torch.manual_seed(0)
    tokenizer = clip_tokenizer(folder)
    config = transformers.CLIPConfig(
        text_config=text_tower(tokenizer, **text, max_position_embeddings=248),
        vision_config={**vision, "image_size": side, "patch_size": 14},
        projection_dim=24,
    )
    model = transformers.CLIPModel(config).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    square = {"size": {"shortest_edge": side}, "crop_size": side}
    transformers.CLIPImageProcessor(**square).save_pretrained(folder)
    saved = folder / "config.json"
    saved.write_text(saved.read_text().replace('embeddings": 248', 'embeddings": 77'))
    return model, tokenizer


def save_qwen_vl(folder, tokenizer, text_sizes=(), vision_sizes=()):
    marks = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>", "<|video_pad|>"]
    tokenizer.add_special_tokens({"additional_special_tokens": marks})
    start, image, end, video = tokenizer.convert_tokens_to_ids(marks)
    rope = {"rope_type": "default", "mrope_section": [4, 2, 2], "mrope_interleaved": True}
    text = {**TOWER, "num_key_value_heads": 1, "head_dim": 16, "vocab_size": len(tokenizer)}
    vision = {"depth": 1, "hidden_size": WIDTH, "intermediate_size": WIDTH, "num_heads": 2}
    config = transformers.Qwen3VLConfig(
        text_config={**text, "rope_scaling": rope} | dict(text_sizes),
        vision_config={**vision, "out_hidden_size": WIDTH, "deepstack_visual_indexes": [0]}
        | dict(vision_sizes),
        vision_start_token_id=start,
        image_token_id=image,
        vision_end_token_id=end,
        video_token_id=video,
    )
    transformers.Qwen3VLForConditionalGeneration(config).save_pretrained(folder)
    template = (
        "{% for m in messages %}{{ m.role }}: {% for part in m.content %}"
        "{{ part.text if part.type == 'text' else '" + "".join(marks[:3]) + "' }}"
        "{% endfor %}\n{% endfor %}assistant: "
    )
    transformers.Qwen3VLProcessor(
        image_processor=transformers.Qwen2VLImageProcessor(patch_size=16),
        video_processor=transformers.Qwen3VLVideoProcessor(),
        tokenizer=tokenizer,
        chat_template=template,
    ).save_pretrained(folder)


def save_pipeline(folder, family):
    torch.manual_seed(0)
    is_xl = family == "SDXL"
    tokenizer = clip_tokenizer(folder / "vocabulary")
    text = transformers.CLIPTextConfig(**text_tower(tokenizer, projection_dim=WIDTH))
    xl_unet = {
        "use_linear_projection": True,
        "addition_embed_type": "text_time",
        "addition_time_embed_dim": 8,
        "projection_class_embeddings_input_dim": WIDTH + 6 * 8,
    }
    parts = {
        "tokenizer": tokenizer,
        "text_encoder": transformers.CLIPTextModel(text),
        "scheduler": diffusers.EulerDiscreteScheduler(steps_offset=1),
        "vae": diffusers.AutoencoderKL(
            block_out_channels=(32,) * 4,
            down_block_types=("DownEncoderBlock2D",) * 4,
            up_block_types=("UpDecoderBlock2D",) * 4,
        ),
        "unet": diffusers.UNet2DConditionModel(
            sample_size=8,
            block_out_channels=(32, 64),
            layers_per_block=1,
            down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
            up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
            cross_attention_dim=WIDTH * (1 + is_xl),
            **(xl_unet if is_xl else {}),
        ),
    }
    # At their initial size, the attention layers would hardly show in the picture.
    for name, weight in parts["unet"].named_parameters():
        if ".attentions." in name and weight.ndim > 1:
            weight.data *= 3
    if is_xl:
        second = transformers.CLIPTextModelWithProjection(text)
        pipeline = diffusers.StableDiffusionXLPipeline(
            **parts, text_encoder_2=second, tokenizer_2=tokenizer
        )
    else:
        pipeline = diffusers.StableDiffusionPipeline(
            **parts, safety_checker=None, feature_extractor=None, requires_safety_checker=False
        )
    pipeline.save_pretrained(folder)
    return folder


def save_bert(folder):
    """One token for each letter."""
    folder.mkdir(parents=True, exist_ok=True)
    letters = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    # Grounding DINO has the real ids of [CLS], [SEP], the full stop and "?" built in.
    tokens = ["[PAD]", "[UNK]", "[MASK]", *letters]
    tokens += [f"[unused{n}]" for n in range(len(tokens), 1030)]
    tokens[101], tokens[102], tokens[1012], tokens[1029] = "[CLS]", "[SEP]", ".", "?"
    (folder / "vocab.txt").write_text("\n".join(tokens))
    config = transformers.BertConfig(**TOWER, vocab_size=len(tokens))
    config.save_pretrained(folder)
    transformers.BertTokenizerFast.from_pretrained(folder).save_pretrained(folder)
    return config


def save_grounding_dino(folder):
    torch.manual_seed(0)
    swin = {"embed_dim": 8, "depths": [1] * 4, "num_heads": [1] * 4, "out_indices": [2, 3, 4]}
    sizes = {
        f"{part}_{what}": n
        for part in ("encoder", "decoder")
        for what, n in (("layers", 1), ("ffn_dim", WIDTH), ("attention_heads", 4))
    }
    config = transformers.GroundingDinoConfig(
        backbone_config=transformers.SwinConfig(**swin),
        text_config=save_bert(folder).to_dict(),
        d_model=WIDTH,
        num_queries=12,
        **sizes | {"decoder_layers": 2},
    )
    model = transformers.GroundingDinoForObjectDetection(config).eval()
    model.save_pretrained(folder)
    return model


def save_trained(folder, tokenizer, role, **sizes):
    """A GPT-2 with random weights, as the train command saves one."""
    torch.manual_seed(0)
    config = transformers.GPT2Config(**sizes or {"n_embd": WIDTH, "n_layer": 2, "n_head": 2})
    model = transformers.GPT2LMHeadModel(config).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    card = ModelCard(role=role, max_length=64, base_model="none", examples=0)
    (folder / CARD_FILE).write_text(card.model_dump_json())
    return model
