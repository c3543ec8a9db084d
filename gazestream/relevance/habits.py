"""How a reader read in their earlier trials, which is the yardstick for the next one."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from gazestream.core.samples import Floats
from gazestream.relevance.context import RELATIVE, TALLIES, measure, tally
from gazestream.relevance.visits import SENTENCE


class Habits(NamedTuple):
    """The number of sentences that someone has read, and the sums of their RELATIVE amounts."""

    sentences: int = 0
    sums: Floats = np.zeros(len(RELATIVE))


class Reader:
    """Keeps the habits of whoever is reading now.

    They begin anew whenever someone else takes a trial, as a recording's file does. So one participant's file
    gives the answers that were served.
    """

    def __init__(self) -> None:
        self._who: Hashable = None
        self._habits = Habits()

    def habits(self, who: Hashable) -> Habits:
        return self._habits if who == self._who else Habits()

    def add(self, who: Hashable, visits: Floats | None) -> None:
        """Take the visits of a trial that has ended, if it had any."""
        self._habits = self.habits(who)
        self._who = who
        if visits is None or not len(visits):
            return
        tallies = np.zeros((int(visits[:, SENTENCE].max()) + 1, TALLIES))
        tally(visits, tallies)
        amounts = np.empty((len(tallies), len(RELATIVE)))
        measure(tallies, amounts)
        self._habits = Habits(self._habits.sentences + len(amounts), self._habits.sums + amounts.sum(axis=0))
