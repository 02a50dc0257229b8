"""The judge of a list of checks. It gives each to the detector or to the vision model."""

from collections.abc import Sequence
from statistics import fmean

from PIL.Image import Image

from ...core.ask import asking
from ...core.errors import InputError
from ...core.images import as_jpeg, on_all_cores
from ...core.judging import Verdict
from ...core.protocols import LanguageModel, Progress
from ..finder import Finder
from .kinds import Check, Count, Lettering, Question, Relation
from .looking import answer_questions, read_lettering
from .measuring import Outcome, measure_count, measure_relation
from .routing import for_detector, refusal
from .sighting import Sighting

# Small lettering needs more than the usual 512 pixels.
_SHOWN_SIDE, _READ_SIDE = 512, 1024


class CheckJudge:
    """A check that the given models cannot judge is refused here, before any picture exists."""

    def __init__(
        self,
        checks: Sequence[Check],
        finder: Finder | None = None,
        vision: LanguageModel | None = None,
        outline_all: bool = False,
        progress: Progress = lambda task, done, total: None,
    ) -> None:
        if not checks:
            raise InputError("There are no checks. Type one to a line, such as: 3 apples")
        self.checks, self._finder, self._vision = checks, finder, vision
        self._outline_all, self._progress = outline_all, progress
        self._detector = finder.detector if finder else None
        routed = [self._routed(check) for check in checks]
        self._measured = [each for each in routed if isinstance(each, Count | Relation)]
        self._questions = [each for each in routed if isinstance(each, Question)]
        self._lettering = [each for each in routed if isinstance(each, Lettering)]
        self.needs_vision = bool(self._questions or self._lettering)
        if vision and self.needs_vision:
            vision.check(needs_vision=True)

    def judge(self, images: Sequence[Image]) -> list[Verdict]:
        """The findings are in the order of the checks."""
        outcomes = []
        for done, image in enumerate(images):
            self._progress("Checking", done, len(images))
            outcomes.append(self._measure(image))
        if self._vision and self.needs_vision:
            side = _READ_SIDE if self._lettering else _SHOWN_SIDE
            jpegs = on_all_cores(lambda image: as_jpeg(image, side), images)
            with asking(self._vision) as asker:
                answers = answer_questions(self._questions, jpegs, asker)
                readings = read_lettering(self._lettering, jpegs, asker)
            lines = [each.line for each in self._questions]
            lines += [each.line for each in self._lettering]
            for own, answered, read in zip(outcomes, answers, readings, strict=True):
                own.update(zip(lines, answered + read, strict=True))
        return [self._verdict([own[check.line] for check in self.checks]) for own in outcomes]

    def _routed(self, check: Check) -> Check:
        """The check itself, or as a question where the detector cannot judge it."""
        if measured := for_detector(check, self._detector):
            return measured
        if self._vision is None:
            raise refusal(check, self._detector)
        return check.as_question if isinstance(check, Count | Relation) else check

    def _measure(self, image: Image) -> dict[str, Outcome]:
        if not (self._finder and self._measured):
            return {}
        things = [thing for check in self._measured for thing in check.things]
        sighting = Sighting(image, list(dict.fromkeys(t.name for t in things)), self._finder)
        if self._outline_all:
            for thing in things:
                sighting.outlined(sighting.candidates(thing))
        return {
            check.line: measure_count(check, sighting)
            if isinstance(check, Count)
            else measure_relation(check, sighting)
            for check in self._measured
        }

    def _verdict(self, outcomes: list[Outcome]) -> Verdict:
        findings = [each.finding for each in outcomes]
        score = fmean(bool(finding.passed) for finding in findings)
        listed = [
            {
                "check": check.line,
                "passed": finding.passed,
                "sentence": finding.sentence,
                "objects": [
                    {"name": region.label, "box": [round(side) for side in region.box or ()]}
                    for region in finding.regions
                ],
            }
            for check, finding in zip(self.checks, findings, strict=True)
        ]
        nearness = fmean(each.nearness for each in outcomes)
        return Verdict(score == 1, score, findings, nearness, {"findings": listed})
