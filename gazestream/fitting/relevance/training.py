"""Fits the models that can be served. Their features come from the code that serves them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize
from scipy.special import log_softmax
from threadpoolctl import threadpool_limits

from gazestream.core.errors import InputError
from gazestream.core.samples import Floats, Ints
from gazestream.fitting.relevance.baum_welch import baum_welch
from gazestream.fitting.relevance.discriminative import extended_baum_welch
from gazestream.fitting.relevance.logistic import fit_logistic
from gazestream.fitting.relevance.selection import inner_folds
from gazestream.fitting.relevance.trials import UNLABELLED, Trial
from gazestream.relevance.classes import CLASSES, ClassName
from gazestream.relevance.context import RELATIVE, TALLIES, feature_names, measure, tally
from gazestream.relevance.document import (
    FORMAT,
    VERSION,
    Context,
    Document,
    FittedOn,
    Hmm,
    Method,
    Preprocessing,
    Term,
)
from gazestream.relevance.model import FOUND, Model
from gazestream.relevance.visits import LAST, MOVE, OPENS, SENTENCE, UNKNOWN
from gazestream.relevance.voting import LATEST, SLOTS

MIN_SENTENCES = 3
# Fewer trials than this with one kind of end teach nothing about that kind of end.
MIN_ENDS = 10
_INNER_FOLDS = 30


def classes_in(trials: Sequence[Trial]) -> list[ClassName]:
    """The classes among the sentences that were read."""
    used = {trial.labels.get(name) for trial in trials for name in trial.sentences}
    classes = [name for name in CLASSES if name in used]
    if len(classes) < 2 or classes[0] != "irrelevant":
        raise InputError(
            f"the sentences that were read are labelled only {' and '.join(classes) or 'with nothing'}; "
            "label both irrelevant and relevant ones, as an unlabelled sentence never counts as irrelevant"
        )
    return classes


def count_classes(trials: Sequence[Trial], classes: Sequence[ClassName]) -> Ints:
    numbers = np.concatenate([trial.class_numbers(classes) for trial in trials])
    return np.bincount(numbers[numbers != UNLABELLED], minlength=len(classes))


class Training:
    """One set of training trials. The models that are asked of it share their Baum-Welch fit."""

    def __init__(
        self, trials: Sequence[Trial], classes: list[ClassName], preprocessing: Preprocessing
    ) -> None:
        self._trials, self._classes, self._preprocessing = trials, classes, preprocessing
        self._labels = [trial.class_numbers(classes) for trial in trials]
        self._class_counts = count_classes(trials, classes)
        for name, count in zip(classes, self._class_counts, strict=True):
            if count < MIN_SENTENCES:
                raise InputError(
                    f"only {count} {name} sentences were read in the trials to train on, and "
                    f"{MIN_SENTENCES} is the least; add trials, or count correct as relevant with --classes 2"
                )
        found = np.array([trial.reason == FOUND for trial in trials])
        self._found = found if found.sum() >= MIN_ENDS else np.zeros_like(found)
        self._visits = np.concatenate([trial.visits for trial in trials])
        ends = np.cumsum([len(trial.visits) for trial in trials]) - 1
        self._visits[ends[self._found], MOVE] = LAST
        self._visit_labels = np.concatenate(
            [
                labels[t.visits[:, SENTENCE].astype(int)]
                for t, labels in zip(trials, self._labels, strict=True)
            ]
        )
        self._viewing_labels = self._visit_labels[self._visits[:, OPENS] == 1]

    def fit(self, method: Method) -> Document:
        # On matrices this small, BLAS threads only wait for each other: on a busy machine, for minutes.
        with threadpool_limits(1):
            if method == "context":
                return replace(self._simple, method=method, context=self._context())
            if method == "hmm-loglin":
                return self._with_exponents(method, self._simple.hmm)
            if method == "discriminative":
                return self._with_exponents(method, self._two_level())
        return replace(self._simple, method=method)

    @cached_property
    def _simple(self) -> Document:
        classes = range(len(self._classes))
        states = np.concatenate([baum_welch(self._visits[self._visit_labels == c]) for c in classes])
        counts = np.bincount(self._viewing_labels[self._viewing_labels != UNLABELLED])
        prior = counts / counts.sum()
        participants, items = (
            len({t.groups[key] for t in self._trials if key in t.groups}) for key in ("participant", "item")
        )
        fitted_on = FittedOn(len(self._trials), int(self._class_counts.sum()), participants, items)
        hmm = Hmm.from_arrays(prior, np.tile(prior, (len(prior), 1)), states)
        cue = bool(self._found.any())
        return Document(
            FORMAT, VERSION, "hmm-novote", self._classes, self._preprocessing, fitted_on, cue, hmm
        )

    def _two_level(self) -> Hmm:
        allowed = np.eye(len(self._classes))[self._viewing_labels]
        allowed[self._viewing_labels == UNLABELLED] = 1
        fitted = extended_baum_welch(self._simple.hmm.state_array(), self._visits, allowed)
        return Hmm.from_arrays(fitted.upper[-1], fitted.upper[:-1], fitted.states)

    def _features(self, document: Document, live: bool) -> tuple[list[list[Floats]], list[Floats]]:
        """Each trial's features at moments within it (if `live`), and at its end."""
        model = Model(document)
        moments, ends = [], []
        for trial, found in zip(self._trials, self._found, strict=True):
            reading = model.start(trial.looks[0].layout)
            moments.append([reading.features(UNKNOWN) for _ in trial.replay(reading, trial.stride) if live])
            ends.append(reading.features(LAST if found else UNKNOWN))
        return moments, ends

    def _with_exponents(self, method: Method, hmm: Hmm) -> Document:
        """Log-linear voting: the non-negative exponents that predict the training labels best."""
        shape = (LATEST, len(self._classes))
        document = replace(self._simple, method=method, hmm=hmm, exponents=tuple(np.ones(shape).tolist()))
        labels = np.concatenate(self._labels)
        known = labels != UNLABELLED
        slots = np.concatenate(self._features(document, live=False)[1]).reshape(len(labels), SLOTS, -1)
        votes, targets = slots[known, :LATEST], np.eye(shape[1])[labels[known]]

        def loss(exponents: Floats) -> tuple[float, Floats]:
            log_p = log_softmax(np.einsum("nkc,kc->nc", votes, exponents.reshape(shape)), axis=1)
            return -(log_p * targets).sum(), np.einsum("nkc,nc->kc", votes, np.exp(log_p) - targets).ravel()

        start = np.ones(shape).ravel()
        best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(0, 10)] * len(start))
        return replace(document, exponents=tuple(best.x.reshape(shape).tolist()))

    def _context(self) -> Context:
        typical = dict(zip(RELATIVE, _typical_amounts(self._trials).tolist(), strict=True))
        moments, ends = self._features(
            replace(self._simple, method="context", context=Context(typical, {})), True
        )
        at_end = [[features] for features in ends]
        found, ended = (
            self._terms(at_end, chosen) if len(chosen) >= MIN_ENDS else None
            for chosen in (np.flatnonzero(self._found), np.flatnonzero(~self._found))
        )
        return Context(typical, self._terms(moments, np.arange(len(moments))), found, ended)

    def _terms(self, moments: list[list[Floats]], chosen: Ints) -> dict[str, Term]:
        """Fit one head on the moments of the `chosen` trials."""
        trial_folds = inner_folds([self._trials[n] for n in chosen], _INNER_FOLDS)
        features = np.concatenate([rows for n in chosen for rows in moments[n]])
        labels = np.concatenate([self._labels[n][: len(rows)] for n in chosen for rows in moments[n]])
        folds = np.repeat(trial_folds, [sum(map(len, moments[n])) for n in chosen])
        known = labels != UNLABELLED
        features, labels, folds = features[known], labels[known], folds[known]
        sentences = sum(int((self._labels[n] != UNLABELLED).sum()) for n in chosen)
        columns, weights = fit_logistic(features, labels, folds, len(self._classes), sentences)
        names = feature_names(self._classes)
        return {
            names[f]: Term(float(features[:, f].min()), float(features[:, f].max()), row)
            for f, row in zip(columns, weights.tolist(), strict=True)
        }


def _typical_amounts(trials: Sequence[Trial]) -> Floats:
    """The mean, over the sentences that were read, of what `describe` compares between sentences."""
    amounts = []
    for trial in trials:
        tallies = np.zeros((len(trial.sentences), TALLIES))
        tally(trial.visits, tallies)
        amounts.append(np.empty((len(tallies), len(RELATIVE))))
        measure(tallies, amounts[-1])
    return np.asarray(np.concatenate(amounts).mean(axis=0))
