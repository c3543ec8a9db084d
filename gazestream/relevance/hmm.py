"""The word level: a two-state hidden Markov model for each class, over the visits of one viewing.

Each visit shows the paper's three features: one fixation or many (binomial), log duration (Gaussian) and how
it was left (multinomial). An unknown move is summed out. `states[class, state, column]` holds the
parameters; the counts that fit them have the same shape, with sums and sums of squares under MEAN and SD.
"""

import math

import numpy as np

from gazestream.jit import batch_kernel, kernel
from gazestream.reading.visits import FIXATIONS, LOG_DURATION, MOVE, OPENS, RETURN, UNKNOWN
from gazestream.samples import Floats, Ints

START, TO, ONE, MANY, MEAN, SD, MOVES, COLUMNS = 0, 1, 3, 4, 5, 6, 7, 12
MOVE_NAMES = ("next", "skip", "back", "jump", "last")

_PEAK = 1 / math.sqrt(2 * math.pi)
# Durations count as at most 20 standard deviations off, so that a stare cannot make every path impossible.
_MAX_Z_SQUARED = 400.0


@kernel
def _move_column(move: float) -> int:
    """The paper has one move for going back, within the sentence or to another."""
    return MOVES + int(move) - (move >= RETURN)


@kernel
def _density(states: Floats, c: int, s: int, visits: Floats, row: int) -> float:
    precision = 1 / states[c, s, SD]
    z = (visits[row, LOG_DURATION] - states[c, s, MEAN]) * precision
    density = _PEAK * precision * math.exp(-0.5 * min(z * z, _MAX_Z_SQUARED))
    density *= states[c, s, MANY if visits[row, FIXATIONS] > 1 else ONE]
    if visits[row, MOVE] != UNKNOWN:
        density *= states[c, s, _move_column(visits[row, MOVE])]
    return float(density)


@kernel
def forward(states: Floats, viterbi: bool, visits: Floats, memory: Floats, evidence: Floats) -> None:
    """Fill `evidence[visit, class]` with the log likelihood of the viewing up to that visit.

    With `viterbi`, it is that of the best path alone. `memory[class]` carries the two states' shares and the
    log likelihood from call to call.
    """
    for c in range(len(states)):
        a, b, total = memory[c, 0], memory[c, 1], memory[c, 2]
        for row in range(len(visits)):
            if visits[row, OPENS]:
                a, b, total = states[c, 0, START], states[c, 1, START], 0.0
            else:
                aa, ab = a * states[c, 0, TO], a * states[c, 0, TO + 1]
                ba, bb = b * states[c, 1, TO], b * states[c, 1, TO + 1]
                a, b = (max(aa, ba), max(ab, bb)) if viterbi else (aa + ba, ab + bb)
            a *= _density(states, c, 0, visits, row)
            b *= _density(states, c, 1, visits, row)
            scale = max(a, b) if viterbi else a + b
            a, b, total = a / scale, b / scale, total + math.log(scale)
            evidence[row, c] = total
        memory[c, 0], memory[c, 1], memory[c, 2] = a, b, total


@kernel
def _count(counts: Floats, c: int, s: int, visits: Floats, row: int, weight: float) -> None:
    x = visits[row, LOG_DURATION]
    counts[c, s, START] += weight * visits[row, OPENS]
    counts[c, s, MANY if visits[row, FIXATIONS] > 1 else ONE] += weight
    counts[c, s, MEAN] += weight * x
    counts[c, s, SD] += weight * x * x
    if visits[row, MOVE] != UNKNOWN:
        counts[c, s, _move_column(visits[row, MOVE])] += weight


@batch_kernel
def expect(states: Floats, c: int, visits: Floats, work: Floats, counts: Floats) -> float:
    """Add class `c`'s expected counts by forward-backward, and return the log likelihood of the viewings.

    `work[visit, 4]` is scratch space, for the states' filtered shares and their scaled densities.
    """
    aa, ab, ba, bb = states[c, 0, TO], states[c, 0, TO + 1], states[c, 1, TO], states[c, 1, TO + 1]
    a = b = total = 0.0
    product = 1.0
    for row in range(len(visits)):
        if visits[row, OPENS]:
            a, b = states[c, 0, START], states[c, 1, START]
        else:
            a, b = a * aa + b * ba, a * ab + b * bb
        in_a, in_b = _density(states, c, 0, visits, row), _density(states, c, 1, visits, row)
        scale = a * in_a + b * in_b
        in_a, in_b = in_a / scale, in_b / scale
        a, b = a * in_a, b * in_b
        work[row, 0], work[row, 1], work[row, 2], work[row, 3] = a, b, in_a, in_b
        product *= scale
        if not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    a = b = 1.0
    for row in range(len(visits) - 1, -1, -1):
        _count(counts, c, 0, visits, row, work[row, 0] * a)
        _count(counts, c, 1, visits, row, work[row, 1] * b)
        if visits[row, OPENS]:
            a = b = 1.0
            continue
        a, b = a * work[row, 2], b * work[row, 3]
        counts[c, 0, TO] += work[row - 1, 0] * aa * a
        counts[c, 0, TO + 1] += work[row - 1, 0] * ab * b
        counts[c, 1, TO] += work[row - 1, 1] * ba * a
        counts[c, 1, TO + 1] += work[row - 1, 1] * bb * b
        a, b = aa * a + ab * b, ba * a + bb * b
    return total + math.log(product)


@batch_kernel
def best_paths(states: Floats, visits: Floats, paths: Ints) -> None:
    """Fill `paths[class, visit]` with the most likely states of each viewing (Viterbi)."""
    for c in range(len(states)):
        a = b = 0.0
        # On the way forward, bits 0 and 1 say where each state came from, and bit 2 which state leads.
        for row in range(len(visits)):
            aa, ab = a * states[c, 0, TO], a * states[c, 0, TO + 1]
            ba, bb = b * states[c, 1, TO], b * states[c, 1, TO + 1]
            a, b = max(aa, ba), max(ab, bb)
            if visits[row, OPENS]:
                a, b = states[c, 0, START], states[c, 1, START]
            a *= _density(states, c, 0, visits, row)
            b *= _density(states, c, 1, visits, row)
            paths[c, row] = (ba > aa) + 2 * (bb > ab) + 4 * (b > a)
            a, b = a / (a + b), b / (a + b)
        state = -1
        for row in range(len(visits) - 1, -1, -1):
            bits = paths[c, row]
            paths[c, row] = bits >> 2 if state < 0 else state
            state = -1 if visits[row, OPENS] else (bits >> paths[c, row]) & 1


@batch_kernel
def count_paths(visits: Floats, paths: Ints, weights: Floats, counts: Floats) -> None:
    """Add the counts along `paths`, each viewing with its `weights[viewing, class]`."""
    viewing = -1
    for row in range(len(visits)):
        viewing += int(visits[row, OPENS])
        for c in range(len(paths)):
            _count(counts, c, paths[c, row], visits, row, weights[viewing, c])
            if not visits[row, OPENS]:
                counts[c, paths[c, row - 1], TO + paths[c, row]] += weights[viewing, c]


def log_likelihoods(states: Floats, viterbi: bool, visits: Floats) -> Floats:
    """The evidence of each whole viewing, by class."""
    evidence = np.empty((len(visits), len(states)))
    forward(states, viterbi, visits, np.zeros((len(states), 3)), evidence)
    return evidence[visits[:, MOVE] >= RETURN]
