"""The pipeline's entrance and recent past: samples with the eyes merged, and running counts for quality."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from gazestream.core.gaze import is_lost, limits_of, pupil_or_nan
from gazestream.core.jit import kernel
from gazestream.core.samples import PUPIL, Floats, Ints, Samples, Screen, X, Y

NEVER = -(2**62)
FOREVER = 2**62
NO_CORRECTION = 0.0, 0.0

HISTORY_US = 50_000_000
"""How far back a trial's start, a watch or a point of a validation may lie."""
BLOCK = 8192
"""The most samples taken in at once."""
CLOCK_JUMP_US = 100_000
"""A step back in time beyond this is a new clock. Within it, samples are counted but not used."""

_WINDOW = 20_000  # A fixation is measured on at most this many samples, its last: 10 s at 2000 Hz.
_RING = 2**17  # Holds a window that ended HISTORY_US ago, and a block.
_MASK = _RING - 1
_MILESTONE = 1024  # Beyond the ring, the totals are kept for every so many samples,
_MILESTONES = 2048  # this many times.
_RATE_WINDOW = 200
_ALWAYS_A_GAP_US = 250_000.0
_EYE_SETTLING_US = 250_000.0
_EYE_MEMORY_US = 100_000.0
_REOPENING_US = 50_000.0

# Rows of the ring, after X, Y and PUPIL. Each is a total up to its sample, and is also a cell of the state.
_SEEN, _LOST, _GOOD_US, _STEPS, _STEPS_US = range(3, 8)
# The other cells of the state. _SHIFT has x and y for each eye; _EYE_SEEN_US has a time for each.
_WAS_VALID, _FOUND_US, _STEP_US, _JITTER_US, _STEPS_KNOWN = range(8, 13)
_LIMITS, _CORRECTION, _SHIFT, _EYE_SEEN_US, _CELLS = 13, 16, 18, 22, 24

MORE, DUE, JUMPED = range(3)


class Tally(NamedTuple):
    """Totals up to a moment. `good_us` is time with gaze; steps are intervals between samples, less gaps."""

    samples: float
    lost: float
    good_us: float
    steps: float
    steps_us: float

    def since(self, earlier: "Tally") -> "Tally":
        return Tally(*(now - then for now, then in zip(self, earlier, strict=True)))

    @property
    def rate_hz(self) -> float | None:
        return round(self.steps / self.steps_us * 1e6, 3) if self.steps_us else None

    def loss(self, duration_us: float) -> float | None:
        return min(max(1 - self.good_us / duration_us, 0.0), 1.0) if duration_us > 0 else None


