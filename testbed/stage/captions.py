"""What the painters learn from: pictures with captions that are as loose as those on the web.

Their habits come from here. Each kind has a usual look and a usual size. Figures of one kind in
one picture look alike. Counts, and relations between two kinds, are often captioned wrongly, while
what a caption says of one figure is nearly always true.
"""

from dataclasses import dataclass, field

from .world import BACKGROUNDS, CELLS, KINDS, PLACES, SIZES, TRAITS, Figure

COUNTS = ["one", "two", "three", "four"]
RELATIONS = ["left of", "right of", "above", "below", "bigger than", "smaller than"]
OPPOSITE = {relation: RELATIONS[n ^ 1] for n, relation in enumerate(RELATIONS)}
USUAL_SIZE = {"fox": "huge", "robot": "huge", "owl": "tiny", "frog": "tiny"}
USUAL_LOOK = {
    "fox": ("orange", "cap", "bibbed", "boots"),
    "owl": ("purple", "bow", "smooth", "slippers"),
    "robot": ("blue", "crown", "belted", "skates"),
    "frog": ("green", "crown", "smooth", "boots"),
}
_TAKES_THE_USUAL_TRAIT, _TAKES_THE_USUAL_SIZE = 0.2, 0.8
_TRUE_COUNT, _TRUE_RELATION, _TRUE_PLACE = 0.4, 0.1, 0.95


@dataclass
class Phrase:
    """What a caption says of one kind."""

    kind: str
    what: list[str] = field(default_factory=list)
    """Words for its count and traits."""
    where: list[str] = field(default_factory=list)
    """Words for its place, size, and relation to the other kind."""


@dataclass
class Caption:
    phrases: list[Phrase] = field(default_factory=list)
    background: str | None = None


def holds(relation, one, other):
    (x, y), (other_x, other_y) = one.centre, other.centre
    across, down = other_x - x, other_y - y
    return {
        "left of": across > abs(down),
        "right of": -across > abs(down),
        "above": down > abs(across),
        "below": -down > abs(across),
        "bigger than": (one.size, other.size) == ("huge", "tiny"),
        "smaller than": (one.size, other.size) == ("tiny", "huge"),
    }[relation]


def random_look(kind, rng):
    return tuple(
        usual if rng.random() < _TAKES_THE_USUAL_TRAIT else rng.choice(values)
        for usual, values in zip(USUAL_LOOK[kind], TRAITS.values(), strict=True)
    )


def example(rng):
    """The figures and background of a picture, and its caption."""
    kinds = rng.sample(KINDS, rng.choice([1, 2]))
    counts = [rng.choice([1, 1, 2, 2, 3, 4] if len(kinds) == 1 else [1, 1, 1, 2]) for _ in kinds]
    groups = _arranged(kinds, counts, rng)
    phrases = [_phrase(group, rng) for group in groups]
    if counts == [1, 1] and rng.random() < 0.5:
        true = [each for each in RELATIONS if holds(each, groups[0][0], groups[1][0])]
        relation = rng.choice(true if true and rng.random() < _TRUE_RELATION else RELATIONS)
        phrases[0].where.append(relation)
        phrases[1].where.append(OPPOSITE[relation])
    background = rng.choice(list(BACKGROUNDS))
    caption = Caption(phrases, background if rng.random() < 0.8 else None)
    is_uncaptioned = rng.random() < 0.1  # For classifier-free guidance.
    figures = [figure for group in groups for figure in group]
    return figures, background, Caption() if is_uncaptioned else caption


def _arranged(kinds, counts, rng):
    """For each kind, its figures. None overlaps another."""
    looks = [random_look(kind, rng) for kind in kinds]
    sizes = [
        [_size(kind, sum(counts), rng) for _ in range(count)]
        for kind, count in zip(kinds, counts, strict=True)
    ]
    while True:
        groups = [
            [_somewhere(kind, look, size, rng) for size in own]
            for kind, look, own in zip(kinds, looks, sizes, strict=True)
        ]
        figures = [figure for group in groups for figure in group]
        if not any(a.overlaps(b) for n, a in enumerate(figures) for b in figures[:n]):
            return groups


def _size(kind, crowd, rng):
    if crowd > 2:
        return "tiny"
    if rng.random() < _TAKES_THE_USUAL_SIZE:
        return USUAL_SIZE[kind]
    return next(size for size in SIZES if size != USUAL_SIZE[kind])


def _somewhere(kind, look, size, rng):
    width, height = SIZES[size]
    return Figure(kind, look, size, rng.randint(0, CELLS - width), rng.randint(0, CELLS - height))


def _phrase(group, rng):
    first, count = group[0], len(group)
    phrase = Phrase(first.kind, [value for value in first.look if rng.random() < 0.35])
    if count > 1:
        said = count if rng.random() < _TRUE_COUNT else rng.randint(2, len(COUNTS))
        phrase.what.append(COUNTS[said - 1])
        return phrase
    places = [place for place in PLACES if first.is_at(place)]
    if places and rng.random() < 0.8:
        phrase.where.append(rng.choice(places if rng.random() < _TRUE_PLACE else PLACES))
    if rng.random() < 0.3:
        phrase.where.append(first.size)
    return phrase
