"""Fits a head in two steps: whether a sentence is more than irrelevant and, if so, whether it is correct.

The score comes from the first step alone, so studies that label only two classes can teach it too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gazestream.core.samples import Floats, Ints
from gazestream.fitting.relevance.logistic import RIDGE, Cases, fit_logistic, useful_features
from gazestream.fitting.relevance.selection import MIN_GAIN, assign_folds, inner_folds
from gazestream.fitting.relevance.trials import UNLABELLED, LabelledTrial
from gazestream.relevance.classes import ClassName
from gazestream.relevance.voting import HIGH, LOW, WEIGHTS, Head

_INNER_FOLDS = 30
# The log odds against a class of which there is no example.
_NEVER = 10.0


class Example(NamedTuple):
    """A trial's rows of features, with each one's class number. The last feature is the constant 1."""

    trial: LabelledTrial
    features: Floats
    classes: Ints


class Recipe(NamedTuple):
    """How to fit a step: the features that it always has, and whether it may select more."""

    features: Sequence[int] = ()
    selects: bool = True
    ridge: float = RIDGE
    min_gain: float = MIN_GAIN


def example_from(trial: LabelledTrial, moments: Sequence[Floats], classes: Sequence[ClassName]) -> Example:
    """`moments` has the features of the sentences read by each of some moments of the trial."""
    numbers = trial.class_numbers(classes)
    return Example(trial, np.concatenate(moments), np.concatenate([numbers[: len(rows)] for rows in moments]))


def fit_head(
    examples: Sequence[Example], classes: int, recipes: tuple[Recipe, Recipe], by_study: bool = False
) -> Head:
    """A sentence counts once, however many moments show it.

    With `by_study`, every study counts alike and has a base rate of its own.
    """
    trials = [example.trial for example in examples]
    lengths = [len(example.classes) for example in examples]
    features = np.concatenate([example.features for example in examples])
    labels = np.concatenate([example.classes for example in examples])
    folds = np.repeat(inner_folds(trials, _INNER_FOLDS), lengths)
    studies = np.repeat(assign_folds([trial.groups["study"] for trial in trials], len(trials)), lengths)
    known = labels != UNLABELLED
    features, labels, folds, studies = features[known], labels[known], folds[known], studies[known]
    sentences = sum(len(trial.labels) for trial in trials)
    strata = studies if by_study else np.zeros_like(studies)
    counts = sentences / len(np.unique(strata)) / np.bincount(strata)[strata]

    terms = np.zeros((features.shape[1], WEIGHTS + classes))
    terms[:, LOW], terms[:, HIGH] = features.min(axis=0), features.max(axis=0)
    for step in range(1, classes):
        # A study that never labels the correct sentence says nothing about which one it is.
        rows = np.isin(studies, studies[labels == step]) if step > 1 else np.ones(len(labels), bool)
        rows &= labels >= step - 1
        if not rows.any():
            terms[-1, WEIGHTS + step] = -_NEVER
            continue
        cases = Cases(features[rows, :-1], labels[rows] >= step, counts[rows], strata[rows])
        given, selects, ridge, min_gain = recipes[step - 1]
        columns = useful_features(cases, folds[rows], given, min_gain) if selects else list(given)
        weights, constant = fit_logistic(cases._replace(features=cases.features[:, columns]), ridge)
        terms[[*columns, -1], WEIGHTS + step] = [*weights, constant]
    return Head(terms, True, base_rate(trials, by_study))


def base_rate(trials: Sequence[LabelledTrial], by_study: bool = False) -> float:
    """The share of labelled sentences, read or not, that are more than irrelevant."""
    strata: dict[str, list[bool]] = {}
    for trial in trials:
        outcomes = strata.setdefault(trial.groups["study"] if by_study else "", [])
        outcomes.extend(label != "irrelevant" for label in trial.labels.values())
    return float(np.clip(np.mean([np.mean(outcomes) for outcomes in strata.values()]), 1e-6, 1 - 1e-6))
