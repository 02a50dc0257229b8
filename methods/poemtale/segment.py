"""Entity Plus Emotion (EPE) segmentation, section 5.1 of the paper."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import groupby, pairwise
from typing import Any

import regex

from ...core import limits
from ...core.errors import InputError
from ...core.protocols import LineTagger, LineTags
from ...core.words import words
from .boundaries import choose_cuts
from .lines import CLAUSE_END, SENTENCE_END, Line
from .poem import PROSE_WORDS, read_poem
from .settings import SegmentSettings

# A cut is worth the sum of the signs that speak for it, less the threshold.
_STANZA = 1.1
_SENTENCE = 0.5
_CLAUSE = 0.25
_TURN = 0.4
_EMOTION = 0.3
_ENTITY = 0.15
_INSIDE_LINE = -0.4
_THRESHOLD = 1.0
_ASKED_FOR = 1e9
# Tags of single lines are noisy, so a cut compares this many lines on either side.
_CONTEXT_LINES = 2
_WORDS_PER_LINE = 9
_LONGEST_UNIT_CHARACTERS = 400

_TURN_WORD = regex.compile(r"\W*(?:but|yet|then|now|and yet|and now|and then)\b", regex.IGNORECASE)
_SENTENCE_START = regex.compile(
    r"""(?<=[.!?…]["'’”»)]* )(?<!\b(?:Mr|Mrs|Ms|Dr|St|\p{Lu})\. )(?!\p{Ll})"""
    r"|(?<=[。！？][」』”）]*)(?![」』”）。！？]|$)"
)
_PIECE = regex.compile(rf".{{1,{_LONGEST_UNIT_CHARACTERS}}}(?: |$)|.{{{_LONGEST_UNIT_CHARACTERS}}}")


@dataclass(frozen=True)
class Segment:
    first_line: int
    last_line: int
    text: str
    emotion: str
    entities: tuple[str, ...]


@dataclass(frozen=True)
class Segmentation:
    title: str
    segments: tuple[Segment, ...]
    tagger: str
    units: tuple[Line, ...]
    """What was tagged: lines of verse, and sentences of prose."""
    tags: tuple[LineTags, ...]
    breaks: tuple[Line, ...]
    starts: tuple[int, ...]
    """The first unit of each segment."""
    settings: SegmentSettings

    @property
    def notes(self) -> list[str]:
        """How the lines were read that reach neither a panel nor the heading."""
        listed = ", ".join(f"{line.text} (line {line.number})" for line in self.breaks)
        return [f"Read as breaks between stanzas: {listed}"] if listed else []

    def report(self) -> dict[str, Any]:
        return {
            "title": self.title,
            "notes": self.notes,
            "tagger": self.tagger,
            "segments": [asdict(segment) for segment in self.segments],
            "lines": [
                {
                    "line": unit.number,
                    "emotion": tags.emotion,
                    "confidence": round(tags.emotions[tags.emotion], 3),
                    "entities": sorted(tags.entities),
                    "truncated": tags.truncated,
                }
                for unit, tags in zip(self.units, self.tags, strict=True)
            ],
        }


def segment_poem(
    text: str, tagger: LineTagger, settings: SegmentSettings | None = None
) -> Segmentation:
    """Cut a poem into the segments that become its panels."""
    settings = settings or SegmentSettings()
    check_settings(settings)
    poem = read_poem(text)
    units = [unit for line in poem.lines for unit in _units(line, len(poem.lines), settings)]
    _check(settings, len(units))
    if 0 < settings.panels <= (marks := sum(unit.is_cut for unit in units[1:])):
        raise InputError(f"The poem's cut marks make {marks + 1} panels. Raise panels, or set 0.")
    tags = tagger.tag([unit.text for unit in units])

    if settings.rule == "every_change":
        gains = [0.0, *(1.0 if _tags_differ(*pair) else -1.0 for pair in pairwise(tags))]
        bounds = None
    else:
        gains = [0.0, *(_cut_worth(units, tags, i) for i in range(1, len(units)))]
        bounds = (settings.min_lines, settings.max_lines)
    gains = [_ASKED_FOR if unit.is_cut else gain for unit, gain in zip(units, gains, strict=True)]
    sizes = [max(1, len(words(unit.text)) / _WORDS_PER_LINE) for unit in units]
    cuts = choose_cuts(gains, sizes, bounds, settings.panels)
    limits.check_limit(
        len(cuts), limits.PANELS, "panels", "Set the number of panels, or split the poem."
    )
    segments = [_segment(units[a:b], tags[a:b]) for a, b in pairwise([*cuts, len(units)])]
    return Segmentation(
        poem.title,
        tuple(segments),
        tagger.name,
        tuple(units),
        tuple(tags),
        poem.breaks,
        tuple(cuts),
        settings,
    )


def check_settings(settings: SegmentSettings) -> None:
    if settings.min_lines > settings.max_lines:
        raise InputError(
            f"min_lines ({settings.min_lines}) is above max_lines ({settings.max_lines}). "
            "Lower the first or raise the second."
        )


def _check(settings: SegmentSettings, units: int) -> None:
    if settings.panels > units:
        raise InputError(
            f"The poem cannot fill {settings.panels} panels: it has {units} lines or sentences. "
            f"Set panels to at most {units}, or to 0 to let the poem decide."
        )
    limits.check_limit(
        units, 2 * limits.POEM_LINES, "lines and sentences in the poem", "Split it into parts."
    )


def _units(line: Line, line_count: int, settings: SegmentSettings) -> Iterator[Line]:
    """A line of verse stays whole, unless more panels are asked for than there are lines."""
    is_prose = len(words(line.text)) >= PROSE_WORDS or len(line.text) > _LONGEST_UNIT_CHARACTERS
    if not is_prose and settings.panels <= line_count:
        yield line
        return
    sentences = _SENTENCE_START.split(line.text)
    pieces = [piece for sentence in sentences for piece in _PIECE.findall(sentence)]
    for place, piece in enumerate(pieces):
        yield Line(line.number, piece, 0) if place else replace(line, text=piece)


def _tags_differ(before: LineTags, after: LineTags) -> bool:
    return before.emotion != after.emotion or before.entities.keys() != after.entities.keys()


def _cut_worth(units: Sequence[Line], tags: Sequence[LineTags], index: int) -> float:
    ending = units[index - 1].text.rstrip()
    before, after = tags[max(0, index - _CONTEXT_LINES) : index], tags[index:][:_CONTEXT_LINES]
    return (
        _STANZA * units[index].gap
        + (_SENTENCE if SENTENCE_END.search(ending) else _CLAUSE * bool(CLAUSE_END.search(ending)))
        + _TURN * bool(_TURN_WORD.match(units[index].text))
        + _EMOTION * _distance(_mean_emotions(before), _mean_emotions(after)) / 2
        + _ENTITY * min(1.0, _distance(_entities(before), _entities(after)))
        + _INSIDE_LINE * (units[index].number == units[index - 1].number)
        - _THRESHOLD
    )


def _distance(a: dict[str, float], b: dict[str, float]) -> float:
    return sum(abs(a.get(key, 0) - b.get(key, 0)) for key in sorted(a | b))


def _mean_emotions(tags: Sequence[LineTags]) -> dict[str, float]:
    return {name: sum(t.emotions[name] for t in tags) / len(tags) for name in tags[0].emotions}


def _entities(tags: Sequence[LineTags]) -> dict[str, float]:
    kinds = {kind for t in tags for kind in t.entities}
    return {kind: max(t.entities.get(kind, 0) for t in tags) for kind in kinds}


def _segment(units: Sequence[Line], tags: Sequence[LineTags]) -> Segment:
    lines = [list(parts) for _, parts in groupby(units, lambda unit: unit.number)]
    text = "\n".join(
        "\n" * parts[0].gap + "".join(part.text for part in parts).strip() for parts in lines
    )
    emotions = _mean_emotions(tags)
    return Segment(
        first_line=units[0].number,
        last_line=units[-1].number,
        text=text.strip(),
        emotion=max(emotions, key=emotions.__getitem__),
        entities=tuple(sorted(_entities(tags))),
    )
