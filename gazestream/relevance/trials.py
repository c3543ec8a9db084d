"""Labelled trials, as training and evaluation take them, whatever file they came from."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gazestream.layout import Layout
from gazestream.reading.visits import UNKNOWN, Visits
from gazestream.relevance.classes import ClassName
from gazestream.samples import Floats

# The paper's 80 ms minimum, less an allowance for jitter: four intervals at 50 Hz can come to 79.6 ms.
MIN_FIXATION_MS = 75.0


class Look(NamedTuple):
    """A fixation on a word of the layout then in force. `end_s` counts from the trial's start."""

    sentence: str
    word: int
    duration_us: int
    end_s: float
    layout: Layout


@dataclass(frozen=True)
class Trial:
    """`looks` is not empty, and has none under the minimum. Sentences may lack a label.

    `groups` says what the trial can be held out by: always `trial`, and `item` and `participant` if known.
    `means` holds each sentence's mean word features.
    """

    looks: list[Look]
    labels: dict[str, ClassName]
    reason: str | None
    groups: dict[str, str]
    means: dict[str, Floats]

    def replay(self, reading: Visits) -> Iterator[Look]:
        """Feed the fixations to a reading that began on the first layout, pausing after each visit."""
        layout = self.looks[0].layout
        for look, following in pairwise([*self.looks, None]):
            assert look is not None
            if look.layout is not layout:
                reading.update(layout := look.layout)
            reading.add(look.sentence, look.word, look.duration_us)
            if following is None or following[:2] != look[:2]:
                yield look

    @cached_property
    def sentences(self) -> list[str]:
        """The names in the order in which they were first read, as `Visits` numbers them."""
        return list(dict.fromkeys(look.sentence for look in self.looks))

    @cached_property
    def visits(self) -> Floats:
        """All the visits. The last one's move is UNKNOWN."""
        visits = Visits(self.looks[0].layout, MIN_FIXATION_MS)
        for _ in self.replay(visits):
            pass
        return np.array([*visits.ended, visits.current(UNKNOWN)])
