"""Logistic regression with a ridge and with feature selection, for the context model and the controls.

Written out, as selection needs each fold's gradient and curvature, which libraries do not give.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from gazestream.core.samples import Floats, Ints
from gazestream.fitting.relevance.selection import MIN_GAIN, select

RIDGE = 10.0
"""The precision of the prior on standardised weights: a standard deviation of about 0.3."""
# The constants' prior is so wide that it leaves base rates alone.
_CONSTANT_RIDGE = 0.1


class Cases(NamedTuple):
    """Rows to fit on. Each counts as `counts` of an independent case, and has its study's own constant."""

    features: Floats
    outcomes: NDArray[np.bool_]
    counts: Floats
    studies: Ints


class _Problem:
    """Standardised cases. After the features come the constants, which are those of the studies."""

    def __init__(self, cases: Cases, ridge: float) -> None:
        features, self.outcomes, self.counts, studies = cases
        self.mean = np.average(features, axis=0, weights=self.counts)
        self.sd = np.sqrt(np.average((features - self.mean) ** 2, axis=0, weights=self.counts))
        self.sd[self.sd < 1e-9] = np.inf
        constants = studies[:, None] == np.unique(studies)
        self.x = np.column_stack([(features - self.mean) / self.sd, constants])
        self.prior = np.diag([ridge] * len(self.mean) + [_CONSTANT_RIDGE] * constants.shape[1])

    def derivatives(self, weights: Floats, rows: NDArray[np.bool_] | slice) -> tuple[Floats, Floats]:
        """The gradient and the Hessian of the log loss."""
        x, counts = self.x[rows], self.counts[rows]
        p = expit(x @ weights)
        return x.T @ (counts * (p - self.outcomes[rows])), (x.T * (counts * p * (1 - p))) @ x

    def solve(self) -> Floats:
        weights = np.zeros(len(self.prior))
        for _ in range(50):
            gradient, hessian = self.derivatives(weights, slice(None))
            step = np.linalg.solve(hessian + self.prior, gradient + self.prior @ weights)
            size = np.abs(step).max()
            weights -= step / max(size, 1.0)
            if size < 1e-5:
                break
        return weights


def fit_logistic(cases: Cases, ridge: float = RIDGE) -> tuple[Floats, float]:
    """The weights on the features' own scale, and the mean of the studies' constants."""
    problem = _Problem(cases, ridge)
    weights, constants = np.split(problem.solve(), [len(problem.mean)])
    slopes = weights / problem.sd
    return slopes, float(constants.mean() - problem.mean @ slopes)


def useful_features(
    cases: Cases, folds: Ints, given: Sequence[int] = (), min_gain: float = MIN_GAIN
) -> list[int]:
    """Near the full fit, each fold's loss is close to a quadratic, so one solve refits any subset."""
    problem = _Problem(cases, RIDGE)
    weights, candidates = problem.solve(), len(problem.mean)
    parts = [problem.derivatives(weights, folds == fold) for fold in np.unique(folds)]
    curvature = np.array([hessian for _, hessian in parts])
    pull = np.array([hessian @ weights - gradient for gradient, hessian in parts])
    others_curvature = curvature.sum(axis=0) - curvature + problem.prior
    others_pull = pull.sum(axis=0) - pull
    total = cases.counts.sum()

    def held_out_losses(columns: list[int]) -> Floats:
        used = np.array([*columns, *range(candidates, len(weights))])
        w = np.linalg.solve(others_curvature[:, used[:, None], used], others_pull[:, used, None])[..., 0]
        square = np.einsum("fi,fij,fj->f", w, curvature[:, used[:, None], used], w)
        return np.asarray((square / 2 - (w * pull[:, used]).sum(axis=1)) / total)

    return select(candidates, held_out_losses, given, min_gain)
