"""Turns held-out predictions into accuracies, tests, confusions and calibration."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy.special import bdtr, ndtri, stdtrit

from gazestream.core.samples import Floats, Ints

_BINS = 10


@dataclass(frozen=True)
class Predictions:
    """One row for each judgement of a labelled sentence. `t_s` is the time into the trial."""

    p: Floats
    truth: Ints
    fold: Ints
    t_s: Floats

    @cached_property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.p.argmax(axis=1) == self.truth)


class McNemar(Struct):
    """`wins` and `losses` count the sentences that only this method, and only the other, got right."""

    against: str
    wins: int
    losses: int
    p: float


class Bin(Struct):
    n: int
    predicted: float
    observed: float


class Calibration(Struct):
    """Over the probabilities of all classes. `error` is the mean gap between predicted and observed."""

    error: float
    log_loss: float
    brier: float
    bins: list[Bin]


class Result(Struct):
    """`confusion[truth][predicted]`. `precision` and `recall` are by class; None where there is no case."""

    n: int
    accuracy: float
    interval: tuple[float, float]
    mcnemar: McNemar | None
    confusion: list[list[int]]
    precision: dict[str, float | None]
    recall: dict[str, float | None]
    calibration: Calibration


class Period(Struct):
    from_s: float
    to_s: float
    n: int
    accuracy: float
    majority: float


def result(predictions: Predictions, classes: list[str], test: McNemar | None) -> Result:
    confusion = np.zeros((len(classes), len(classes)), np.int64)
    np.add.at(confusion, (predictions.truth, predictions.p.argmax(axis=1)), 1)

    def shares(totals: Ints) -> dict[str, float | None]:
        return {c: float(confusion[i, i] / totals[i]) if totals[i] else None for i, c in enumerate(classes)}

    return Result(
        len(predictions.truth),
        float(predictions.right.mean()),
        interval(predictions),
        test,
        confusion.tolist(),
        shares(confusion.sum(axis=0)),
        shares(confusion.sum(axis=1)),
        calibration(predictions),
    )


def interval(predictions: Predictions) -> tuple[float, float]:
    """95% for the accuracy, from its spread between folds, as a fold's sentences are not independent.

    It is never narrower than Wilson's interval, which matters when all the folds happen to agree.
    """
    right, n = predictions.right, len(predictions.truth)
    accuracy, folds = right.mean(), len(np.unique(predictions.fold))
    residuals = np.bincount(predictions.fold, right - accuracy)
    spread = stdtrit(folds - 1, 0.975) * np.sqrt(folds / (folds - 1) * (residuals**2).sum()) / n
    k = ndtri(0.975) ** 2 / n
    centre, half = (accuracy + k / 2) / (1 + k), np.sqrt(k * accuracy * (1 - accuracy) + k * k / 4) / (1 + k)
    low, high = min(accuracy - spread, centre - half), max(accuracy + spread, centre + half)
    return max(float(low), 0.0), min(float(high), 1.0)


def mcnemar(ours: Predictions, theirs: Predictions, against: str) -> McNemar:
    """The exact two-sided test, on two methods' judgements of the same sentences."""
    wins, losses = int((ours.right & ~theirs.right).sum()), int((theirs.right & ~ours.right).sum())
    return McNemar(against, wins, losses, min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5))))


def calibration(predictions: Predictions) -> Calibration:
    p = predictions.p
    happened = np.eye(p.shape[1])[predictions.truth]
    places = np.minimum(p * _BINS, _BINS - 1).astype(int)
    bins = [
        Bin(int(within.sum()), float(p[within].mean()), float(happened[within].mean()))
        for place in range(_BINS)
        if (within := places == place).any()
    ]
    return Calibration(
        sum(b.n * abs(b.predicted - b.observed) for b in bins) / p.size,
        float(-np.log(np.maximum(p[happened == 1], 1e-15)).mean()),
        float(((p - happened) ** 2).sum(axis=1).mean()),
        bins,
    )


def over_time(live: Predictions, majority: Predictions) -> list[Period]:
    """The first second, and then periods that double in length."""
    period = np.ceil(np.log2(np.maximum(live.t_s, 1))).astype(int)
    periods = []
    for n in np.unique(period).tolist():
        within = period == n
        accuracies = float(live.right[within].mean()), float(majority.right[within].mean())
        periods.append(Period(2**n // 2, 2**n, int(within.sum()), *accuracies))
    return periods
