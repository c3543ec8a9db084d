"""How well predictions meet scores: the rows of the paper's table 1."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from gazestream.core.samples import Floats, Ints


class Accuracy(Struct, frozen=True):
    """`r2` is on the training data; the rest is leave-one-out.

    `cv_r2` is the paper's squared correlation. It hides a negative `cv_r`, which `cv_q2`, 1 - SSE/SST, shows.
    """

    r2: float
    cv_r2: float
    cv_r: float
    cv_q2: float
    cv_rmse: float


class Row(Struct, frozen=True):
    """A model with its `accuracy`, or with what it `needs` and the data lack."""

    model: str
    accuracy: Accuracy | None = None
    needs: str | None = None


def correlation(predicted: Floats, observed: Floats) -> Floats:
    """Pearson's r along the first axis; 0 where either side is constant."""
    predicted, observed = predicted - predicted.mean(axis=0), observed - observed.mean(axis=0)
    spread = np.sqrt((predicted**2).sum(axis=0) * (observed**2).sum(axis=0))
    r: Floats = (predicted * observed).sum(axis=0) / np.where(spread > 0, spread, np.inf)
    return r


def accuracy(fitted: Floats, held_out: Floats, scores: Floats) -> Accuracy:
    r, error = float(correlation(held_out, scores)), float(np.mean((held_out - scores) ** 2))
    variance = float(scores.var())
    r2 = 1 - float(np.mean((fitted - scores) ** 2)) / variance
    return Accuracy(r2, r**2, r, 1 - error / variance, error**0.5)


def all_but(held_out: int, count: int) -> Ints:
    return np.delete(np.arange(count), held_out)


def cross_validate(predict: Callable[[Ints], Floats], scores: Floats) -> Accuracy:
    """`predict(training)` fits on those participants alone, and predicts everyone."""
    count = len(scores)
    held_out = np.array([predict(all_but(person, count))[person] for person in range(count)])
    return accuracy(predict(np.arange(count)), held_out, scores)
