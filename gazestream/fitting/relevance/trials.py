"""Labelled trials, as training and evaluation take them, whatever file they came from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gazestream.core.layout import Layout
from gazestream.core.samples import Floats, Ints
from gazestream.relevance.classes import ClassName
from gazestream.relevance.habits import Habits
from gazestream.relevance.model import Evidence, Model
from gazestream.relevance.visits import CLOCK, MOVE, SENTENCE, UNKNOWN, Visits

# The paper's 80 ms minimum, as it can be measured here: from first to last sample, which at 50 Hz loses up to
# 20 ms at each end. The rest allows for jitter in the stamps.
MIN_FIXATION_MS = 35.0
UNLABELLED = -1


class TextFixation(NamedTuple):
    """A fixation on a sentence of the layout then in force. `end_s` counts from the trial's start."""

    sentence: str
    word: int | None
    duration_us: int
    end_s: float
    layout: Layout
    x_px: float = 0.0
    y_px: float = 0.0


@dataclass(frozen=True, eq=False)
class LabelledTrial:
    """A trial's reading, with the classes of some or all of its sentences.

    `sizes` has every judged sentence in the layout's order, and `read` those that were read, as `visits`
    numbers them. `times_s` is when each visit ended. `habits` are the reader's before this trial.
    `groups` says what the trial can be held out by: always `trial`, `file` and `study`, and others if known.
    `means` holds the mean word features of each sentence that has words.
    """

    visits: Floats
    times_s: Floats
    read: list[str]
    sizes: dict[str, int]
    unjudged: list[str]
    habits: Habits
    labels: dict[str, ClassName] = field(default_factory=dict)
    reason: str | None = None
    groups: dict[str, str] = field(default_factory=dict)
    means: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def from_fixations(
        cls, layouts: Sequence[Layout], fixations: Iterable[TextFixation], habits: Habits
    ) -> "LabelledTrial":
        """The trial as a served model sees it, as yet without labels."""
        visits, layout, ends_s = Visits(Layout(), MIN_FIXATION_MS), None, []
        for shown in layouts:
            visits.update(shown)
        judged = {s.name for shown in layouts for s in shown.sentences if s.judged}
        sizes = {name: size for name, size in visits.sizes.items() if name in judged}
        unjudged = [name for name in visits.sizes if name not in judged]
        for fixation in fixations:
            if fixation.layout is not layout:
                layout = fixation.layout
                judged = {s.name for s in layout.sentences if s.judged}
                visits.update(layout)
            if fixation.sentence in judged and fixation.duration_us >= MIN_FIXATION_MS * 1000:
                visits.add(
                    fixation.sentence, fixation.word, fixation.duration_us, fixation.x_px, fixation.y_px
                )
                ends_s.append(fixation.end_s)
        table = visits.table()
        times_s = np.array(ends_s)[table[:, CLOCK].astype(int) - 1]
        return cls(table, times_s, list(visits.numbers), sizes, unjudged, habits)

    @property
    def unread(self) -> list[str]:
        """The labelled sentences that were not read."""
        read = set(self.read)
        return [name for name in self.labels if name not in read]

    def class_numbers(self, classes: Sequence[ClassName], names: Sequence[str] | None = None) -> Ints:
        """For each of `names` (by default, of `read`), its label's place among `classes`, or UNLABELLED."""
        numbers = {name: classes.index(label) for name, label in self.labels.items()}
        return np.array(
            [numbers.get(name, UNLABELLED) for name in (self.read if names is None else names)], int
        )

    def moments(self, at_most: int) -> Ints:
        """Visits spread evenly over the trial; all of them, if it has few."""
        count = min(at_most, len(self.visits))
        return np.asarray((np.arange(count) + 0.5) * len(self.visits) / count, np.int64)

    def features_after(self, model: Model, moments: Ints) -> Iterator[Floats]:
        """What the model weighs mid-trial, after each of these visits, for the sentences read by then."""
        evidence, done = Evidence(model, self.habits), 0
        sentences = (np.maximum.accumulate(self.visits[:, SENTENCE]).astype(int) + 1).tolist()
        for moment in moments.tolist():
            visits = self.visits[done : moment + 1].copy()
            visits[-1, MOVE] = UNKNOWN
            yield evidence.features(visits, sentences[moment])
            done = moment

    def features_at_end(self, model: Model, move: int) -> Floats:
        """The same at the end, where the last visit is left by `move`."""
        visits = self.visits.copy()
        visits[-1, MOVE] = move
        return Evidence(model, self.habits).features(visits, len(self.read))
