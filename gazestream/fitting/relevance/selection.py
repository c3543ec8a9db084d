"""Forward selection of features, judged on held-out parts of the training data."""

from collections.abc import Callable, Sequence

import numpy as np

from gazestream.core.samples import Ints
from gazestream.fitting.relevance.trials import Trial

# A feature must lower the held-out loss by this much for each sentence.
_MIN_GAIN = 0.001
_MIN_ITEMS = 4


def deal(groups: Sequence[str], at_most: int) -> Ints:
    """A fold for each entry, so that a group is never split. With few groups, each is a fold."""
    folds = {group: n % at_most for n, group in enumerate(dict.fromkeys(groups))}
    return np.array([folds[group] for group in groups])


def inner_folds(trials: Sequence[Trial], at_most: int) -> Ints:
    """A fold for each trial: by item, since a text's quirks repeat across readers, if there are enough."""
    items = [trial.groups.get("item", trial.groups["trial"]) for trial in trials]
    return deal(items if len(set(items)) >= _MIN_ITEMS else [str(n) for n in range(len(trials))], at_most)


def select(candidates: int, loss: Callable[[list[int]], float]) -> list[int]:
    """Add the best of the remaining features for as long as that helps."""
    chosen: list[int] = []
    best = loss(chosen)
    while remaining := [f for f in range(candidates) if f not in chosen]:
        value, feature = min((loss([*chosen, f]), f) for f in remaining)
        if not value < best - _MIN_GAIN:
            break
        chosen.append(feature)
        best = value
    return sorted(chosen)
