"""Which model does each job when the user names none."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    language_model: str
    text_embedder: str
    emotion_model: str
    entity_model: str


DEFAULT = Preset(
    language_model="Qwen/Qwen3-4B-Instruct-2507",
    text_embedder="zer0int/LongCLIP-GmP-ViT-L-14",
    emotion_model="j-hartmann/emotion-english-distilroberta-base",
    entity_model="dslim/bert-base-NER",
)
SMALL = Preset(
    language_model="HuggingFaceTB/SmolLM2-135M-Instruct",
    text_embedder="sentence-transformers/all-MiniLM-L6-v2",
    emotion_model="distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    entity_model="dslim/bert-base-NER",
)
PRESETS = {"default": DEFAULT, "small": SMALL}
