"""Turns held-out predictions into AUCs, accuracies, tests, confusions and calibration."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy.special import bdtr, ndtri, stdtrit

from gazestream.core.samples import Floats, Ints

_BINS = 10
_CURVE_POINTS = 101


class Predictions(NamedTuple):
    """One row for each judgement of a labelled sentence.

    `rank` orders sentences across folds. It is -inf for one that was not read, whose `p` means nothing.
    `t_s` is the time into the trial.
    """

    p: Floats
    label: Ints
    rank: Floats
    truth: Ints
    fold: Ints
    t_s: Floats

    @classmethod
    def joined(cls, parts: Sequence["Predictions"]) -> "Predictions":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def only(self, rows: NDArray[np.bool_]) -> "Predictions":
        return Predictions(
            self.p[rows], self.label[rows], self.rank[rows], self.truth[rows], self.fold[rows], self.t_s[rows]
        )

    @property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.label == self.truth)


class McNemar(Struct):
    """McNemar's test. `wins` and `losses` count sentences that only this or the other method got right."""

    against: str
    wins: int
    losses: int
    p: float


class Bin(Struct):
    """The probabilities within one tenth: their mean, and how often they came true."""

    n: int
    predicted: float
    observed: float


class Calibration(Struct):
    """How true the probabilities of the sentences read are. `error` is the mean gap to what was observed."""

    error: float
    log_loss: float
    brier: float
    bins: list[Bin]


class Result(Struct):
    """One method's figures. A measure is None where it has no case.

    `auc` and `balanced_accuracy` are of irrelevant against the rest; `accuracy`, with its `interval`, is of
    all classes. `confusion[truth][predicted]`. `roc` has the hit rates at false-alarm rates 0, 0.01 ... 1.
    """

    n: int
    auc: float | None
    auc_interval: tuple[float, float] | None
    balanced_accuracy: float | None
    accuracy: float
    interval: tuple[float, float]
    mcnemar: McNemar | None
    confusion: list[list[int]]
    precision: dict[str, float | None]
    recall: dict[str, float | None]
    calibration: Calibration
    roc: list[float]


class Gain(Struct):
    """A method's AUC less a control's, or less 0.5 if the control did worse than chance."""

    auc: float
    interval: tuple[float, float] | None

    @property
    def clear(self) -> bool:
        return self.interval is not None and self.interval[0] > 0


class Period(Struct):
    """Mid-trial figures for a stretch of time into the trial. `auc` is by row of the table."""

    from_s: float
    to_s: float
    n: int
    accuracy: float
    majority: float
    auc: dict[str, float | None]


def result(predictions: Predictions, classes: Sequence[str], test: McNemar | None) -> Result:
    confusion = np.zeros((len(classes), len(classes)), np.int64)
    np.add.at(confusion, (predictions.truth, predictions.label), 1)

    def shares(totals: Ints) -> dict[str, float | None]:
        return {c: float(confusion[i, i] / totals[i]) if totals[i] else None for i, c in enumerate(classes)}

    irrelevant, others = confusion[0].sum(), confusion[1:].sum()
    balanced = None
    if irrelevant and others:
        balanced = float(confusion[0, 0] / irrelevant + confusion[1:, 1:].sum() / others) / 2
    curve = _Curve(predictions)
    return Result(
        len(predictions.truth),
        curve.area(),
        _jackknife(curve.area, predictions.fold, 0, 1),
        balanced,
        float(predictions.right.mean()),
        interval(predictions),
        test,
        confusion.tolist(),
        shares(confusion.sum(axis=0)),
        shares(confusion.sum(axis=1)),
        calibration(predictions),
        curve.hit_rates(),
    )


