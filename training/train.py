"""Section 2.3: supervised training of the rewriter and DPO of the ranker, both by TRL."""

import copy
import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ..backends.devices import weight_bytes
from ..backends.extras import needs_extra
from ..backends.pretrained import load_pretrained
from ..backends.store import find_model
from ..core.errors import InputError
from ..core.protocols import Runtime
from ..core.seeds import derive_seed
from ..core.trained import CARD_FILE, ModelCard
from .settings import RankerSettings, RewriterSettings

Rows = Sequence[Mapping[str, str]]
"""Examples with a prompt, and either a completion or a chosen and a rejected rewrite."""


@dataclass(frozen=True)
class Trained:
    folder: Path
    examples: int
    too_long: int
    epochs: float
    validation_loss: float | None


def train(
    rows: Rows,
    validation: Rows,
    target: Path,
    settings: RewriterSettings | RankerSettings,
    runtime: Runtime,
    seed: int,
) -> Trained:
    """The model appears in `target` once it is whole. A stopped run goes on from its last epoch."""
    with needs_extra("train", "Training"):
        from accelerate import PartialState
        from datasets import Dataset
        from transformers import AutoModelForCausalLM
        from trl import DPOTrainer, SFTTrainer  # noqa: F401
    if target.exists():
        raise InputError(f"{target} exists already. Give another --name, or delete it.")

    with PartialState(cpu=runtime.device.type == "cpu").local_main_process_first():
        folder = find_model(settings.base_model, runtime)
    loaded = load_pretrained(AutoModelForCausalLM, folder, "the base model", runtime)
    loaded.tokenizer.pad_token = loaded.tokenizer.pad_token or loaded.tokenizer.eos_token
    card = ModelCard(
        role="ranker" if isinstance(settings, RankerSettings) else "rewriter",
        max_length=settings.max_length,
        base_model=settings.base_model,
        examples=0,
    )
    kept, held_out = (_formatted(own, card, loaded.tokenizer) for own in (rows, validation))
    _check(len(rows), len(kept), len(held_out), settings)

    same_run = derive_seed(json.dumps([kept, held_out, settings.model_dump(), seed]))
    staging = target.with_name(f".{target.name}.{same_run:08x}.partial")
    _check_room(staging, loaded.model)
    parts = {
        "model": loaded.model.requires_grad_(True).train(),
        "processing_class": loaded.tokenizer,
        "train_dataset": Dataset.from_list(kept),
        "eval_dataset": Dataset.from_list(held_out) if held_out else None,
    }
    trainer = _trainer(parts, settings, _common(settings, staging, bool(held_out), runtime, seed))
    # The trainer's state is written last, so a checkpoint without it was cut short.
    whole = [state.parent for state in staging.glob("checkpoint-*/trainer_state.json")]
    latest = max(whole, key=lambda path: int(path.name.partition("-")[2]), default=None)
    trainer.train(resume_from_checkpoint=latest and str(latest))

    trainer.save_model(str(staging / "model"))
    if trainer.is_world_process_zero():
        card = card.model_copy(update={"examples": len(kept)})
        (staging / "model" / CARD_FILE).write_text(card.model_dump_json(indent=1), encoding="utf-8")
        (staging / "model" / "training_args.bin").unlink(missing_ok=True)  # It holds local paths.
        (staging / "model").rename(target)
        shutil.rmtree(staging)
    losses = [entry["eval_loss"] for entry in trainer.state.log_history if "eval_loss" in entry]
    loss = trainer.state.best_metric or (losses[-1] if losses else None)
    return Trained(target, len(kept), len(rows) - len(kept), trainer.state.epoch, loss)


def _formatted(rows: Rows, card: ModelCard, tokenizer: Any) -> list[dict[str, str]]:
    """An example that would be cut is left out, since it would teach rewrites that never end."""
    kept = []
    for row in rows:
        prompt = row["prompt"] + card.separator
        rewrites = {column: f" {text}" for column, text in row.items() if column != "prompt"}
        lengths = map(len, tokenizer([prompt + text for text in rewrites.values()]).input_ids)
        if max(lengths) < card.max_length:
            kept.append({"prompt": prompt, **rewrites})
    return kept


def _check(
    given: int, kept: int, held_out: int, settings: RewriterSettings | RankerSettings
) -> None:
    if not given:
        raise InputError(
            "The training split has no examples. They need prompts that passed, and for the ranker "
            "also ones that scored below 0. Collect more attempts."
        )
    if not kept:
        raise InputError(
            f"Every example has over {settings.max_length} tokens. Raise --max-length."
        )
    if isinstance(settings, RewriterSettings) and settings.patience and not held_out:
        raise InputError(
            "The validation split has no examples to stop early by. Collect attempts for more "
            "pairs of objects, or pass --patience 0."
        )


def _check_room(staging: Path, model: torch.nn.Module) -> None:
    """A checkpoint holds the weights and two optimiser states, and the result the weights again."""
    staging.mkdir(parents=True, exist_ok=True)
    saved = sum(file.stat().st_size for file in staging.rglob("*.*"))
    needed, free = 4 * weight_bytes(model) - saved, shutil.disk_usage(staging).free
    if needed > free:
        raise InputError(
            f"Training needs {needed / 1e9:.1f} GB in {staging.parent}, which has {free / 1e9:.1f} "
            "GB free. Make room, or give another --models folder."
        )


def _common(
    settings: RewriterSettings | RankerSettings,
    staging: Path,
    validates: bool,
    runtime: Runtime,
    seed: int,
) -> dict[str, Any]:
    return {
        "output_dir": str(staging),
        "learning_rate": settings.learning_rate,
        "per_device_train_batch_size": settings.batch_size,
        "per_device_eval_batch_size": settings.batch_size,
        "gradient_accumulation_steps": settings.accumulation,
        "num_train_epochs": settings.epochs,
        "max_length": settings.max_length,
        "eval_strategy": "epoch" if validates else "no",
        "save_strategy": "epoch" if settings.epochs > 1 else "no",
        "save_total_limit": 1,
        "seed": derive_seed(seed),
        "use_cpu": runtime.device.type == "cpu",
        # TRL turns these on, but short examples need neither, and a card may lack bfloat16.
        "gradient_checkpointing": False,
        "bf16": False,
        "dataloader_pin_memory": torch.cuda.is_available(),
        "report_to": "none",
    }


def _trainer(
    parts: dict[str, Any], settings: RewriterSettings | RankerSettings, common: dict[str, Any]
) -> Any:
    from transformers import EarlyStoppingCallback
    from trl import DPOConfig, DPOTrainer, SFTConfig, SFTTrainer

    if isinstance(settings, RankerSettings):
        own = settings.model_dump(include={"beta", "ref_model_mixup_alpha", "ref_model_sync_steps"})
        config = DPOConfig(**common, **own, sync_ref_model=True)
        return DPOTrainer(**parts, ref_model=copy.deepcopy(parts["model"]), args=config)
    stops = bool(settings.patience) and settings.epochs > 1
    best = {"load_best_model_at_end": True, "metric_for_best_model": "eval_loss"} if stops else {}
    callbacks = [EarlyStoppingCallback(settings.patience)] if stops else []
    return SFTTrainer(**parts, args=SFTConfig(**common, **best), callbacks=callbacks)
