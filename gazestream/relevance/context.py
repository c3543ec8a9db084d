"""What the default model knows of a sentence besides the forward filter's evidence.

No feature uses pixels, the pupil, an absolute time or a sentence's place in the list. Amounts are per word,
and most are compared with the other sentences of the trial, which takes out the reader's pace and the
tracker's idea of a fixation.
"""

import math
from collections.abc import Sequence

from gazestream.core.jit import kernel
from gazestream.core.samples import Floats
from gazestream.relevance.visits import (
    BACK,
    DURATION_MS,
    FRESH,
    LAST,
    LOG_DURATION,
    MOVE,
    OPENS,
    ORDER,
    RETURN,
    SENTENCE,
    WORD,
    WORDS,
)
from gazestream.relevance.voting import FIRST, LATER, SECOND

# The columns of `tallies[sentence]`: sums over its visits, then facts of the first and of the latest.
_TIME, _LOGS, _VISITS, _VIEWINGS, _SEEN, _DEPTH, _BACKS, _REACH = range(8)
_FIRST_LOG, _RUN, _WORDS, _ORDER, _LATEST_LOG, _LATEST_DEPTH, _LATEST_MOVE, TALLIES = range(8, 16)

RELATIVE = ("time", "visits", "viewings", "coverage", "reach", "depth", "regressions")
_OWN = ("current", "current_run", "since", "left_at", "left_to_reread", "first_duration", "latest_duration")
_RELATIVE_COUNT = len(RELATIVE)
_EVIDENCE = len(RELATIVE) + len(_OWN)
_TITLE_WORDS = 6
# Keeps the logarithm of an amount per word finite: one visit to a title of the usual length.
_FLOOR = 1 / _TITLE_WORDS


def feature_names(classes: Sequence[str]) -> list[str]:
    evidence = [
        f"{viewing}_{name}" for name in classes[1:] for viewing in ("first_viewing", "later_viewings")
    ]
    return [*RELATIVE, *_OWN, *evidence, "constant"]


@kernel
def tally(visits: Floats, tallies: Floats) -> None:
    for row in range(len(visits)):
        s = int(visits[row, SENTENCE])
        depth = visits[row, WORD] / max(visits[row, WORDS] - 1, 1.0)
        if tallies[s, _VISITS] == 0:
            tallies[s, _FIRST_LOG] = visits[row, LOG_DURATION]
        tallies[s, _TIME] += visits[row, DURATION_MS]
        tallies[s, _LOGS] += visits[row, LOG_DURATION]
        tallies[s, _VISITS] += 1
        tallies[s, _VIEWINGS] += visits[row, OPENS]
        tallies[s, _SEEN] += visits[row, FRESH]
        tallies[s, _DEPTH] += depth
        tallies[s, _BACKS] += visits[row, MOVE] == BACK
        tallies[s, _REACH] = max(tallies[s, _REACH], depth)
        tallies[s, _RUN] = 1.0 if visits[row, OPENS] else tallies[s, _RUN] + 1
        tallies[s, _WORDS] = visits[row, WORDS]
        tallies[s, _ORDER] = visits[row, ORDER]
        tallies[s, _LATEST_LOG] = visits[row, LOG_DURATION]
        tallies[s, _LATEST_DEPTH] = depth
        tallies[s, _LATEST_MOVE] = visits[row, MOVE]


@kernel
def measure(tallies: Floats, features: Floats) -> None:
    """Fill the RELATIVE columns with each sentence's own amounts."""
    for s in range(len(tallies)):
        words = tallies[s, _WORDS]
        features[s, 0] = math.log(tallies[s, _TIME] / words)
        features[s, 1] = math.log(tallies[s, _VISITS] / words)
        features[s, 2] = math.log(tallies[s, _VIEWINGS])
        features[s, 3] = min(tallies[s, _SEEN] / words, 1.0)
        features[s, 4] = tallies[s, _REACH]
        features[s, 5] = math.log(tallies[s, _DEPTH] / words + _FLOOR)
        features[s, 6] = math.log(tallies[s, _BACKS] / words + _FLOOR)


@kernel
def describe(tallies: Floats, votes: Floats, typical: Floats, features: Floats) -> None:
    """Fill `features[sentence]` in the order of `feature_names`.

    An amount is compared with its mean over the other sentences that have been left, among which the
    `typical` sentence of the training data counts as one, so that the first sentence has a yardstick too.
    """
    measure(tallies, features)
    sentences = len(tallies)
    current, logs, visits = 0, 0.0, 0.0
    for s in range(sentences):
        logs, visits = logs + tallies[s, _LOGS], visits + tallies[s, _VISITS]
        if tallies[s, _LATEST_MOVE] >= LAST:
            current = s
    for f in range(_RELATIVE_COUNT):
        total = typical[f] - features[current, f]
        for s in range(sentences):
            total += features[s, f]
        for s in range(sentences):
            features[s, f] -= (
                total / sentences if s == current else (total - features[s, f]) / (sentences - 1)
            )
    for s in range(sentences):
        f = _RELATIVE_COUNT
        features[s, f] = 1.0 if s == current else 0.0
        features[s, f + 1] = math.log(tallies[s, _RUN] / tallies[s, _WORDS] / _FLOOR) if s == current else 0.0
        features[s, f + 2] = math.log(1 + tallies[current, _ORDER] - tallies[s, _ORDER])
        features[s, f + 3] = tallies[s, _LATEST_DEPTH]
        features[s, f + 4] = 1.0 if tallies[s, _LATEST_MOVE] == RETURN else 0.0
        features[s, f + 5] = tallies[s, _FIRST_LOG] - logs / visits
        features[s, f + 6] = tallies[s, _LATEST_LOG] - logs / visits
        # The filter's evidence adds up word by word; length alone must not make a sentence surer.
        f, titles = _EVIDENCE, max(tallies[s, _WORDS] / _TITLE_WORDS, 1.0)
        for c in range(1, votes.shape[2]):
            later = votes[s, SECOND, c] + votes[s, LATER, c] - votes[s, SECOND, 0] - votes[s, LATER, 0]
            features[s, f] = (votes[s, FIRST, c] - votes[s, FIRST, 0]) / titles
            features[s, f + 1] = later / titles
            f += 2
        features[s, f] = 1.0
