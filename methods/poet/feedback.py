"""Personalisation, section 3.3 of POET: from one round's feedback to a richer profile."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from PIL.Image import Image

from ...core import limits
from ...core.ask import Question, Usage, asking
from ...core.errors import InputError
from ...core.images import as_jpeg
from ...core.matching import key_of
from ...core.pictures import Picture
from ...core.protocols import LanguageModel
from .instructions import Comparison, comparing_messages
from .profile import Profile
from .settings import Feedback

_TEMPERATURE = 0.3
_PICTURES_IN_A_REQUEST = 4


@dataclass(frozen=True)
class Pick:
    """A picture that the artist likes or dislikes. Their own pictures have no prompt."""

    image: Image
    is_liked: bool
    prompt: str = ""


@dataclass(frozen=True)
class Learning:
    profile: Profile
    learnt: Profile
    """What this round added."""
    language_model: str
    usage: Usage

    def report(self) -> dict[str, Any]:
        return {
            "language_model": self.language_model,
            "usage": asdict(self.usage),
            "learnt": asdict(self.learnt),
            "profile": self.profile.text(),
        }


def learn_preferences(
    profile: Profile,
    prompt: str,
    rating: int,
    picks: Sequence[Pick],
    model: LanguageModel,
    seed: int = 0,
) -> Learning:
    """A `rating` of 0 is none. The model is asked only about picks."""
    limits.check_limit(len(picks), limits.PICKS, "picked pictures", "Pick fewer.")
    prompt = " ".join(prompt.split())
    groups = _groups(picks)
    questions = []
    for group in groups:
        pictures = [(each.is_liked, each.prompt, as_jpeg(each.image)) for each in group]
        questions.append(Question(comparing_messages(prompt, rating, pictures), seed, _TEMPERATURE))
    with asking(model) as asker:
        comparisons = asker.ask(questions, Comparison)

    liked, disliked, focus = [], [], []
    for group, seen in zip(groups, comparisons, strict=True):
        sides = {each.is_liked for each in group}
        liked += seen.liked if True in sides else []
        disliked += seen.disliked if False in sides else []
        focus += seen.groups
    # What both kinds of picture show says nothing about taste.
    shared = set(map(key_of, liked)) & set(map(key_of, disliked))
    likes, avoids = (
        tuple(e for e in side if key_of(e) not in shared) for side in (liked, disliked)
    )
    learnt = Profile(likes, avoids, tuple(focus), ratings=((rating, prompt),) if rating else ())
    return Learning(profile.updated(learnt), learnt, model.name, asker.usage)


def numbered_picks(feedback: Feedback, pictures: Sequence[Picture]) -> list[Pick]:
    """The picks that `feedback` gives by their place among `pictures`."""
    if feedback.most_liked == feedback.least_liked != 0:
        raise InputError(
            f"Picture {feedback.most_liked} is both the most and the least liked. Change one."
        )
    picks = []
    for number, is_liked in ((feedback.most_liked, True), (feedback.least_liked, False)):
        if number > len(pictures):
            raise InputError(f"There is no picture {number}. Give one from 1 to {len(pictures)}.")
        if number:
            picture = pictures[number - 1]
            picks.append(Pick(picture.image, is_liked, picture.job.prompt))
    return picks


def _groups(picks: Sequence[Pick]) -> list[list[Pick]]:
    """A few pictures for each request, with both kinds dealt evenly."""
    count = math.ceil(len(picks) / _PICTURES_IN_A_REQUEST)
    liked_first = sorted(picks, key=lambda each: not each.is_liked)
    return [liked_first[first::count] for first in range(count)]
