"""Multinomial logistic regression with feature selection, for the context model's heads.

Written out, as selection needs each fold's gradient and curvature, which libraries do not give.
"""

import numpy as np

from gazestream.core.samples import Floats, Ints
from gazestream.fitting.relevance.selection import select

# The precision of the prior on standardised weights: a standard deviation of about 0.3.
_RIDGE = 10.0
# The constant is scaled up, so that the prior leaves the classes' base rates alone.
_CONSTANT = 10.0


def fit_logistic(
    features: Floats, labels: Ints, folds: Ints, classes: int, sentences: int
) -> tuple[list[int], Floats]:
    """The chosen columns and their `weights[column, class]`. The last column is the constant, and is kept.

    Rows from one sentence at different moments repeat each other, so together the rows count as `sentences`.
    """
    constant = features.shape[1] - 1
    mean, sd = features.mean(axis=0), features.std(axis=0)
    sd[sd < 1e-9] = 1.0
    mean[constant], sd[constant] = 0.0, 1 / _CONSTANT
    x, targets = (features - mean) / sd, np.eye(classes)[labels, 1:]
    ridge = _RIDGE * len(x) / sentences
    columns = [*_choose(x, targets, folds, ridge), constant]
    weights = _newton(x[:, columns], targets, ridge) / sd[columns, None]
    weights[-1] -= mean[columns] @ weights
    return columns, np.column_stack([np.zeros(len(columns)), weights])


def _derivatives(x: Floats, targets: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The gradient and Hessian of the log loss. The first class has no weights: it is the reference."""
    logits = x @ weights
    top = np.maximum(logits.max(axis=1, keepdims=True), 0)
    odds = np.exp(logits - top)
    p = odds / (np.exp(-top) + odds.sum(axis=1, keepdims=True))
    others = range(weights.shape[1])
    blocks = np.array([[(x.T * (p[:, a] * ((a == b) - p[:, b]))) @ x for b in others] for a in others])
    return (x.T @ (p - targets)).ravel(), blocks.transpose(2, 0, 3, 1).reshape(weights.size, weights.size)


def _newton(x: Floats, targets: Floats, ridge: float) -> Floats:
    weights = np.zeros((x.shape[1], targets.shape[1]))
    for _ in range(50):
        gradient, hessian = _derivatives(x, targets, weights)
        step = np.linalg.solve(hessian + ridge * np.eye(weights.size), gradient + ridge * weights.ravel())
        size = np.abs(step).max()
        weights -= step.reshape(weights.shape) / max(size, 1.0)
        if size < 1e-5:
            break
    return weights


def _choose(x: Floats, targets: Floats, folds: Ints, ridge: float) -> list[int]:
    """Near the full fit, each fold's loss is close to a quadratic, so one solve refits any subset."""
    weights = _newton(x, targets, ridge)
    parts = [_derivatives(x[folds == fold], targets[folds == fold], weights) for fold in np.unique(folds)]
    curvature = np.array([hessian for _, hessian in parts])
    pull = np.array([hessian @ weights.ravel() - gradient for gradient, hessian in parts])
    others_curvature = curvature.sum(axis=0) - curvature + ridge * np.eye(weights.size)
    others_pull = pull.sum(axis=0) - pull
    places = np.arange(weights.size).reshape(weights.shape)

    def held_out_loss(columns: list[int]) -> float:
        used = places[[*columns, -1]].ravel()
        w = np.linalg.solve(others_curvature[:, used[:, None], used], others_pull[:, used, None])[..., 0]
        square = np.einsum("fi,fij,fj->", w, curvature[:, used[:, None], used], w)
        return float(square / 2 - (w * pull[:, used]).sum()) / len(x)

    return select(x.shape[1] - 1, held_out_loss)
