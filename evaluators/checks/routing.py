"""Which model judges a check. Callers ask first, so that they load no model in vain."""

from collections.abc import Sequence

from ...core.errors import InputError
from ...core.protocols import Detector
from .kinds import Check, Count, Question, Relation
from .lines import bare_object


def may_need_detector(checks: Sequence[Check]) -> bool:
    """A bare name such as "cat" is read as a question, and may yet be one for the detector."""
    return any(
        isinstance(check, Count | Relation)
        or (isinstance(check, Question) and bare_object(check.line, lambda name: True))
        for check in checks
    )


def for_detector(check: Check, detector: Detector | None) -> Count | Relation | None:
    """The check as `detector` judges it, or None if it cannot."""
    if detector is None:
        return None
    if isinstance(check, Question) and detector.has_fixed_classes:
        return bare_object(check.line, detector.knows)
    if isinstance(check, Count | Relation) and not _unknown_names(check, detector):
        return check
    return None


def left_for_vision(checks: Sequence[Check], detector: Detector | None) -> list[Check]:
    return [check for check in checks if for_detector(check, detector) is None]


def refusal(check: Check, detector: Detector | None) -> InputError:
    """For a check that is left for a vision model, where there is none."""
    if not isinstance(check, Count | Relation):
        lack = "needs a vision model. Connect a language model that has vision"
    elif detector is None:
        lack = "needs a detector. Connect Load Detector"
    else:
        lack = (
            f"names {_unknown_names(check, detector)[0]!r}, which {detector.name} cannot find. "
            "Use Grounding DINO, which takes any English name, or a language model that has vision"
        )
    return InputError(
        f"The check {check.line!r} {lack}. Or reword it, as in: 3 apples, a teddy bear, "
        "no people, red umbrella, cup left of laptop, cup bigger than laptop."
    )


def _unknown_names(check: Count | Relation, detector: Detector) -> list[str]:
    return [thing.name for thing in check.things if not detector.knows(thing.name)]
