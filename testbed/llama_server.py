"""llama.cpp's server on loopback, with one of the small models converted to its format."""

import json
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress

import gguf
import torch
from safetensors.torch import load_file

# Pictures are shown at a quarter of the model's side, which takes seconds and not minutes.
SIDE = 128


def _finish(writer, architecture, blocks, weights, matrices="F32"):
    names = gguf.get_tensor_name_map(architecture, blocks)
    for name, weight in weights.items():
        kind = gguf.GGMLQuantizationType[matrices if weight.ndim == 2 else "F32"]
        data = gguf.quants.quantize(weight.float().numpy(), kind)
        writer.add_tensor(names.get_name(name, (".weight", ".bias")), data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _save_text_model(folder, config, weights, path, matrices):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in added else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(
        [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(ids["<|im_start|>"])
    writer.add_eos_token_id(ids.get("<end_of_utterance>", ids["<|im_end|>"]))
    settings = (folder / name for name in ("chat_template.json", "tokenizer_config.json"))
    template = next(file for file in settings if file.is_file())
    writer.add_chat_template(json.loads(template.read_bytes())["chat_template"])

    own = {
        k.replace("text_model.", ""): v
        for k, v in weights.items()
        if "vision_model" not in k and "connector" not in k
    }
    width = config["hidden_size"] // config["num_attention_heads"]
    for name in (name for name in own if name.endswith(("q_proj.weight", "k_proj.weight"))):
        # llama.cpp rotates neighbouring channels, and transformers the two halves of a head.
        own[name] = own[name].unflatten(0, (-1, 2, width // 2)).transpose(1, 2).flatten(0, 2)
    _finish(writer, gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"], own, matrices)


def _save_projector(config, weights, path):
    writer, vision = gguf.GGUFWriter(path, "clip"), config["vision_config"]
    blocks = sum(name.endswith("layer_norm1.weight") for name in weights)
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type("idefics3")
    writer.add_vision_image_size(SIDE)
    writer.add_vision_preproc_image_size(SIDE)
    writer.add_vision_patch_size(vision["patch_size"])
    writer.add_vision_embedding_length(vision["hidden_size"])
    writer.add_vision_feed_forward_length(4 * vision["hidden_size"])
    writer.add_vision_block_count(blocks)
    writer.add_vision_head_count(vision["num_attention_heads"])
    writer.add_vision_attention_layernorm_eps(1e-6)
    writer.add_vision_projection_dim(config["text_config"]["hidden_size"])
    writer.add_vision_projector_scale_factor(config["scale_factor"])
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    writer.add_vision_use_gelu(True)
    own = {k: v for k, v in weights.items() if "vision_model" in k or "connector" in k}
    places = "model.vision_model.embeddings.position_embedding.weight"
    own[places] = own[places].unflatten(0, (32, 32))[::4, ::4].flatten(0, 1)
    _finish(writer, gguf.MODEL_ARCH.MMPROJ, blocks, own)


def running_llama_server(program, folder, scratch, port):
    """With the vision model."""
    config, weights = _read(folder)
    # A build for any CPU runs 8-bit weights five times as fast as half precision.
    _save_text_model(folder, config["text_config"], weights, scratch / "text.gguf", "Q8_0")
    _save_projector(config, weights, scratch / "vision.gguf")
    options = ["--mmproj", "vision.gguf", "-c", "8192", "-np", "1", "-t", "1"]
    return _running(program, options, scratch, port)


def running_text_server(program, folder, scratch, port, slots):
    """In float32, on as many threads as torch has."""
    _save_text_model(folder, *_read(folder), scratch / "text.gguf", "F32")
    options = ["-c", str(2048 * slots), "-np", str(slots), "-t", str(torch.get_num_threads())]
    return _running(program, options, scratch, port)


def _read(folder):
    config = json.loads((folder / "config.json").read_bytes())
    return config, load_file(folder / "model.safetensors")


@contextmanager
def _running(program, options, scratch, port):
    command = [program, "-m", "text.gguf", "--offline", "--no-webui", *options]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with (scratch / "log.txt").open("wb") as log:
        process = subprocess.Popen(command, cwd=scratch, stdout=log, stderr=log)
    try:
        while process.poll() is None:
            with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/health", timeout=5):
                break
            time.sleep(0.2)
        assert process.poll() is None, (scratch / "log.txt").read_text()[-2000:]
        yield
    finally:
        process.kill()
        process.wait()
