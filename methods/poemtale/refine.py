"""Multi-Stage Prompt Refinement (MSPR), section 5.2 of the paper, for all segments at once."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ...core import limits
from ...core.ask import Asker, Question, Usage, asking
from ...core.errors import InputError, ReplyError
from ...core.protocols import Embedder, LanguageModel, Progress
from ...core.seeds import derive_seed
from ...evaluators.alignment import Alignment, CopyMeter, TextAligner
from .cast import Cast, read_cast
from .casting import write_cast
from .instructions import Picture, describing_messages
from .settings import RefineSettings

# A description with at least this share of the poem's own phrases is a copy.
_COPY_SHARE = 0.5
_TASK = "Describing panels"


@dataclass(frozen=True)
class Story:
    """What is to be illustrated. `emotions` is empty, or has one entry for each verse."""

    verses: Sequence[str]
    emotions: Sequence[str] = ()
    cast: str = ""
    """In the form that `read_cast` reads. When blank, the language model writes it."""
    title: str = ""


@dataclass(frozen=True)
class Round:
    description: str
    score: float
    similarity: float
    copied: float
    rejected: bool
    truncated: bool


@dataclass(frozen=True)
class Panel:
    verse: str
    prompt: str
    characters: tuple[str, ...]
    best_round: int
    """Numbered from 1."""
    rounds: tuple[Round, ...]


@dataclass(frozen=True)
class Refinement:
    cast: Cast
    panels: tuple[Panel, ...]
    language_model: str
    embedder: str
    usage: Usage

    def report(self) -> dict[str, Any]:
        return {
            "language_model": self.language_model,
            "embedder": self.embedder,
            "usage": asdict(self.usage),
            "cast": self.cast.text(),
            "cast_notes": self.cast.notes,
            "panels": [asdict(panel) for panel in self.panels],
        }


def refine_prompts(
    story: Story,
    model: LanguageModel,
    embedder: Embedder,
    settings: RefineSettings | None = None,
    seed: int = 0,
    progress: Progress = lambda task, done, total: None,
) -> Refinement:
    """Write one image prompt for each verse. Each round asks about all open panels together."""
    settings = settings or RefineSettings()
    _check(story)
    cast = read_cast(story.cast, len(story.verses))
    with asking(model) as asker:
        cast = cast or written_cast(story, asker, settings, seed)
        wanted = range(len(story.verses))
        panels = describe_panels(story, cast, wanted, asker, embedder, settings, seed, progress)
    return Refinement(cast, tuple(panels), model.name, embedder.name, asker.usage)


def written_cast(story: Story, asker: Asker, settings: RefineSettings, seed: int) -> Cast:
    """The cast is asked for once and never scored, so it is sampled with more care."""
    return write_cast(story.verses, story.title, asker, settings.temperature / 2, seed)


def describe_panels(
    story: Story,
    cast: Cast,
    wanted: Sequence[int],
    asker: Asker,
    embedder: Embedder,
    settings: RefineSettings,
    seed: int,
    progress: Progress,
) -> list[Panel]:
    """The verses at the `wanted` places, each with the whole story as its context."""
    aligner, meter = TextAligner(embedder, story.verses), CopyMeter("\n".join(story.verses))
    histories: dict[int, list[Round]] = {index: [] for index in wanted}
    total = len(histories) * settings.max_rounds
    progress(_TASK, 0, total)
    while active := [i for i, h in histories.items() if not is_finished(h, settings)]:
        questions = [_question(story, cast, i, histories[i], settings, seed) for i in active]
        texts = [answer.description for answer in asker.ask(questions, Picture)]
        for i, text, alignment in zip(active, texts, aligner.align(active, texts), strict=True):
            histories[i].append(_score(text, alignment, meter.share(text), settings))
        unfinished = (h for h in histories.values() if not is_finished(h, settings))
        progress(_TASK, total - sum(settings.max_rounds - len(h) for h in unfinished), total)
    return [_panel(i + 1, story.verses[i], rounds, cast) for i, rounds in histories.items()]


def is_finished(rounds: Sequence[Round], settings: RefineSettings) -> bool:
    """The paper's stop rule: no gain worth the name in `patience` rounds in a row."""
    best, last_gain = float("-inf"), None
    for number, current in enumerate(rounds, 1):
        if not current.rejected and current.score > best + settings.min_gain:
            best, last_gain = current.score, number
    saturated = last_gain is not None and len(rounds) - last_gain >= settings.patience
    return saturated or len(rounds) >= settings.max_rounds


def _check(story: Story) -> None:
    limits.check_limit(len(story.verses), limits.PANELS, "segments", "Split the poem.")
    # Stanza breaks inside a segment may add a character to each line of the poem.
    most = limits.POEM_CHARACTERS + limits.POEM_LINES
    limits.check_limit(sum(map(len, story.verses)), most, "characters of verse", "Split the poem.")
    for number, verse in enumerate(story.verses or [""], 1):
        if not verse.strip():
            raise InputError(f"Segment {number} is empty. Give each panel a passage of text.")
    if story.emotions and len(story.emotions) != len(story.verses):
        raise InputError(
            f"There are {len(story.emotions)} emotions for {len(story.verses)} segments. "
            "Give one for each segment, or none."
        )


def _question(
    story: Story, cast: Cast, index: int, rounds: list[Round], settings: RefineSettings, seed: int
) -> Question:
    # Names alone: an edit to a look or the style then leaves every scene as it was.
    names = ", ".join(character.name for character in cast.present(index + 1))
    notes = [f"Mood: {story.emotions[index]}"] if story.emotions and story.emotions[index] else []
    notes += [f"Figures: {names}"] if names else []
    best = _best(rounds)
    draft = None if best is None else rounds[best].description
    copied = bool(rounds) and rounds[-1].rejected
    messages = describing_messages(story.verses, index, notes, draft, copied)
    return Question(messages, derive_seed(seed, index, len(rounds)), settings.temperature)


def _score(text: str, alignment: Alignment, copied: float, settings: RefineSettings) -> Round:
    """Similarity is highest for the verse itself, so only the share in new words earns it."""
    penalty = copied if settings.copy_guard else 0.0
    return Round(
        description=text,
        score=round(alignment.similarity - penalty * abs(alignment.similarity), 4),
        similarity=round(alignment.similarity, 4),
        copied=round(copied, 2),
        rejected=penalty >= _COPY_SHARE,
        truncated=alignment.truncated,
    )


def _best(rounds: Sequence[Round]) -> int | None:
    accepted = [index for index, current in enumerate(rounds) if not current.rejected]
    return max(accepted, key=lambda index: rounds[index].score, default=None)


def _panel(number: int, verse: str, rounds: list[Round], cast: Cast) -> Panel:
    best = _best(rounds)
    if best is None:
        raise ReplyError(
            f"The model only repeated the poem for panel {number}, in all {len(rounds)} rounds. "
            "Raise max_rounds, try another seed, or choose a stronger language model."
        )
    names = tuple(character.name for character in cast.present(number))
    prompt = cast.prompt(number, rounds[best].description)
    return Panel(verse, prompt, names, best + 1, tuple(rounds))
