"""The sentence level: each viewing gives class probabilities, and a sentence's viewings vote.

`votes[sentence, slot, class]` holds log probabilities: of the first viewing, the second, all later ones
summed, the latest, and the one that chose the highest class. Each rule of voting is a weighting of these.
"""

import math
from typing import NamedTuple

import numpy as np

from gazestream.core.jit import kernel
from gazestream.core.samples import Floats, Ints
from gazestream.relevance.visits import MOVE, RETURN, SENTENCE, VIEWING

FIRST, SECOND, LATER, LATEST, HIGHEST, SLOTS = range(6)
# The columns of a head, which turns a sentence's features into probabilities, with one row for each feature.
LOW, HIGH, WEIGHTS = range(3)
# The column of the filter's memory with the class probabilities expected of the next viewing.
EXPECTED = 3


@kernel
def vote(follow: Floats, visits: Floats, evidence: Floats, memory: Floats, votes: Floats) -> None:
    """Cast the vote of each viewing that ends in `visits`. `follow[c, d]` is p(next is d | this is c)."""
    classes = len(follow)
    for row in range(len(visits)):
        if visits[row, MOVE] < RETURN:
            continue
        sentence, viewing = int(visits[row, SENTENCE]), int(visits[row, VIEWING])
        best = highest = 0
        for c in range(classes):
            votes[sentence, LATEST, c] = math.log(memory[c, EXPECTED]) + evidence[row, c]
            if votes[sentence, LATEST, c] > votes[sentence, LATEST, best]:
                best = c
            if votes[sentence, HIGHEST, c] > votes[sentence, HIGHEST, highest]:
                highest = c
        top, total = votes[sentence, LATEST, best], 0.0
        for c in range(classes):
            total += math.exp(votes[sentence, LATEST, c] - top)
            memory[c, EXPECTED] = 0.0
        log_total = top + math.log(total)
        surer = best == highest and top - log_total > votes[sentence, HIGHEST, best]
        for c in range(classes):
            log_p = votes[sentence, LATEST, c] - log_total
            votes[sentence, LATEST, c] = log_p
            votes[sentence, viewing if viewing < LATER else LATER, c] += log_p
            if viewing == 0 or best > highest or surer:
                votes[sentence, HIGHEST, c] = log_p
            for d in range(classes):
                memory[d, EXPECTED] += math.exp(log_p) * follow[c, d]


@kernel
def decide(head: Floats, ordinal: bool, features: Floats, p: Floats) -> None:
    """Fill `p[sentence, class]` from the weighted features, each held within its range.

    A class's weighted sum is its logit in a softmax or, if `ordinal`, the log odds of that class or a higher
    one against the class below it.
    """
    sentences, classes = p.shape
    for sentence in range(sentences):
        for c in range(classes):
            logit = 0.0
            for f in range(len(head)):
                logit += head[f, WEIGHTS + c] * min(max(features[sentence, f], head[f, LOW]), head[f, HIGH])
            p[sentence, c] = logit
        if ordinal:
            remaining = 1.0
            for c in range(classes - 1):
                higher = 1 / (1 + math.exp(-p[sentence, c + 1]))
                p[sentence, c] = remaining * (1 - higher)
                remaining *= higher
            p[sentence, classes - 1] = remaining
            continue
        top, total = p[sentence].max(), 0.0
        for c in range(classes):
            p[sentence, c] = math.exp(p[sentence, c] - top)
            total += p[sentence, c]
        for c in range(classes):
            p[sentence, c] /= total


class Head(NamedTuple):
    """Turns a sentence's features into class probabilities and a label. `terms` has a row a feature."""

    terms: Floats
    ordinal: bool = False
    threshold: float | None = None

    def judge(self, features: Floats) -> tuple[Floats, Ints]:
        """The probabilities and the label's number, for each row of features."""
        p = np.empty((len(features), self.terms.shape[1] - WEIGHTS))
        decide(self.terms, self.ordinal, features, p)
        if self.threshold is None:
            return p, p.argmax(axis=1)
        return p, np.where(1 - p[:, 0] > self.threshold, 1 + p[:, 1:].argmax(axis=1), 0)


def voting_head(exponents: Floats) -> Floats:
    """The head for p(class) proportional to the product over slots of vote ** `exponents[slot, class]`."""
    classes = exponents.shape[1]
    weights = (exponents[:, :, None] * np.eye(classes)).reshape(-1, classes)
    return np.column_stack([np.tile([-np.inf, np.inf], (len(weights), 1)), weights])
