"""The judge of a list of checks, for the subcommands that check pictures."""

from __future__ import annotations

import argparse
from functools import cached_property
from typing import TYPE_CHECKING

from ..core.presets import PRESETS
from ..core.protocols import LanguageModel, Runtime
from ..evaluators.checks.settings import CheckSettings
from . import options, size_options

if TYPE_CHECKING:
    from ..evaluators.checks.judge import CheckJudge
    from ..evaluators.finder import Finder


class Judges:
    """Each model is loaded when a check first needs it."""

    def __init__(
        self, arguments: argparse.Namespace, runtime: Runtime, vision_name: str | None
    ) -> None:
        self._arguments, self._runtime, self._vision_name = arguments, runtime, vision_name

    def __call__(self, text: str) -> CheckJudge:
        from ..evaluators.checks.judge import CheckJudge
        from ..evaluators.checks.kinds import Count, Relation
        from ..evaluators.checks.lines import read_checks
        from ..evaluators.checks.routing import left_for_vision, may_need_detector, refusal

        checks = read_checks(text)
        finder = self._finder if may_need_detector(checks) else None
        detector = finder.detector if finder else None
        left = left_for_vision(checks, detector)
        about_objects = [check for check in left if isinstance(check, Count | Relation)]
        if about_objects and not self._vision_name:
            # The preset's small model counts and places objects badly.
            raise refusal(about_objects[0], detector)
        outline_all = options.read_settings(self._arguments, CheckSettings).outline_all
        return CheckJudge(checks, finder, self._vision if left else None, outline_all)

    @cached_property
    def _finder(self) -> Finder:
        return size_options.make_finder(self._arguments, self._runtime)

    @property
    def _vision(self) -> LanguageModel:
        usual = f"local:{PRESETS[self._arguments.preset].vision_language_model}"
        return options.make_language_model(
            self._arguments, self._runtime, self._vision_name or usual
        )
