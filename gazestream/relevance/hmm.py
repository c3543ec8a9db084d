"""The word level: a two-state hidden Markov model for each class, over the visits of one viewing.

Each visit shows the paper's three features: one fixation or many (binomial), log duration (Gaussian) and how
it was left (multinomial). An unknown move is summed out. `states[class, state, column]` holds the
parameters; the counts that fit them have the same shape, with sums and sums of squares under MEAN and SD.
"""

import math

import numpy as np

from gazestream.core.jit import batch_kernel, inlined, kernel
from gazestream.core.samples import Floats, Ints
from gazestream.relevance.visits import FIXATIONS, LOG_DURATION, MOVE, OPENS, RETURN, UNKNOWN

START, TO, ONE, MANY, MEAN, SD, MOVES, COLUMNS = 0, 1, 3, 4, 5, 6, 7, 13
# The paper's five moves leave open where a return to another sentence belongs; here it is a sixth.
MOVE_NAMES = ("next", "skip", "back", "return", "jump", "last")

_PEAK = 1 / math.sqrt(2 * math.pi)
# Running products are brought back to 1 when they leave this range, which spares a logarithm at most visits.
_SMALL, _LARGE = 1e-100, 1e100


@inlined
def _densities(states: Floats, c: int, visits: Floats, row: int) -> tuple[float, float, float]:
    """The visit's density in each state, less a common factor whose logarithm comes third.

    Taking out that factor saves one exponential, and keeps a long stare from underflowing in both states.
    """
    a, b = 1 / states[c, 0, SD], 1 / states[c, 1, SD]
    log_a = -0.5 * ((visits[row, LOG_DURATION] - states[c, 0, MEAN]) * a) ** 2
    log_b = -0.5 * ((visits[row, LOG_DURATION] - states[c, 1, MEAN]) * b) ** 2
    column = MANY if visits[row, FIXATIONS] > 1 else ONE
    a, b = a * _PEAK * states[c, 0, column], b * _PEAK * states[c, 1, column]
    if visits[row, MOVE] != UNKNOWN:
        column = MOVES + int(visits[row, MOVE])
        a, b = a * states[c, 0, column], b * states[c, 1, column]
    lesser, a_leads = math.exp(-abs(log_a - log_b)), log_a > log_b
    return a * (1.0 if a_leads else lesser), b * (lesser if a_leads else 1.0), log_a if a_leads else log_b


@kernel
def forward(states: Floats, viterbi: bool, visits: Floats, memory: Floats, evidence: Floats) -> None:
    """For each visit that ends a viewing, fill `evidence[visit, class]` with that viewing's log likelihood.

    With `viterbi`, it is that of the best path alone. `memory[class]` carries the two forward variables and
    the logarithm of their scale from call to call.
    """
    for c in range(len(states)):
        a, b, log_scale = memory[c, 0], memory[c, 1], memory[c, 2]
        for row in range(len(visits)):
            if visits[row, OPENS]:
                a, b, log_scale = states[c, 0, START], states[c, 1, START], 0.0
            else:
                aa, ab = a * states[c, 0, TO], a * states[c, 0, TO + 1]
                ba, bb = b * states[c, 1, TO], b * states[c, 1, TO + 1]
                a, b = (max(aa, ba), max(ab, bb)) if viterbi else (aa + ba, ab + bb)
            in_a, in_b, common = _densities(states, c, visits, row)
            a, b, log_scale = a * in_a, b * in_b, log_scale + common
            total = max(a, b) if viterbi else a + b
            if visits[row, MOVE] >= RETURN or not _SMALL < total < _LARGE:
                a, b, log_scale = a / total, b / total, log_scale + math.log(total)
                evidence[row, c] = log_scale
        memory[c, 0], memory[c, 1], memory[c, 2] = a, b, log_scale


@inlined
def _count(counts: Floats, c: int, s: int, visits: Floats, row: int, weight: float) -> None:
    x = visits[row, LOG_DURATION]
    counts[c, s, START] += weight * visits[row, OPENS]
    counts[c, s, MANY if visits[row, FIXATIONS] > 1 else ONE] += weight
    counts[c, s, MEAN] += weight * x
    counts[c, s, SD] += weight * x * x
    if visits[row, MOVE] != UNKNOWN:
        counts[c, s, MOVES + int(visits[row, MOVE])] += weight


@batch_kernel
def expect(states: Floats, visits: Floats, work: Floats, counts: Floats) -> float:
    """Add a single class's expected counts by forward-backward, and return the viewings' log likelihood.

    `work[visit, 4]` is scratch space, for the states' filtered shares and their scaled densities.
    """
    c = 0
    aa, ab, ba, bb = states[c, 0, TO], states[c, 0, TO + 1], states[c, 1, TO], states[c, 1, TO + 1]
    a = b = total = 0.0
    product = 1.0
    for row in range(len(visits)):
        if visits[row, OPENS]:
            a, b = states[c, 0, START], states[c, 1, START]
        else:
            a, b = a * aa + b * ba, a * ab + b * bb
        in_a, in_b, common = _densities(states, c, visits, row)
        scale = a * in_a + b * in_b
        in_a, in_b = in_a / scale, in_b / scale
        a, b = a * in_a, b * in_b
        work[row, 0], work[row, 1], work[row, 2], work[row, 3] = a, b, in_a, in_b
        total, product = total + common, product * scale
        if not _SMALL < product < _LARGE:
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
            in_a, in_b, _ = _densities(states, c, visits, row)
            a, b = a * in_a, b * in_b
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
