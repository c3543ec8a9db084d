"""Labelled trials, as training and evaluation take them, whatever file they came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gazestream.core.layout import Layout
from gazestream.core.samples import Floats, Ints
from gazestream.relevance.classes import ClassName
from gazestream.relevance.visits import UNKNOWN, Visits

# The paper's 80 ms minimum, as it can be measured here: from first to last sample, which at 50 Hz loses up to
# 20 ms at each end. The rest allows for jitter in the stamps.
MIN_FIXATION_MS = 35.0
UNLABELLED = -1
_ROWS_PER_TRIAL = 2000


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

    def replay(self, reading: Visits, stride: int = 1) -> Iterator[Look]:
        """Feed a reading that began on the first layout, pausing after every `stride` visits."""
        layout, visits = self.looks[0].layout, 0
        for look, following in zip(self.looks, [*self.looks[1:], None], strict=True):
            if look.layout is not layout:
                reading.update(layout := look.layout)
            reading.add(look.sentence, look.word, look.duration_us)
            if following is None or following[:2] != look[:2]:
                if visits % stride == 0:
                    yield look
                visits += 1

    def play(self, reading: Visits) -> None:
        """The same without pauses."""
        for _ in self.replay(reading):
            pass

    def class_numbers(self, classes: Sequence[ClassName]) -> Ints:
        """For each of `sentences`, the place of its label among `classes`, or UNLABELLED."""
        return np.array(
            [classes.index(self.labels[s]) if s in self.labels else UNLABELLED for s in self.sentences]
        )

    @property
    def stride(self) -> int:
        """Thins the moments of a long trial with many sentences, so that memory grows no faster than it."""
        return -(-len(self.visits) * len(self.sentences) // _ROWS_PER_TRIAL)

    @cached_property
    def sentences(self) -> list[str]:
        """The names in the order in which they were first read, as `Visits` numbers them."""
        return list(dict.fromkeys(look.sentence for look in self.looks))

    @cached_property
    def visits(self) -> Floats:
        """All the visits. The last one's move is UNKNOWN."""
        visits = Visits(self.looks[0].layout, MIN_FIXATION_MS)
        self.play(visits)
        return np.array([*visits.ended, visits.current(UNKNOWN)])
