"""The scanpath successor representation (SR) of Hayes, Petrov & Sederberg (2011), Journal of Vision 11(10).

Matrices are `[receiver][sender]`, as in the paper. The kernels hold them the other way round, so that a
sender's column is contiguous.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from gazestream.jit import batch_kernel, kernel
from gazestream.samples import Floats, Ints


class Learning(Struct, frozen=True, forbid_unknown_fields=True):
    """The parameters of equation 1, and the two variants in the paper's appendix.

    With `decay`, a sender that was updated n times learns at alpha / (1 + alpha n), which meets equation A2.
    The `standard` SR counts the present visit in place of the next.
    """

    alpha: float
    gamma: float
    decay: bool = False
    standard: bool = False


@kernel
def _update(columns: Floats, sender: int, receiver: int, counted: int, alpha: float, gamma: float) -> None:
    """Equation 1."""
    for area in range(columns.shape[1]):
        columns[sender, area] += alpha * (gamma * columns[receiver, area] - columns[sender, area])
    columns[sender, counted] += alpha


@batch_kernel
def _add_up(
    total: Floats, visits: Ints, bounds: Ints, alpha: float, gamma: float, decay: bool, standard: bool
) -> None:
    size = len(total)
    columns = np.empty((size, size))
    rates = np.empty(size)
    for trial in range(len(bounds) - 1):
        for sender in range(size):
            rates[sender] = alpha
            for receiver in range(size):
                columns[sender, receiver] = 0.0
        for step in range(bounds[trial] + 1, bounds[trial + 1]):
            sender, receiver = visits[step - 1], visits[step]
            _update(columns, sender, receiver, sender if standard else receiver, rates[sender], gamma)
            if decay:
                rates[sender] /= 1.0 + rates[sender]
        for sender in range(size):
            for receiver in range(size):
                total[receiver, sender] += columns[sender, receiver]


def summed_sr(visits: Ints, bounds: Ints, size: int, learning: Learning) -> Floats:
    """The sum of the SRs of the scanpaths `visits[bounds[k]:bounds[k + 1]]`, over `size` numbered areas."""
    total = np.zeros((size, size))
    alpha, gamma = float(learning.alpha), float(learning.gamma)
    _add_up(total, visits, bounds, alpha, gamma, learning.decay, learning.standard)
    return total


def scanpath_sr(visits: Ints, size: int, learning: Learning) -> Floats:
    return summed_sr(visits, np.array([0, len(visits)], np.int64), size, learning)


class Successor:
    """One trial's SR, from zeros, updated at each visit. Repeated visits count once unless `keep_repeats`."""

    def __init__(self, areas: Sequence[str], alpha: float, gamma: float, keep_repeats: bool = False) -> None:
        self.areas: list[str] = []
        self.scanpath: list[str] = []
        self._alpha, self._gamma, self._keep_repeats = float(alpha), float(gamma), keep_repeats
        self._numbers: dict[str, int] = {}
        self._columns: Floats = np.zeros((0, 0))
        self.extend(areas)

    @property
    def matrix(self) -> Floats:
        """A copy, which later visits leave alone."""
        return self._columns.T.copy()

    def extend(self, areas: Sequence[str]) -> None:
        """Add the names that are new. `areas` becomes a new list, as events may hold the old one."""
        for name in areas:
            self._numbers.setdefault(name, len(self._numbers))
        known, size = len(self.areas), len(self._numbers)
        if size > known:
            columns = np.zeros((size, size))
            columns[:known, :known] = self._columns
            self.areas, self._columns = list(self._numbers), columns

    def visit(self, name: str | None) -> bool:
        """Take a fixation on an area, and say whether the scanpath grew. One on no area is ignored."""
        if name is None or (receiver := self._numbers.get(name)) is None:
            return False
        if self.scanpath:
            sender = self._numbers[self.scanpath[-1]]
            if sender == receiver and not self._keep_repeats:
                return False
            _update(self._columns, sender, receiver, receiver, self._alpha, self._gamma)
        self.scanpath.append(name)
        return True
