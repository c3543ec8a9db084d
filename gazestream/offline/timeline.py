"""Says which trial each event belongs to. Its name cannot: names repeat, and commands may come late."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from gazestream.core.events import Blink, Saccade, TrialResult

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
