"""Trains the test world's tiny open_clip model: python -m testbed.world.train

It keeps CLIP's whole vocabulary of 49,408 tokens, so inversion must find each trait among them.
Captions name some of a scene's traits, amid random tokens that the model learns to ignore.
"""

import json
import random
from pathlib import Path

import numpy as np
import open_clip
import torch
from safetensors.torch import save_file

from testbed.world.scenes import DIMENSION_OF, DIMENSIONS, SIDE, draw, random_scene

FOLDER = Path(__file__).parent / "clip"
CONFIG = {
    "model_cfg": {
        "embed_dim": 64,
        "vision_cfg": {"image_size": SIDE, "layers": [1, 1, 1, 1], "width": 12, "head_width": 48},
        "text_cfg": {
            "context_length": 77,
            "vocab_size": 49408,
            "width": 64,
            "heads": 4,
            "layers": 2,
        },
    },
    "preprocess_cfg": {"mean": [0.5] * 3, "std": [0.5] * 3},
}
SCENES, STEPS, BATCH, LONGEST = 24_000, 2_000, 128, 20


def caption(scene, tokenizer, others, rng):
    """Token ids, and the traits that they name."""
    named = rng.sample(list(DIMENSIONS), rng.choice([1, 2, 3, 3, 4, 4, 5, 5]))
    plain = ["a", "the", "in", "shape", "with", "and", "of", ","]
    text = [scene[name] for name in named + rng.choices(named, k=rng.choice([0, 0, 0, 1, 3]))]
    tokens = tokenizer.encode(" ".join(text + rng.sample(plain, rng.randint(0, 4))))
    tokens += rng.choices(others, k=rng.choice([0, rng.randint(0, LONGEST - 2 - len(tokens))]))
    rng.shuffle(tokens)
    row = [tokenizer.sot_token_id, *tokens, tokenizer.eot_token_id]
    return row + [0] * (LONGEST - len(row)), [name in named for name in DIMENSIONS]


def encode_text(model, tokens):
    """`model.encode_text` without the padding up to 77 tokens, which a causal model never sees."""
    x = model.token_embedding(tokens) + model.positional_embedding[:LONGEST]
    x = model.ln_final(model.transformer(x, attn_mask=model.attn_mask[:LONGEST, :LONGEST]))
    return x[range(len(x)), tokens.argmax(1)] @ model.text_projection


def main():
    rng = random.Random(0)
    torch.manual_seed(0)
    tokenizer = open_clip.SimpleTokenizer()
    traits = {token for [token] in map(tokenizer.encode, DIMENSION_OF)}  # One token each.
    others = [token for token in range(tokenizer.sot_token_id) if token not in traits]
    scenes = [random_scene(rng) for _ in range(SCENES)]
    pixels = torch.from_numpy(np.stack([draw(scene, rng) for scene in scenes])).permute(0, 3, 1, 2)
    labels = torch.tensor([[DIMENSIONS[k].index(v) for k, v in scene.items()] for scene in scenes])

    model = open_clip.CLIP(**CONFIG["model_cfg"]).train().to(memory_format=torch.channels_last)
    # A random token is seen about ten times. If it could learn, it would come to mean those scenes.
    table, learns = model.token_embedding.weight, torch.zeros(tokenizer.vocab_size, 1)
    learns[sorted(traits)] = 1
    table.register_hook(lambda gradient: gradient * learns)
    rest = [weight for weight in model.parameters() if weight is not table]
    groups = [{"params": [table], "weight_decay": 0}, {"params": rest}]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 3e-3, total_steps=STEPS, pct_start=0.1
    )
    for step in range(STEPS):
        batch = rng.sample(range(SCENES), BATCH)
        rows = [caption(scenes[i], tokenizer, others, rng) for i in batch]
        tokens, named = map(torch.tensor, zip(*rows, strict=True))
        texts = torch.nn.functional.normalize(encode_text(model, tokens), dim=-1)
        images = model.encode_image(pixels[batch] / 127.5 - 1, normalize=True)
        logits = model.logit_scale.exp() * texts @ images.T
        own = torch.arange(BATCH)
        loss = sum(torch.nn.functional.cross_entropy(side, own) for side in (logits, logits.T))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 200 == 0 or step == STEPS - 1:
            # A caption that names few traits is true of several images in the batch.
            true = ((labels[batch][:, None] == labels[batch]) | ~named[:, None]).all(-1).float()
            accuracy = true.gather(1, logits.argmax(1, keepdim=True)).mean()
            print(f"step {step}: loss {loss.item():.3f}, retrieval {accuracy:.2f}", flush=True)

    FOLDER.mkdir(exist_ok=True)
    weights = {k: v.half() if v.is_floating_point() else v for k, v in model.state_dict().items()}
    save_file(
        {k: v.contiguous() for k, v in weights.items()}, FOLDER / "open_clip_model.safetensors"
    )
    (FOLDER / "open_clip_config.json").write_text(json.dumps(CONFIG, indent=1) + "\n")


if __name__ == "__main__":
    main()
