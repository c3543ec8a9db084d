"""How far a trial can be trusted, and whether it counts toward means and training."""

import math
from statistics import fmean

from gazestream.core.events import Quality, Validation
from gazestream.core.inputs import Target, TrialEnd
from gazestream.core.samples import Screen
from gazestream.pipeline.history import NEVER, History
from gazestream.pipeline.trial import Trial

INTERRUPTED = "interrupted"
"""The reason of a trial that was still open when the input ended."""
_MOSTLY = 0.5


class Accuracy:
    """The errors of the latest validation. It holds until the next one, or until the participant changes."""

    def __init__(self) -> None:
        self._errors_px: dict[Target, float] = {}  # By target, so that a retried request counts once.
        self._participant: str | None = None

    @property
    def px(self) -> float | None:
        return fmean(self._errors_px.values()) if self._errors_px else None

    def measure(self, target: Target, history: History, screen: Screen) -> Validation:
        if target.first:
            self._errors_px, self._participant = {}, None
        error_px = None
        if gaze := history.middle(target.start_us, target.t_us):
            error_px = math.hypot(gaze[0] - target.x_px, gaze[1] - target.y_px)
            self._errors_px[target] = error_px
        points = len(self._errors_px)
        return Validation(error_px, screen.degrees(error_px), points, self.px, screen.degrees(self.px))

    def meet(self, participant: str | None) -> None:
        if participant is not None:
            if self._participant not in (None, participant):
                self._errors_px = {}
            self._participant = participant


class Meter:
    """Counts a trial's samples and time, across changes of clock."""

    def __init__(self, history: History, start_us: int) -> None:
        self._history = history
        self._opening = history.tally(start_us, inclusive=False)
        self._from_us = start_us
        self._earlier_us = 0

    def new_clock(self) -> None:
        """Call before the history forgets the old clock. `resume` follows with the new clock's first time."""
        self._earlier_us = self.duration_us(self._history.newest_us)
        self._from_us = NEVER

    def resume(self, t_us: int) -> None:
        if self._from_us == NEVER:
            self._from_us = t_us

    def duration_us(self, end_us: int) -> int:
        return self._earlier_us + (0 if self._from_us == NEVER else max(end_us - self._from_us, 0))

    def quality(
        self, trial: Trial, end_us: int, screen: Screen, accuracy_px: float | None, sampled: bool
    ) -> Quality:
        tally = self._history.tally(end_us).since(self._opening)
        fixations, precision_px = trial.fixations, trial.precision_px
        off = sum(fixation.aoi is None and fixation.sentence is None for fixation in fixations)
        return Quality(
            samples=int(tally.samples),
            lost_samples=int(tally.lost),
            loss=tally.loss(self.duration_us(end_us)) if sampled else None,
            rate_hz=tally.rate_hz,
            precision_px=precision_px,
            precision_deg=screen.degrees(precision_px),
            fixations=len(fixations),
            off_layout=off / len(fixations) if fixations and trial.successor.areas else None,
            accuracy_px=accuracy_px,
            accuracy_deg=screen.degrees(accuracy_px),
        )


def exclusion(trial: Trial, end: TrialEnd, quality: Quality) -> str | None:
    causes = {
        "practice": trial.start.practice,
        "discarded": end.discard,
        INTERRUPTED: end.reason == INTERRUPTED,
        "lost": (quality.loss or 0) > _MOSTLY,
        "empty": quality.fixations == 0 or quality.off_layout == 1,
    }
    return next((cause for cause, holds in causes.items() if holds), None)
