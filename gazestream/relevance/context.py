"""What the default model knows of a sentence besides the forward filter's evidence.

No feature uses the pupil, an absolute time or a sentence's place in the list. Amounts are compared with the
other sentences of the trial and with the reader's earlier trials, which takes out the reader's pace and the
tracker's idea of a fixation.
"""

import math
from collections.abc import Sequence

from gazestream.core.jit import kernel
from gazestream.core.samples import Floats
from gazestream.relevance.visits import (
    BACK,
    CLOCK,
    DURATION_MS,
    FIXATIONS,
    FRESH,
    LAST,
    LOG_DURATION,
    MOVE,
    OPENS,
    ORDER,
    RETURN,
    SENTENCE,
    WORD,
    WORD_MS,
    WORDS,
)
from gazestream.relevance.voting import FIRST, LATER, SECOND

# The columns of `tallies[sentence]`: sums over its visits, then facts of the first and of the latest.
_TIME, _LOGS, _VISITS, _VIEWINGS, _SEEN, _DEPTH, _BACKS, _REACH = range(8)
_FIRST_LOG, _RUN, _WORDS, _ORDER, _LATEST_LOG, _LATEST_DEPTH, _LATEST_MOVE = range(8, 15)
# When it was read: its fixations, the sums of their CLOCK and its square, and its fading time as last seen.
_FIXATIONS, _CLOCKS, _SQUARES, _FADING, _LATEST_CLOCK = range(15, 20)
# The times on its most fixated words, and which words these are.
_PEAK_WORDS = 3
_PEAK_MS, _PEAK_WORD, TALLIES = 20, 20 + _PEAK_WORDS, 20 + 2 * _PEAK_WORDS

RELATIVE = ("time", "visits", "viewings", "coverage", "reach", "depth", "regressions", "peak", "rereading")
_OWN = ("current", "current_run", "since", "left_at", "left_to_reread", "first_duration", "latest_duration")
_SHARES = ("share", "recent", "settling")
_RELATIVE_COUNT = len(RELATIVE)
_FIRST_SHARE = len(RELATIVE) + len(_OWN)
_EVIDENCE = _FIRST_SHARE + len(_SHARES)
_FADE_FIXATIONS = 10
# A sentence's usual share of recent gaze. It is a constant, so that the number of sentences tells nothing.
_USUAL_SHARE = 0.2
_TITLE_WORDS = 6
# Keeps the logarithm of an amount per word finite: one visit to a title of the usual length.
_FLOOR = 1 / _TITLE_WORDS


def feature_names(classes: Sequence[str]) -> list[str]:
    """The columns that `describe` fills."""
    evidence = [
        f"{viewing}_{name}" for name in classes[1:] for viewing in ("first_viewing", "later_viewings")
    ]
    return [*RELATIVE, *_OWN, *_SHARES, *evidence, "constant"]


@kernel
def tally(visits: Floats, tallies: Floats) -> None:
    """Add `visits` to the running sums of their sentences."""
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

        clock, fixations = visits[row, CLOCK], visits[row, FIXATIONS]
        tallies[s, _FIXATIONS] += fixations
        tallies[s, _CLOCKS] += fixations * clock
        tallies[s, _SQUARES] += fixations * clock**2
        tallies[s, _FADING] *= math.exp((tallies[s, _LATEST_CLOCK] - clock) / _FADE_FIXATIONS)
        tallies[s, _FADING] += visits[row, DURATION_MS]
        tallies[s, _LATEST_CLOCK] = clock

        # The word keeps its slot among the most fixated, or competes for the lowest one.
        slot = 0
        for other in range(_PEAK_WORDS):
            if tallies[s, _PEAK_WORD + other] == visits[row, WORD]:
                slot = other
                break
            if tallies[s, _PEAK_MS + other] < tallies[s, _PEAK_MS + slot]:
                slot = other
        if visits[row, WORD_MS] > tallies[s, _PEAK_MS + slot]:
            tallies[s, _PEAK_MS + slot] = visits[row, WORD_MS]
            tallies[s, _PEAK_WORD + slot] = visits[row, WORD]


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
        peak_ms = 0.0
        for slot in range(_PEAK_WORDS):
            peak_ms += tallies[s, _PEAK_MS + slot]
        features[s, 7] = math.log(peak_ms / min(words, _PEAK_WORDS))
        features[s, 8] = math.log(tallies[s, _TIME] / tallies[s, _SEEN])


@kernel
def _disorder(tallies: Floats) -> float:
    """Near 0 if sentences were read one after another, and near 1 if gaze went to and fro among them.

    It is 1 less the correlation ratio of a fixation's time on its sentence. One sentence alone gives 0.
    """
    if len(tallies) < 2:
        return 0.0
    fixations = clocks = squares = between = 0.0
    for s in range(len(tallies)):
        fixations += tallies[s, _FIXATIONS]
        clocks += tallies[s, _CLOCKS]
        squares += tallies[s, _SQUARES]
        between += tallies[s, _CLOCKS] ** 2 / tallies[s, _FIXATIONS]
    centre = clocks**2 / fixations
    return 1 - math.sqrt(max(between - centre, 0.0) / (squares - centre))


@kernel
def _share_out(tallies: Floats, current: int, features: Floats) -> None:
    """Fill the _SHARES columns.

    Where a reader goes from top to bottom, recent gaze tells only a sentence's place. So `settling` counts it
    only as far as gaze went to and fro.
    """
    f, time, fading = _FIRST_SHARE, 0.0, 0.0
    for s in range(len(tallies)):
        age = tallies[current, _LATEST_CLOCK] - tallies[s, _LATEST_CLOCK]
        features[s, f + 1] = tallies[s, _FADING] * math.exp(-age / _FADE_FIXATIONS)
        time += tallies[s, _TIME]
        fading += features[s, f + 1]
    disorder = _disorder(tallies)
    for s in range(len(tallies)):
        features[s, f] = tallies[s, _TIME] / time
        features[s, f + 1] /= fading
        features[s, f + 2] = (features[s, f + 1] - _USUAL_SHARE) * disorder


@kernel
def describe(tallies: Floats, votes: Floats, sums: Floats, count: int, adapt: bool, features: Floats) -> None:
    """Fill `features[sentence]` in the order of `feature_names`.

    An amount is compared with its mean over the other sentences that have been left, among which a usual
    sentence counts as one, so that the first sentence has a yardstick too. The usual sentence is the mean of
    `count` earlier ones, whose amounts add up to `sums`, and with `adapt` of this trial's as well.
    """
    measure(tallies, features)
    sentences = len(tallies)
    current, logs, visits = 0, 0.0, 0.0
    for s in range(sentences):
        logs, visits = logs + tallies[s, _LOGS], visits + tallies[s, _VISITS]
        if tallies[s, _LATEST_MOVE] >= LAST:
            current = s
    for f in range(_RELATIVE_COUNT):
        total = 0.0
        for s in range(sentences):
            total += features[s, f]
        usual = (sums[f] + total) / (count + sentences) if adapt else sums[f] / count
        total += usual - features[current, f]
        for s in range(sentences):
            features[s, f] -= (
                total / sentences if s == current else (total - features[s, f]) / (sentences - 1)
            )
    _share_out(tallies, current, features)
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