class History:
    """A ring of samples whose time rises strictly. `count` and `first` number samples from the start."""

    def __init__(self) -> None:
        # Filled now, so that the live path never waits for a fresh page of memory.
        self._t_us = np.full(_RING, NEVER)
        self._ring = np.full((8, _RING), np.nan)
        self._x, self._y, self._pupil = self._ring[: PUPIL + 1]
        self._state = np.zeros(_CELLS)
        self.count = 0
        self.correction_px = NO_CORRECTION
        self.set_screen(Screen())
        self.restart(new_clock=True)

    def set_screen(self, screen: Screen) -> None:
        self._state[_LIMITS:_CORRECTION] = limits_of(screen)

    def set_correction(self, x_px: float, y_px: float) -> None:
        """What to add to gaze. The samples in the ring move too, so that a resting eye makes no jump."""
        if (x_px, y_px) != self.correction_px:
            self._x += x_px - self.correction_px[0]
            self._y += y_px - self.correction_px[1]
            self._state[_CORRECTION:_SHIFT] = self.correction_px = x_px, y_px

    def restart(self, new_clock: bool) -> None:
        """Forget the rate and the eyes' offsets. On a new clock, forget the samples too."""
        self._state[_STEPS_KNOWN] = 0
        self._state[_SHIFT:_EYE_SEEN_US] = 0
        self._state[_EYE_SEEN_US:] = NEVER
        if new_clock:
            self.first = self.count
            self.newest_us = NEVER
            self._origin = self.totals()
            self._milestones: deque[list[float]] = deque(maxlen=_MILESTONES)
            self._next_milestone = self.count

    def append(self, samples: Samples, start: int, due_us: int) -> tuple[int, int]:
        """Take samples from `start` on. Returns where it stopped, and why.

        It stops before a sample later than `due_us` (DUE), at a clock jump (JUMPED), or for room (MORE).
        """
        stop, why, self.count, self.newest_us = _append(
            samples.t_us,
            samples.gaze,
            start,
            due_us,
            self._t_us,
            self._ring,
            self._state,
            self.count,
            self.newest_us,
        )
        while self._next_milestone < self.count:
            row = self._next_milestone & _MASK
            self._milestones.append([self._t_us.item(row), *self._ring[_SEEN:, row].tolist()])
            self._next_milestone += _MILESTONE
        return stop, why

    def latest(self, n: int) -> tuple[Ints, Floats, Floats]:
        """Time, x and y of the last `n` samples, which one `append` must have taken."""
        start = (self.count - n) & _MASK
        rows = slice(start, start + n)
        return self._t_us[rows], self._x[rows], self._y[rows]

    def between(self, start_us: int, end_us: int) -> tuple[Ints, Floats, Floats, Floats]:
        """A copy of time, x, y and pupil from one moment to another, both included."""
        rows = np.arange(*_span(self._t_us, self.first, self.count, start_us, end_us)) & _MASK
        return self._t_us[rows], self._x[rows], self._y[rows], self._pupil[rows]

    def measure(self, start_us: int, end_us: int) -> tuple[float, float, float, float, int, int]:
        """Mean x and y, the largest pupil, the sum and count of squared steps, and a sample's length."""
        return _measure(self._t_us, self._ring, self.first, self.count, start_us, end_us)

    def middle(self, start_us: int, end_us: int) -> tuple[float, float, int] | None:
        """Median x and y, which a saccade at either end does not move, and the last valid sample's time."""
        t_us, x_px, y_px, _ = self.between(start_us, end_us)
        seen = ~np.isnan(x_px)
        if not seen.any():
            return None
        return float(np.median(x_px[seen])), float(np.median(y_px[seen])), int(t_us[seen][-1])

    def totals(self) -> Tally:
        return Tally(*self._state[_SEEN : _STEPS_US + 1].tolist())

    def tally(self, t_us: int, inclusive: bool = True) -> Tally:
        """The totals at a moment, with or without a sample at that very time."""
        start, stop = _span(self._t_us, self.first, self.count, NEVER, t_us if inclusive else t_us - 1)
        if start == stop:
            if self.count - self.first <= _RING or t_us < self._milestones[0][0]:
                return self._origin
            times_us, *totals = zip(*self._milestones, strict=True)
            return Tally(*(float(np.interp(t_us, times_us, total)) for total in totals))
        row = (stop - 1) & _MASK
        tally = Tally(*self._ring[_SEEN:, row].tolist())
        if math.isnan(self._x[row]):
            return tally
        return tally._replace(good_us=tally.good_us + _covered_us(self._state, float(t_us - self._t_us[row])))


@kernel
def _gap_us(state: Floats) -> float:
    """An interval beyond this has rows missing. Stamps that come in bursts widen it."""
    if state[_STEPS_KNOWN] == 0:
        return _ALWAYS_A_GAP_US
    return min(1.5 * float(state[_STEP_US]) + 4 * float(state[_JITTER_US]), _ALWAYS_A_GAP_US)


@kernel
def _covered_us(state: Floats, step_us: float) -> float:
    """How much of the time after a valid sample counts as seen."""
    return step_us if step_us <= _gap_us(state) else float(round(state[_STEP_US]))


