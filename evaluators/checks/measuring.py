"""Judges counts, colours, positions and sizes from the objects that were seen."""

import math
from dataclasses import dataclass
from itertools import product

from ...core.judging import Box, Finding
from .kinds import DIRECTIONS, Count, Relation, Thing
from .sighting import Seen, Sighting

# GenEval's rule for a position: boxes that mostly coincide have none, and it may be 60 degrees off.
_SLACK, _LEAST_COSINE = 0.1, 0.5


@dataclass(frozen=True)
class Outcome:
    finding: Finding
    nearness: float
    """From 0 to 1: how close the picture came."""


def outcome(
    line: str, passed: bool, found: str, nearness: float, seen: list[Seen] | None = None
) -> Outcome:
    sentence = f"{'Passes' if passed else 'Fails'} “{line}”: {found}."
    regions = [each.region for each in seen or ()]
    return Outcome(Finding(sentence, regions, passed), 1 if passed else nearness)


def measure_count(check: Count, sighting: Sighting) -> Outcome:
    """Counting takes sure boxes alone. That something is there at all needs less."""
    seen = sighting.objects(check.thing)
    count = sum(each.is_sure for each in seen)
    if not count:
        count = sum(each.is_likely for each in seen[:1])
    miss = max(check.least - count, 0 if check.most is None else count - check.most, 0)
    if check.thing.colour and check.least and not count:
        others = [each for each in sighting.candidates(Thing(check.thing.name)) if each.is_likely]
        if colours := " and ".join(dict.fromkeys(c for each in others for c in each.colours[:1])):
            return outcome(check.line, False, f"the {check.thing.name} is {colours}", 0.5, others)
    nearness = 1 / (1 + miss) if count else 0
    return outcome(check.line, not miss, f"found {count or 'none'}", nearness, seen[:count])


def measure_relation(check: Relation, sighting: Sighting) -> Outcome:
    subjects, others = map(sighting.candidates, check.things)
    pairs = [(a, b) for a, b in product(subjects, others) if a.box != b.box]
    if not pairs:
        missing = [
            str(t) for t, seen in zip(check.things, (subjects, others), strict=True) if not seen
        ]
        found = f"found no {' and no '.join(missing)}" if missing else "found only one object"
        return outcome(check.line, False, found, 0.1 * (2 - len(missing)), subjects + others)
    if check.relation in DIRECTIONS:
        return _position(check, pairs)
    largest = [max(sighting.outlined(seen), key=lambda s: s.area) for seen in (subjects, others)]
    ratio = largest[0].area / max(1, largest[1].area)
    lead = ratio if check.relation == "bigger than" else 1 / max(ratio, 1e-9)
    found = f"the {check.subject} covers {ratio:.2f} times the area of the {check.other}"
    return outcome(check.line, lead > 1, found, 0.3 + 0.7 * lead, largest)


def cosine_to(direction: str, box: Box, other: Box) -> float:
    """1 where `box` lies straight in that direction from `other`, and -1 where it is opposite."""
    offset, shortened = [], []
    for start, end in ((0, 2), (1, 3)):
        apart = (box[start] + box[end] - other[start] - other[end]) / 2
        slack = _SLACK * (box[end] - box[start] + other[end] - other[start])
        offset.append(apart)
        shortened.append(math.copysign(max(abs(apart) - slack, 0), apart))
    along = sum(a * b for a, b in zip(shortened, DIRECTIONS[direction], strict=True))
    return along / max(math.hypot(*offset), 1e-9)


def _position(check: Relation, pairs: list[tuple[Seen, Seen]]) -> Outcome:
    subject, other = max(pairs, key=lambda p: cosine_to(check.relation, p[0].box, p[1].box))
    cosines = {each: cosine_to(each, subject.box, other.box) for each in DIRECTIONS}
    passed = cosines[check.relation] > _LEAST_COSINE
    where = check.relation if passed else max(cosines, key=cosines.__getitem__)
    if cosines[where] <= _LEAST_COSINE:
        where = "in much the same place as"
    found = f"the {check.subject} is {where} the {check.other}"
    return outcome(check.line, passed, found, 0.6 + 0.4 * cosines[check.relation], [subject, other])
