"""Emotion and named-entity tags for lines of text."""

from collections.abc import Iterator, Sequence

import torch

from ..core.protocols import LineTags, Runtime
from .pretrained import load_pretrained
from .store import find_model

_NO_ENTITY = "O"


class TransformersTagger:
    def __init__(self, emotion_model: str, entity_model: str, runtime: Runtime) -> None:
        from transformers import AutoModelForSequenceClassification as LineClassifier
        from transformers import AutoModelForTokenClassification as TokenClassifier

        self.name = f"{emotion_model} + {entity_model}"
        self._emotion = load_pretrained(
            LineClassifier,
            find_model(emotion_model, runtime),
            "the emotion model",
            runtime,
            architecture="ForSequenceClassification",
        )
        self._entity = load_pretrained(
            TokenClassifier,
            find_model(entity_model, runtime),
            "the entity model",
            runtime,
            architecture="ForTokenClassification",
        )
        self.location = str(self._entity.placement)

    @torch.no_grad()
    def tag(self, lines: Sequence[str]) -> list[LineTags]:
        distinct = list(dict.fromkeys(lines))
        emotions, entities = dict(self._emotions(distinct)), dict(self._entities(distinct))
        tags = {
            line: LineTags(emotions[i][0], entities[i][0], emotions[i][1] or entities[i][1])
            for i, line in enumerate(distinct)
        }
        return [tags[line] for line in lines]

    def _emotions(self, lines: list[str]) -> Iterator[tuple[int, tuple[dict[str, float], bool]]]:
        labels = self._emotion.model.config.id2label
        for indices, inputs, cut in self._emotion.batches(lines, self._emotion.max_tokens):
            rows = self._emotion.model(**inputs).logits.softmax(-1).tolist()
            for index, row, was_cut in zip(indices, rows, cut, strict=True):
                yield index, ({labels[k].lower(): p for k, p in enumerate(row)}, was_cut)

    def _entities(self, lines: list[str]) -> Iterator[tuple[int, tuple[dict[str, float], bool]]]:
        labels = self._entity.model.config.id2label
        device = self._entity.placement.device
        special = torch.tensor(self._entity.tokenizer.all_special_ids, device=device)
        for indices, inputs, cut in self._entity.batches(lines, self._entity.max_tokens):
            confidence, label = self._entity.model(**inputs).logits.softmax(-1).max(-1)
            confidence[torch.isin(inputs["input_ids"], special)] = 0
            rows = zip(indices, label.tolist(), confidence.tolist(), cut, strict=True)
            for index, token_labels, token_confidences, was_cut in rows:
                found: dict[str, float] = {}
                for k, p in zip(token_labels, token_confidences, strict=True):
                    kind = labels[k].rpartition("-")[2]  # B-PER and I-PER are both PER.
                    if kind != _NO_ENTITY and p > found.get(kind, 0):
                        found[kind] = p
                yield index, (found, was_cut)
