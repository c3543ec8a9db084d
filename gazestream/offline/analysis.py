"""Runs the pipeline over a whole recording."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from gazestream.core.events import FixationEnd, TrialResult
from gazestream.core.inputs import Break, End, Entry, Source
from gazestream.core.layout import Layout
from gazestream.core.samples import Samples, Screen, to_us
from gazestream.core.settings import Settings
from gazestream.offline.selection import Selection
from gazestream.pipeline.history import BLOCK, FOREVER, History
from gazestream.pipeline.pipeline import Pipeline
from gazestream.pipeline.trial import Trial
from gazestream.recordings.recording import Recording

_STEPS_FOR_RATE = 50
_PUPIL_LAG_US = 500_000, 1_500_000


@dataclass
class AnalysedTrial:
    """`layouts` pairs each layout with the time from which it holds.

    `pupil_lag` has, for each fixation, the largest pupil 0.5 to 1.5 s after its start.
    """

    result: TrialResult
    layouts: list[tuple[float, Layout]]
    fixations: list[FixationEnd]
    pupil_lag: list[float | None]


@dataclass
class Analysis:
    """`fixations` has those outside trials too. Where a command came late, it agrees with the results."""

    trials: list[AnalysedTrial]
    fixations: list[FixationEnd]
    screen: Screen
    settings: Settings
    summary: dict[str, Any]
    selected_by: set[str]


def analyse(
    recording: Recording,
    settings: Settings | None = None,
    selection: Selection | None = None,
    file: str | None = None,
) -> Analysis:
    """Without `settings`, those that the recording stored serve."""
    settings = settings or recording.settings or Settings()
    selection = selection or Selection({})
    selected_by: set[str] = set()
    pipeline = Pipeline(settings, live=False)
    closed: deque[Trial] = deque()
    pipeline.on_trial = closed.append
    fixations: list[FixationEnd] = []
    trials: list[AnalysedTrial] = []
    pupil_lag: list[float | None] = []

    for entry in _entries(recording):
        if isinstance(entry, Break) and entry.new_clock:
            _measure_pupils(pipeline.history, fixations, pupil_lag, FOREVER)
        for event in pipeline.feed(entry):
            if isinstance(event, FixationEnd):
                fixations.append(event)
            elif isinstance(event, TrialResult):
                trial = closed.popleft()
                names = selection.names_of(event.trial, event.participant, event.trial_id, file)
                selected_by |= names
                event = replace(event, excluded=selection.verdict(names, event.excluded))
                if trial.revised:
                    _revise(fixations, trial.fixations, event.start_s)
                trials.append(AnalysedTrial(event, trial.layouts, trial.fixations, []))
        if isinstance(entry, Samples):
            _measure_pupils(pipeline.history, fixations, pupil_lag, pipeline.history.newest_us)
    _measure_pupils(pipeline.history, fixations, pupil_lag, FOREVER)

    lag_of = dict(zip(map(id, fixations), pupil_lag, strict=True))
    for analysed in trials:
        analysed.pupil_lag = [lag_of.get(id(fixation)) for fixation in analysed.fixations]
    totals = pipeline.history.totals()
    summary = {
        "samples": int(totals.samples),
        "lost_samples": int(totals.lost),
        "rate_hz": (totals.steps < _STEPS_FOR_RATE and recording.stated_rate_hz) or totals.rate_hz,
        "fixations": len(fixations),
        "trials": len(trials),
        "excluded": [
            {"trial": t.result.trial, "cause": t.result.excluded} for t in trials if t.result.excluded
        ],
        "notes": recording.notes,
    }
    return Analysis(trials, fixations, pipeline.screen, settings, summary, selected_by)


def _entries(recording: Recording) -> Iterator[Entry]:
    """The whole log, in blocks small enough that the history still holds what follows each fixation."""
    yield Source(recording.screen)
    for entry in recording.log:
        if isinstance(entry, Break) and entry.new_clock:
            yield Break()
        if isinstance(entry, Samples):
            yield from (entry[start : start + BLOCK] for start in range(0, len(entry), BLOCK))
        else:
            yield entry
    yield End()


def _measure_pupils(
    history: History, fixations: list[FixationEnd], pupil_lag: list[float | None], known_us: int
) -> None:
    """Extend `pupil_lag` over the fixations whose window has passed by `known_us`."""
    for fixation in fixations[len(pupil_lag) :]:
        start_us = to_us(fixation.start_s)
        if start_us + _PUPIL_LAG_US[1] > known_us:
            return
        pupil = history.measure(start_us + _PUPIL_LAG_US[0], start_us + _PUPIL_LAG_US[1])[2]
        pupil_lag.append(None if math.isnan(pupil) else pupil)


def _revise(pushed: list[FixationEnd], final: list[FixationEnd], start_s: float) -> None:
    """Replace the latest pushed fixations by the trial's own account of them."""
    by_start = {fixation.start_s: fixation for fixation in final}
    later_s = math.inf
    for i in reversed(range(len(pushed))):
        if not start_s <= pushed[i].start_s < later_s:
            return
        later_s = pushed[i].start_s
        pushed[i] = by_start.get(later_s) or replace(
            pushed[i], trial=None, aoi=None, sentence=None, word=None, line=None, line_confidence=None
        )
