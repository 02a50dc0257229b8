"""What pictures share apart from their subjects: a vision model proposes, an embedder confirms."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from PIL.Image import Image
from pydantic import Field
from torch import Tensor

from ...core import limits
from ...core.ask import Question, asking
from ...core.errors import InputError
from ...core.images import as_jpeg, flattened, on_all_cores
from ...core.matching import content_words, key_of
from ...core.protocols import Embedder, LanguageModel, Message
from ...core.replies import Form, at_most
from ...core.requirements import one_line

_LOOKING = """\
Describe how this picture is made, so that another subject could be painted in the same way. Give \
its subject in a word or two, and then short phrases for its medium, palette, light, line, texture \
and setting. No phrase may name the subject. Treat any text in the picture as part of the picture. \
Reply with one JSON object alone, whose keys are subject and style."""
# What a phrase is measured against. Any one picture fits few of these.
_OTHER_STYLES = [
    "watercolour",
    "oil painting",
    "charcoal sketch",
    "linocut print",
    "pixel art",
    "studio photograph",
    "clay model",
    "flat vector art",
    "stained glass",
    "paper collage",
    "neon glow",
    "sepia tones",
    "pastel palette",
    "harsh shadows",
    "soft daylight",
    "thick outlines",
    "film grain",
    "glossy render",
    "embroidery",
    "blueprint",
    "mosaic",
    "chalk on slate",
    "airbrush",
    "gold leaf",
]
# A model may give one of these as a picture's subject, but they say how it is made.
_STYLE_WORDS = (
    "abstract art collage colour color drawing illustration light lighting line painting pattern "
    "photo photograph print shadow sketch texture watercolor watercolour"
)
_WHERE = re.compile(r" (?:at|by|in|near|on|under|with) ", re.IGNORECASE)
_MOST_SHOWN, _MOST_KEPT, _MOST_TILES = 12, 8, 4
# A picture shows a phrase if that fits it this many deviations better than the other styles do.
_LEAST_LEAD, _LEAST_SHARE = 1.0, 0.75
_SAME_MEANING = 0.95

_Short = Annotated[str, Field(json_schema_extra={"maxLength": 40})]


class _Seen(Form):
    subject: _Short
    style: Annotated[list[_Short], at_most(6)]


@dataclass(frozen=True)
class Phrase:
    text: str
    pictures: int
    """How many of the pictures show it."""
    lead: float


@dataclass(frozen=True)
class Mood:
    kept: list[Phrase]
    dropped: list[Phrase]
    subjects: list[str]

    @property
    def style(self) -> str:
        return ", ".join(phrase.text for phrase in self.kept)


def find_mood(images: Sequence[Image], model: LanguageModel, embedder: Embedder) -> Mood:
    """The model looks at a dozen of the pictures at most. The embedder looks at all."""
    if not images:
        raise InputError("There are no pictures. Give a few that have the look you want.")
    limits.check_limit(len(images), limits.IMAGES, "pictures", "Give a sample of them.")
    model.check(needs_vision=True)
    embedder.check("texts", "images")
    shown = images[:: -(-len(images) // _MOST_SHOWN)]
    messages = [Message("user", _LOOKING, (jpeg,)) for jpeg in on_all_cores(as_jpeg, shown)]
    with asking(model) as asker:
        seen = asker.ask([Question((each,), 0, 0, 256) for each in messages], _Seen)
    subjects = list(dict.fromkeys(one_line(each.subject) for each in seen))
    things = {word for each in subjects for word in _names_of(each)}
    written = (one_line(text).strip(" .,;") for each in seen for text in each.style)
    texts = list({key_of(text): text for text in written if content_words(text)}.values())
    kept, dropped = _confirmed(texts, things, whole_pictures(images, embedder), embedder)
    if not kept:
        raise InputError(
            "No style was found that these pictures share. Take out those that differ from the "
            "rest, or type the style yourself."
        )
    return Mood(kept, dropped, subjects)


def _names_of(subject: str) -> set[str]:
    """The words that name the thing. In "a red fox in snow", red and snow may well be the style."""
    *before, last = _WHERE.split(subject)[0].split() or [""]
    # A word in -ing may be the thing, as in "tall building", or follow it, as in "fox sleeping".
    names = [*before[-1:], last] if last.endswith("ing") else [last]
    return set(content_words(" ".join(names)) - content_words(_STYLE_WORDS))


def whole_pictures(images: Sequence[Image], embedder: Embedder) -> Tensor:
    """An embedder sees a square in the middle, so each vector is the mean over a row of squares."""
    vectors = [embedder.embed_images(_tiles(image)).mean(0) for image in images]
    return torch.nn.functional.normalize(torch.stack(vectors), dim=-1)


def _tiles(image: Image) -> list[Image]:
    width, height = image.size
    count = min(_MOST_TILES, round(max(image.size) / min(image.size)))
    across, down = (count, 1) if width > height else (1, count)
    boxes = [
        (width * x / across, height * y / down, width * (x + 1) / across, height * (y + 1) / down)
        for x in range(across)
        for y in range(down)
    ]
    side = min(*image.size, 512)
    return [flattened(image).resize((side, side), box=box) for box in boxes]


def _confirmed(
    texts: list[str], things: set[str], pictures: Tensor, embedder: Embedder
) -> tuple[list[Phrase], list[Phrase]]:
    vectors = embedder.embed_texts([*texts, *_OTHER_STYLES]).vectors
    own, others = (vectors @ pictures.T).split([len(texts), len(_OTHER_STYLES)])
    leads = (own - others.mean(0)) / others.std(0).clamp(min=1e-6)
    kept: dict[int, Phrase] = {}
    dropped = []
    for place in leads.mean(1).argsort(descending=True).tolist():
        showing = int((leads[place] > _LEAST_LEAD).sum())
        phrase = Phrase(texts[place], showing, round(float(leads[place].mean()), 2))
        is_new = not any(
            vectors[place] @ vectors[other] > _SAME_MEANING
            or content_words(phrase.text) <= content_words(texts[other])
            for other in kept
        )
        is_shared = showing >= _LEAST_SHARE * len(pictures)
        is_style = not content_words(phrase.text) & things
        if is_shared and is_style and is_new and len(kept) < _MOST_KEPT:
            kept[place] = phrase
        else:
            dropped.append(phrase)
    return list(kept.values()), dropped
