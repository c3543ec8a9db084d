"""Serves a relevance model: fixations on words go in, and each sentence's class probabilities come out."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gazestream.core.events import SentenceRelevance
from gazestream.core.layout import Layout
from gazestream.core.samples import Floats
from gazestream.relevance.context import RELATIVE, TALLIES, describe, feature_names, tally
from gazestream.relevance.document import Context, Document, Moment, read_document
from gazestream.relevance.habits import Habits
from gazestream.relevance.hmm import forward
from gazestream.relevance.visits import LAST, UNKNOWN, Visits
from gazestream.relevance.voting import EXPECTED, HIGHEST, LATEST, SLOTS, WEIGHTS, Head, vote, voting_head

FOUND = "found"
SHIPPED_MODELS = ("shipped", "pascal")
"""The names that `--model` takes in place of a file. The first serves when none is given."""


def shipped_document(name: str = SHIPPED_MODELS[0]) -> dict[str, Any]:
    """One of the models that come with gazestream."""
    return msgspec.json.decode(Path(__file__).with_name(f"{name}.json").read_bytes(), type=dict[str, Any])


def load_model(document: dict[str, Any]) -> "Model":
    """Check a stored model, of any version, and make it ready to serve."""
    return Model(read_document(document))


class Model:
    """A document's parameters as the kernels take them. It holds no state, so trials can share it."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.classes = tuple(document.classes)
        self.states = document.hmm.state_array()
        self.follow = np.array(document.hmm.follow)
        self.viterbi = document.method == "discriminative"
        self.typical: Habits | None = None
        if context := document.context:
            if context.typical:
                self.typical = Habits(1, np.array([context.typical.get(name, 0.0) for name in RELATIVE]))
            self.live = self._context_head(context, "live")
            self._found = self._context_head(context, "found") if context.found else self.live
            self._ended = self._context_head(context, "ended") if context.ended else self.live
        else:
            exponents = np.zeros((SLOTS, len(self.classes)))
            if document.exponents:
                exponents[:LATEST] = document.exponents
            else:
                exponents[HIGHEST if document.method == "hmm-maxclass" else LATEST] = 1
            self.live = self._found = self._ended = Head(voting_head(exponents))

    def start(self, layout: Layout, habits: Habits = Habits()) -> "Reading":  # noqa: B008
        """Begin a trial of a reader with these habits."""
        return Reading(self, layout, habits)

    def ending(self, reason: str | None) -> tuple[Head, int]:
        """The head for a trial that ends for this reason, and the move that ends its last visit."""
        if reason == FOUND and self.document.found_cue:
            return self._found, LAST
        return self._ended, UNKNOWN

    def _context_head(self, context: Context, moment: Moment) -> Head:
        names = feature_names(self.classes)
        head = np.zeros((len(names), WEIGHTS + len(self.classes)))
        for name, term in getattr(context, moment).items():
            head[names.index(name)] = [term.low, term.high, *term.weights]
        return Head(head, self.document.version > 1, context.thresholds.get(moment))


class Evidence:
    """What a trial's visits say of its sentences. Serving, training and evaluation all get features here."""

    def __init__(self, model: Model, habits: Habits) -> None:
        self._model = model
        self._usual = model.typical or habits
        classes = len(model.classes)
        self._memory: Floats = np.zeros((classes, EXPECTED + 1))
        self._memory[:, EXPECTED] = model.document.hmm.prior
        self._votes: Floats = np.zeros((0, SLOTS, classes))
        self._tallies: Floats = np.zeros((0, TALLIES))

    def features(self, visits: Floats, sentences: int) -> Floats:
        """What the model weighs, for each of the `sentences` read so far.

        The last of `visits` is the open one. Those before it are over, and are given only once.
        """
        if new := sentences - len(self._votes):
            self._votes = np.concatenate([self._votes, np.zeros((new, *self._votes.shape[1:]))])
            self._tallies = np.concatenate([self._tallies, np.zeros((new, TALLIES))])
        if len(visits) > 1:
            self._absorb(visits[:-1], self._memory, self._votes, self._tallies)
        votes, tallies = self._votes.copy(), self._tallies.copy()
        self._absorb(visits[-1:], self._memory.copy(), votes, tallies)
        if self._model.document.context is None:
            return votes.reshape(sentences, -1)
        features = np.empty((sentences, len(self._model.live.terms)))
        adapt = self._model.typical is None
        describe(tallies, votes, self._usual.sums, self._usual.sentences, adapt, features)
        return features

    def _absorb(self, visits: Floats, memory: Floats, votes: Floats, tallies: Floats) -> None:
        model = self._model
        evidence = np.empty((len(visits), len(memory)))
        forward(model.states, model.viterbi, visits, memory, evidence)
        vote(model.follow, visits, evidence, memory, votes)
        tally(visits, tallies)


class Reading(Visits):
    """One trial as it is served. A sentence that is not `judged` is left out, with the fixations on it."""

    def __init__(self, model: Model, layout: Layout, habits: Habits) -> None:
        super().__init__(layout, model.document.preprocessing.min_fixation_ms)
        self._model = model
        self._evidence = Evidence(model, habits)
        self._absorbed = 0

    def update(self, layout: Layout) -> None:
        super().update(layout)
        self._shown = {s.name: SentenceRelevance(s.name) for s in layout.sentences if s.judged}

    def add(
        self, sentence: str, word: int | None, duration_us: int, x_px: float = 0.0, y_px: float = 0.0
    ) -> None:
        if sentence in self._shown:
            super().add(sentence, word, duration_us, x_px, y_px)

    def estimate(self) -> list[SentenceRelevance]:
        """The layout's sentences, in its order, in the middle of the trial."""
        return self._judge(self._shown, self._model.live, UNKNOWN)

    def finish(self, reason: str | None) -> list[SentenceRelevance]:
        """The same at the trial's end, followed by the sentences that were read and have left the layout."""
        sentences = self._shown | {name: SentenceRelevance(name) for name in self.numbers}
        return self._judge(sentences, *self._model.ending(reason))

    def _judge(self, unread: dict[str, SentenceRelevance], head: Head, move: int) -> list[SentenceRelevance]:
        if not self.numbers:
            return list(unread.values())
        visits = np.array([*self.ended[self._absorbed :], self.current(move)])
        self._absorbed = len(self.ended)
        p, labels = head.judge(self._evidence.features(visits, len(self.numbers)))
        classes, rows, best, number_of = self._model.classes, p.tolist(), labels.tolist(), self.numbers.get
        return [
            blank
            if (n := number_of(name)) is None
            else SentenceRelevance(name, classes[best[n]], dict(zip(classes, rows[n])), 1 - rows[n][0])  # noqa: B905
            for name, blank in unread.items()
        ]