class _Curve:
    """The ROC curve, sorted once so that it can be had again without any one fold."""

    def __init__(self, predictions: Predictions) -> None:
        self._place = np.unique(-predictions.rank, return_inverse=True)[1]
        self._wanted, self._fold = predictions.truth > 0, predictions.fold

    def _points(self, without: int) -> tuple[Floats, Floats] | None:
        kept = self._fold != without
        false_alarms = np.bincount(self._place, kept & ~self._wanted).cumsum()
        hits = np.bincount(self._place, kept & self._wanted).cumsum()
        if not false_alarms[-1] or not hits[-1]:
            return None
        return np.append(0, false_alarms / false_alarms[-1]), np.append(0, hits / hits[-1])

    def area(self, without: int = -1) -> float | None:
        points = self._points(without)
        return None if points is None else float(np.trapezoid(points[1], points[0]))

    def hit_rates(self) -> list[float]:
        points = self._points(-1)
        return (
            [] if points is None else np.interp(np.linspace(0, 1, _CURVE_POINTS), *points).round(4).tolist()
        )


def auc(predictions: Predictions) -> float | None:
    """The chance that a relevant or correct sentence ranks above an irrelevant one. A tie counts half."""
    return _Curve(predictions).area()


def gain(ours: Predictions, control: Predictions) -> Gain | None:
    """Both judged the same sentences. A control can do worse than chance when a few items are held out."""
    curve, other = _Curve(ours), _Curve(control)
    at_chance = (other.area() or 0) < 0.5

    def difference(without: int = -1) -> float | None:
        area, theirs = curve.area(without), 0.5 if at_chance else other.area(without)
        return None if area is None or theirs is None else area - theirs

    overall = difference()
    return None if overall is None else Gain(overall, _jackknife(difference, ours.fold, -1, 1))


def _jackknife(
    measure: Callable[[int], float | None], folds: Ints, lowest: float, highest: float
) -> tuple[float, float] | None:
    """A 95% interval from how a measure moves when each fold is left out. Fold -1 leaves out none."""
    centre = measure(-1)
    numbers = np.unique(folds).tolist()
    values = [value for fold in numbers if (value := measure(fold)) is not None]
    # If one fold has all the cases of a class, the others say nothing of how these vary.
    if centre is None or len(values) < max(len(numbers), 2):
        return None
    half = float(stdtrit(len(values) - 1, 0.975) * np.std(values) * np.sqrt(len(values) - 1))
    return max(centre - half, lowest), min(centre + half, highest)


def interval(predictions: Predictions) -> tuple[float, float]:
    """95% for the accuracy, from its spread between folds, as a fold's sentences are not independent.

    It is never narrower than Wilson's interval, which matters when all the folds happen to agree.
    """
    right, n = predictions.right, len(predictions.truth)
    accuracy, folds = right.mean(), len(np.unique(predictions.fold))
    if folds < 2:
        return 0.0, 1.0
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
    read = predictions.rank > -np.inf
    p = predictions.p[read]
    happened = np.eye(p.shape[1])[predictions.truth[read]]
    # Of two classes, the first one's probabilities only mirror the second's.
    first = 1 if p.shape[1] == 2 else 0
    given, true = p[:, first:], happened[:, first:]
    places = np.minimum(given * _BINS, _BINS - 1).astype(int)
    bins = [
        Bin(int(within.sum()), float(given[within].mean()), float(true[within].mean()))
        for place in range(_BINS)
        if (within := places == place).any()
    ]
    return Calibration(
        sum(b.n * abs(b.predicted - b.observed) for b in bins) / given.size,
        float(-np.log(np.maximum(p[happened == 1], 1e-15)).mean()),
        float(((p - happened) ** 2).sum(axis=1).mean()),
        bins,
    )


def over_time(live: dict[str, Predictions], method: str, majority: str) -> list[Period]:
    """The first second, and then periods that double in length. All of `live` judged the same sentences."""
    period = np.ceil(np.log2(np.maximum(live[method].t_s, 1))).astype(int)
    periods = []
    for n in np.unique(period).tolist():
        within = {row: predictions.only(period == n) for row, predictions in live.items()}
        accuracies = float(within[method].right.mean()), float(within[majority].right.mean())
        areas = {row: auc(predictions) for row, predictions in within.items() if row != majority}
        periods.append(Period(2**n // 2, 2**n, len(within[method].truth), *accuracies, areas))
    return periods
