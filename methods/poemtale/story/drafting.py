"""A poem and a scene list as drafts of a story."""

import json
from itertools import pairwise

from pydantic import ValidationError

from ....core.errors import InputError
from ....core.matching import key_of
from ..cast import Cast
from ..scenes import SceneList
from ..segment import Segmentation
from .document import Draft, DraftLine, Member


def poem_draft(found: Segmentation, cast: Cast | None = None) -> Draft:
    """Without the artist's `cast`, a language model writes one later."""
    cast, lines = cast or Cast("", ()), []
    for panel, (start, end) in enumerate(pairwise([*found.starts, len(found.units)]), 1):
        for n, unit in enumerate(found.units[start:end], start):
            is_same_line = n > 0 and unit.number == found.units[n - 1].number
            lines.append(
                DraftLine(
                    text=unit.text,
                    before="" if is_same_line else "\n\n" if unit.gap else "\n",
                    number=unit.number,
                    starts=n == start,
                    is_cut=unit.is_cut,
                    mood=found.segments[panel - 1].emotion,
                    direction=cast.directions.get(panel, ""),
                    members=[key_of(c.name) for c in cast.characters if c.panels is None],
                    listed=_listed_in(cast, panel),
                )
            )
    title, _, byline = found.title.partition("\n")
    cutting = found.settings.model_dump_json()
    return _draft(cast, lines).but(title=title, byline=byline, cutting=cutting)


def scenes_draft(listed: SceneList) -> Draft:
    cast = listed.given
    lines = [
        DraftLine(
            text=scene.caption,
            starts=True,
            scene=scene.scene,
            direction=cast.directions.get(panel, ""),
            members=list(map(key_of, scene.named)),
            listed=_listed_in(cast, panel),
        )
        for panel, scene in enumerate(listed.scenes, 1)
    ]
    return _draft(cast, lines)


def read_draft(report: str) -> Draft:
    try:
        return Draft.model_validate(json.loads(report)["draft"])
    except (ValueError, LookupError, TypeError, ValidationError):
        raise InputError("Connect the report of Segment Poem or Scene List to draft.") from None


def members_of(cast: Cast) -> list[Member]:
    members = {
        key_of(c.name): Member(
            id=key_of(c.name), name=c.name, look=c.look, other_names=[*c.other_names]
        )
        for c in cast.characters
    }
    return list(members.values())


def _draft(cast: Cast, lines: list[DraftLine]) -> Draft:
    return Draft(
        style=cast.style,
        cast=members_of(cast),
        lines=lines,
        listed={key_of(c.name): sorted(c.panels) for c in cast.characters if c.panels},
        directions={str(panel): text for panel, text in cast.directions.items()},
    )


def _listed_in(cast: Cast, panel: int) -> list[str]:
    return [key_of(c.name) for c in cast.characters if panel in (c.panels or ())]
