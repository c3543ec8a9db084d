"""Puts a trial's result together: its scanpath, quality, markers, triggers and the analyses' parts."""

import math
from collections import deque
from collections.abc import Callable
from typing import TypeAlias

from msgspec.structs import replace

from gazestream.core.analysis import Ending
from gazestream.core.events import Event, MarkerEvent, Quality, TrialResult, Trigger
from gazestream.core.inputs import Review, TrialEnd, TrialStart
from gazestream.core.samples import to_s
from gazestream.pipeline.dwell import dwell_ms
from gazestream.pipeline.history import HISTORY_US
from gazestream.pipeline.quality import exclusion
from gazestream.pipeline.trial import TrialState

Overrule: TypeAlias = Callable[[TrialStart, str | None], str | None]

MAX_MOMENTS = 100_000
"""A result lists a trial's latest markers and triggers, up to this many. All of them are pushed."""


class Results:
    """Holds markers, triggers and reviews until their trial ends. They belong to it by their time."""

    def __init__(self, end_reason: str | None, overrule: Overrule | None) -> None:
        self._end_reason, self._overrule = end_reason, overrule
        self._moments: deque[MarkerEvent | Trigger] = deque(maxlen=MAX_MOMENTS)
        self._earlier: list[MarkerEvent | Trigger] = []  # The open trial's, from before a change of clock.
        self._bad: set[tuple[str | None, ...]] = set()

    def note(self, moment: MarkerEvent | Trigger, in_trial: bool) -> None:
        self._moments.append(moment)
        while not in_trial and self._moments[0].t_s < moment.t_s - to_s(HISTORY_US):
            self._moments.popleft()

    def review(self, review: Review) -> None:
        if review.bad:
            self._bad.add(_identity(review))
        else:
            self._bad.discard(_identity(review))

    def new_clock(self, trial: TrialState | None) -> None:
        if trial:
            self._earlier = self._moments_of(trial, math.inf)
        self._moments.clear()

    def finish(
        self, trial: TrialState, end: TrialEnd, quality: Quality, start_us: int, partial: bool
    ) -> list[Event]:
        """The analyses' last messages, and the result."""
        start, end_s, scanpath = trial.start, to_s(end.t_us), trial.scanpath
        reason = end.reason or self._end_reason
        excluded = exclusion(trial, end, quality, partial, _identity(start) in self._bad)
        if self._overrule:
            excluded = self._overrule(start, excluded)
        variables = start.variables | end.variables
        item = start.item if start.item is not None or "item" not in variables else str(variables["item"])
        fields, messages = trial.analyses.end(Ending(end, reason, excluded, partial, scanpath))
        moments = [replace(moment, trial=start.trial) for moment in self._moments_of(trial, end_s)]
        if not partial:
            self._earlier = []
            self._moments = deque((m for m in self._moments if m.t_s > end_s), MAX_MOMENTS)
        result = TrialResult(
            trial=start.trial,
            participant=start.participant,
            item=item,
            start_s=to_s(start_us),
            end_s=end_s,
            reason=reason,
            correct=end.correct,
            labels=end.labels,
            excluded=excluded,
            scanpath=scanpath,
            quality=quality,
            variables=variables,
            study=start.study,
            trial_id=start.trial_id,
            partial=partial,
            dwell_ms=dwell_ms(trial.stays),
            markers=[moment for moment in moments if isinstance(moment, MarkerEvent)],
            triggers=[moment for moment in moments if isinstance(moment, Trigger)],
            **fields,
        )
        return [*messages, result]

    def _moments_of(self, trial: TrialState, end_s: float) -> list[MarkerEvent | Trigger]:
        within = (moment for moment in self._moments if to_s(trial.from_us) <= moment.t_s <= end_s)
        return self._earlier + sorted(within, key=lambda moment: moment.t_s)


def _identity(trial: TrialStart | Review) -> tuple[str | None, ...]:
    return (trial.trial_id,) if trial.trial_id else (trial.participant, trial.trial)
