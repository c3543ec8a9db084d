"""Serves a relevance model: fixations on words go in, and each sentence's class probabilities come out."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gazestream.core.events import SentenceRelevance
from gazestream.core.layout import Layout
from gazestream.core.samples import Floats
from gazestream.relevance.context import RELATIVE, TALLIES, describe, feature_names, tally
from gazestream.relevance.document import Document, Term, read_document
from gazestream.relevance.hmm import forward
from gazestream.relevance.visits import LAST, UNKNOWN, Visit, Visits
from gazestream.relevance.voting import EXPECTED, HIGHEST, LATEST, SLOTS, WEIGHTS, decide, vote, voting_head

FOUND = "found"


def shipped_document() -> dict[str, Any]:
    return msgspec.json.decode(Path(__file__).with_name("pascal.json").read_bytes(), type=dict[str, Any])


def load_model(document: dict[str, Any]) -> "Model":
    return Model(read_document(document))


class Model:
    """A document's parameters as the kernels take them. It holds no state, so trials can share it."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.classes = tuple(document.classes)
        self.states = document.hmm.state_array()
        self.follow = np.array(document.hmm.follow)
        self.viterbi = document.method == "discriminative"
        self.typical: Floats | None = None
        if context := document.context:
            self.typical = np.array([context.typical[name] for name in RELATIVE])
            self.live, self.found, self.ended = (
                self._context_head(terms or context.live)
                for terms in (context.live, context.found, context.ended)
            )
        else:
            exponents = np.zeros((SLOTS, len(self.classes)))
            if document.exponents:
                exponents[:LATEST] = document.exponents
            else:
                exponents[HIGHEST if document.method == "hmm-maxclass" else LATEST] = 1
            self.live = self.found = self.ended = voting_head(exponents)

    def start(self, layout: Layout) -> "Reading":
        return Reading(self, layout)

    def _context_head(self, terms: dict[str, Term]) -> Floats:
        names = feature_names(self.classes)
        head = np.zeros((len(names), WEIGHTS + len(self.classes)))
        for name, term in terms.items():
            head[names.index(name)] = [term.low, term.high, *term.weights]
        return head


class Reading(Visits):
    """One trial's evidence. Visits that are over are filtered once, at the next estimate, and let go."""

    def __init__(self, model: Model, layout: Layout) -> None:
        super().__init__(layout, model.document.preprocessing.min_fixation_ms)
        self._model = model
        classes = len(model.classes)
        self._memory: Floats = np.zeros((classes, EXPECTED + 1))
        self._memory[:, EXPECTED] = model.document.hmm.prior
        self._votes: Floats = np.zeros((0, SLOTS, classes))
        self._tallies: Floats = np.zeros((0, TALLIES))

    def update(self, layout: Layout) -> None:
        super().update(layout)
        self._shown = {sentence.name: SentenceRelevance(sentence.name) for sentence in layout.sentences}

    def estimate(self) -> list[SentenceRelevance]:
        """The layout's sentences, in its order, in the middle of the trial."""
        return self._judge(self._shown, self._model.live, UNKNOWN)

    def finish(self, reason: str | None) -> list[SentenceRelevance]:
        """The same at the trial's end, followed by the sentences that were read and have left the layout."""
        sentences = self._shown | {name: SentenceRelevance(name) for name in self.numbers}
        if reason == FOUND and self._model.document.found_cue:
            return self._judge(sentences, self._model.found, LAST)
        return self._judge(sentences, self._model.ended, UNKNOWN)

    def features(self, move: int) -> Floats:
        """What the model weighs, for each sentence read, if the open visit were left now by `move`."""
        if new := len(self.numbers) - len(self._votes):
            self._votes = np.concatenate([self._votes, np.zeros((new, *self._votes.shape[1:]))])
            self._tallies = np.concatenate([self._tallies, np.zeros((new, TALLIES))])
        if self.ended:
            self._absorb(self.ended, self._memory, self._votes, self._tallies)
            self.ended.clear()
        votes, tallies = self._votes.copy(), self._tallies.copy()
        self._absorb([self.current(move)], self._memory.copy(), votes, tallies)
        if self._model.typical is None:
            return votes.reshape(len(votes), -1)
        features = np.empty((len(votes), len(self._model.live)))
        describe(tallies, votes, self._model.typical, features)
        return features

    def _absorb(self, rows: list[Visit], memory: Floats, votes: Floats, tallies: Floats) -> None:
        model = self._model
        visits = np.array(rows)
        evidence = np.empty((len(rows), len(memory)))
        forward(model.states, model.viterbi, visits, memory, evidence)
        vote(model.follow, visits, evidence, memory, votes)
        tally(visits, tallies)

    def _judge(
        self, unread: dict[str, SentenceRelevance], head: Floats, move: int
    ) -> list[SentenceRelevance]:
        if not self.numbers:
            return list(unread.values())
        classes = self._model.classes
        p = np.empty((len(self.numbers), len(classes)))
        decide(head, self.features(move), p)
        rows, best, number_of = p.tolist(), p.argmax(1).tolist(), self.numbers.get
        return [
            blank
            if (n := number_of(name)) is None
            else SentenceRelevance(name, classes[best[n]], dict(zip(classes, rows[n])), 1 - rows[n][0])  # noqa: B905
            for name, blank in unread.items()
        ]