@kernel
def _append(
    t_in: Ints,
    gaze: Floats,
    start: int,
    due_us: int,
    t_us: Ints,
    ring: Floats,
    state: Floats,
    count: int,
    newest_us: int,
) -> tuple[int, int, int, int]:
    stop = min(len(t_in), start + min(BLOCK, _RING - (count & _MASK)))
    reach_px, width_px, height_px = state[_LIMITS], state[_LIMITS + 1], state[_LIMITS + 2]
    for i in range(start, stop):
        t = t_in[i]
        if t > due_us:
            return i, DUE, count, newest_us
        if t < newest_us - CLOCK_JUMP_US:
            return i, JUMPED, count, newest_us
        left = not is_lost(gaze[i, 0, X], gaze[i, 0, Y], reach_px, width_px, height_px)
        right = gaze.shape[1] == 2 and not is_lost(
            gaze[i, 1, X], gaze[i, 1, Y], reach_px, width_px, height_px
        )
        state[_SEEN] += 1
        state[_LOST] += not (left or right)
        if t <= newest_us:
            continue

        step_us = float(t - newest_us)
        if newest_us != NEVER:
            state[_GOOD_US] += state[_WAS_VALID] * _covered_us(state, step_us)
            gap_us = _gap_us(state)
            if step_us <= gap_us:
                state[_STEPS] += 1
                state[_STEPS_US] += step_us
            if step_us <= _ALWAYS_A_GAP_US:
                state[_STEPS_KNOWN] = min(state[_STEPS_KNOWN] + 1, 64)
                surprise = min(step_us, gap_us) - state[_STEP_US]
                state[_STEP_US] += surprise / state[_STEPS_KNOWN]
                if state[_STEPS_KNOWN] == 1:
                    state[_JITTER_US] = 0
                else:
                    state[_JITTER_US] += (abs(surprise) - state[_JITTER_US]) / state[_STEPS_KNOWN]
        if not state[_WAS_VALID] or step_us > _EYE_MEMORY_US:
            state[_FOUND_US] = t
        state[_WAS_VALID] = left or right

        # Each eye carries a shift toward the mean of both, so losing or regaining one moves nothing.
        row = count & _MASK
        if left and right:
            left_is_new = t - state[_EYE_SEEN_US] > _EYE_MEMORY_US
            right_is_new = t - state[_EYE_SEEN_US + 1] > _EYE_MEMORY_US
            # Just after a blink one eye is often back first, and not yet worth staying true to.
            reopening = t - state[_FOUND_US] < _REOPENING_US
            for axis in range(2):
                half = (gaze[i, 1, axis] - gaze[i, 0, axis]) / 2
                shift_left, shift_right = state[_SHIFT + axis], state[_SHIFT + 2 + axis]
                if reopening and (left_is_new or right_is_new):
                    shift_left, shift_right = half, -half
                elif right_is_new:
                    shift_right = shift_left - 2 * half
                elif left_is_new:
                    shift_left = shift_right + 2 * half
                ring[axis, row] = gaze[i, 0, axis] + half + (shift_left + shift_right) / 2
                pull = min(step_us / _EYE_SETTLING_US, 1.0)
                state[_SHIFT + axis] = shift_left + pull * (half - shift_left)
                state[_SHIFT + 2 + axis] = shift_right + pull * (-half - shift_right)
            ring[PUPIL, row] = (pupil_or_nan(gaze[i, 0, PUPIL]) + pupil_or_nan(gaze[i, 1, PUPIL])) / 2
            state[_EYE_SEEN_US] = state[_EYE_SEEN_US + 1] = t
        elif left or right:
            eye = 0 if left else 1
            for axis in range(2):
                ring[axis, row] = gaze[i, eye, axis] + state[_SHIFT + 2 * eye + axis]
            ring[PUPIL, row] = pupil_or_nan(gaze[i, eye, PUPIL])
            state[_EYE_SEEN_US + eye] = t
        else:
            ring[X, row] = ring[Y, row] = ring[PUPIL, row] = np.nan
        ring[X, row] += state[_CORRECTION]
        ring[Y, row] += state[_CORRECTION + 1]

        for total in range(_SEEN, _STEPS_US + 1):
            ring[total, row] = state[total]
        t_us[row] = newest_us = t
        count += 1
    return stop, MORE, count, newest_us


@kernel
def _after(t_us: Ints, low: int, high: int, moment_us: int) -> int:
    """The number of the first sample later than a moment."""
    while low < high:
        middle = (low + high) // 2
        if t_us[middle & _MASK] <= moment_us:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _span(t_us: Ints, first: int, count: int, start_us: int, end_us: int) -> tuple[int, int]:
    oldest = max(first, count - _RING)
    stop = _after(t_us, oldest, count, end_us)
    return _after(t_us, max(oldest, stop - _WINDOW), stop, start_us - 1), stop


@kernel
def _measure(
    t_us: Ints, ring: Floats, first: int, count: int, start_us: int, end_us: int
) -> tuple[float, float, float, float, int, int]:
    start, stop = _span(t_us, first, count, start_us, end_us)
    sum_x = sum_y = squares = 0.0
    pupil = last_x = last_y = np.nan
    valid = steps = 0
    for i in range(start, stop):
        x, y, size = ring[X, i & _MASK], ring[Y, i & _MASK], ring[PUPIL, i & _MASK]
        if not math.isnan(x):
            sum_x += x
            sum_y += y
            valid += 1
            if size > 0 and not size <= pupil:
                pupil = size
            if not math.isnan(last_x):
                squares += (x - last_x) ** 2 + (y - last_y) ** 2
                steps += 1
        last_x, last_y = x, y
    last, earlier = (stop - 1) & _MASK, max(stop - 1 - _RATE_WINDOW, first, count - _RING) & _MASK
    intervals = ring[_STEPS, last] - ring[_STEPS, earlier]
    step_us = round((ring[_STEPS_US, last] - ring[_STEPS_US, earlier]) / intervals) if intervals > 0 else 0
    return sum_x / valid, sum_y / valid, pupil, squares, steps, step_us
