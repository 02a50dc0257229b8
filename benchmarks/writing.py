"""The local language model's tokens a second, against llama.cpp's server with 8 slots.

Both refine the same 8 stanzas for 3 rounds with SmolLM2-135M, in float32 on the same threads. The
rows on Qwen3-VL and on pictures compare with transformers' own cache and layers.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

from prompt_atelier.backends import local_model
from prompt_atelier.backends.embedder import load_embedder
from prompt_atelier.backends.endpoints import Endpoint
from prompt_atelier.backends.local_model import LocalModel
from prompt_atelier.backends.server_model import ServerModel
from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.backends.store import find_model
from prompt_atelier.core.images import as_jpeg
from prompt_atelier.core.presets import SMALL
from prompt_atelier.core.protocols import Embedder, LanguageModel, Message, Request
from prompt_atelier.methods.poemtale.refine import Story, refine_prompts
from prompt_atelier.methods.poemtale.settings import RefineSettings
from scripts.environment import find_llama_server, install_llama_server
from scripts.host import free_port
from testbed.fakes import Float32Runtime
from testbed.llama_server import running_text_server
from testbed.samples import STANZAS
from testbed.tiny_models import save_qwen_vl
from testbed.world.sizes import street

_SLOTS = 8
_FREE_TEXT = json.dumps({"type": "string", "minLength": 600})


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=7000)


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    install_llama_server()
    with tempfile.TemporaryDirectory() as scratch:
        runtime = Float32Runtime([*StandaloneRuntime().model_folders, Path(scratch)], "cpu")
        folder, port = find_model(SMALL.language_model, runtime), free_port()
        embedder = load_embedder(SMALL.text_embedder, runtime)
        ours = _refining(LocalModel(SMALL.language_model, runtime), embedder, arguments.seed)
        with running_text_server(find_llama_server(), folder, Path(scratch), port, _SLOTS):
            endpoint = Endpoint(base_url=f"http://127.0.0.1:{port}/v1", concurrency=_SLOTS)
            server = ServerModel("llama.cpp", endpoint, "any", runtime, True)
            theirs = _refining(server, embedder, arguments.seed)
        yield _row("SmolLM2-135M, against llama.cpp", ours, theirs)

        _save_qwen(Path(scratch, "qwen"), folder)
        instruction = Message("system", " ".join(STANZAS))
        texts = [(instruction, Message("user", verse)) for verse in STANZAS]
        requests = [Request(each, _FREE_TEXT, n, 1, 32) for n, each in enumerate(texts)]
        case = "Qwen3-VL-2B, 4 of its 28 layers with random weights, against transformers' cache"
        yield _row(case, *_both_ways("qwen", runtime, requests))

    jpegs = [as_jpeg(street(100 + n, 80)) for n in range(2)]
    questions = [f"Is there a {name}?" for name in ("clock", "sign", "dog", "car")]
    requests = [
        Request((Message("user", question, (jpeg,)),), _FREE_TEXT, 0, 1, 16)
        for jpeg in jpegs
        for question in questions
    ]
    case = "SmolVLM-256M, 4 questions on each of 2 pictures, against transformers' generate"
    yield _row(case, *_both_ways(SMALL.vision_language_model, runtime, requests))


def _refining(model: LanguageModel, embedder: Embedder, seed: int) -> float:
    """Reply tokens a second. A first short job warms the model up."""
    settings = RefineSettings(max_rounds=1, copy_guard=False)
    refine_prompts(Story(["A heron waits."], cast="Style: oil"), model, embedder, settings)
    story, settings = (
        Story(STANZAS, cast="Style: ink"),
        RefineSettings(max_rounds=3, copy_guard=False),
    )
    start = time.perf_counter()
    usage = refine_prompts(story, model, embedder, settings, seed=seed).usage
    return usage.reply_tokens / (time.perf_counter() - start)


def _both_ways(name: str, runtime: Float32Runtime, requests: Sequence[Request]) -> list[float]:
    ours = LocalModel(name, runtime)
    with patch.object(local_model, "prepare", return_value=False):
        plain = LocalModel(name, runtime)
    speeds = []
    for model in (ours, plain):
        start = time.perf_counter()
        with model.session() as chat:
            tokens = sum(reply.reply_tokens for _, reply in chat(requests))
        speeds.append(tokens / (time.perf_counter() - start))
    return speeds


def _save_qwen(folder: Path, tokenizer_folder: Path) -> None:
    from transformers import Qwen2TokenizerFast

    sizes = {"hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 4}
    sizes |= {"num_attention_heads": 16, "num_key_value_heads": 8, "head_dim": 128}
    rope = {"rope_scaling": {"rope_type": "default", "mrope_section": [24, 20, 20]}}
    tokenizer = Qwen2TokenizerFast.from_pretrained(tokenizer_folder)
    save_qwen_vl(folder, tokenizer, sizes | rope | {"vocab_size": 151_936})


def _row(case: str, ours: float, baseline: float) -> dict[str, Any]:
    speeds = {"ours_tokens_per_s": round(ours, 1), "baseline_tokens_per_s": round(baseline, 1)}
    return {"case": case, **speeds, "ratio": round(ours / baseline, 2)}
