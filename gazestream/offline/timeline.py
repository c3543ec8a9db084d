"""Says which trial each event belongs to. Its name cannot: names repeat, and commands may come late."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from gazestream.core.events import Blink, Saccade, TrialResult
from gazestream.core.samples import Floats

E = TypeVar("E")


@dataclass
class Timeline(Generic[E]):
    """Events of one kind in their order. `trials` has the place of each one's trial, or None."""

    events: list[E] = field(default_factory=list)
    trials: list[int | None] = field(default_factory=list)

    def add(self, event: E, trial: int | None = None) -> None:
        self.events.append(event)
        self.trials.append(trial)

    def claim(self, trial: int, own: Iterable[E], key: Callable[[E], Hashable]) -> list[int]:
        """Give the trial the latest free events that match its `own`, and return their places."""
        wanted = Counter(map(key, own))
        missing, places = wanted.total(), []
        for place in reversed(range(len(self.events))):
            if not missing:
                break
            if self.trials[place] is None and wanted[found := key(self.events[place])]:
                wanted[found] -= 1
                missing -= 1
                self.trials[place] = trial
                places.append(place)
        return places[::-1]


def claim_by_time(timeline: Timeline[Saccade] | Timeline[Blink], trial: int, result: TrialResult) -> None:
    """Give a trial that has just ended the events that began in it."""
    later_s, same_clock = math.inf, True
    for place in reversed(range(len(timeline.events))):
        event = timeline.events[place]
        same_clock = same_clock and event.start_s <= later_s
        later_s = event.start_s
        within = same_clock and event.start_s >= result.start_s
        if timeline.trials[place] is not None or not (within or event.trial == result.trial):
            return
        if not same_clock or event.start_s < result.end_s:
            timeline.trials[place] = trial


def across_reset_ms(times_s: Floats, first_start_s: float, result: TrialResult) -> Floats:
    """How far into a trial its events came, in their order, when the clock was reset during it.

    The trial began at `first_start_s` on the first clock, and the result's times are on the last. An event
    that could be on both clocks, or on neither, gets NaN.
    """
    duration_s = result.end_s - result.start_s
    on_first_s, on_last_s = times_s - first_start_s, times_s - result.start_s
    steps_back = np.cumsum(np.diff(times_s, prepend=-np.inf) < 0)
    fits_first = (steps_back == 0) & (on_first_s >= 0) & (on_first_s <= duration_s)
    fits_last = (steps_back == steps_back.max(initial=0)) & (on_last_s >= 0) & (on_last_s <= duration_s)
    since_s = np.select([fits_first & ~fits_last, fits_last & ~fits_first], [on_first_s, on_last_s], np.nan)
    return np.asarray(since_s * 1000, np.float64).round(3)
