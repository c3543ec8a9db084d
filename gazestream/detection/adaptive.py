"""The default detector: one setting for every tracker, because it measures noise and rate as it goes.

Gaze *departs* when it stays outside an ellipse around its running position. As in Engbert and Kliegl (2003),
each axis is scaled to its own noise. Between departures the eye *rests*, and a rest that lasts and does not
drift is a fixation. Both of its edges are then dated back from the samples kept in a ring.
docs/methods/detection.md has the method in full.

Positions are x + iy in degrees. Samples are named by their number among the valid ones, from 1. Durations are
counted in samples times the measured period, so stamps that jitter or come in bursts do no harm.
"""

import math
from typing import NamedTuple

import numpy as np

from gazestream.core.jit import kernel
from gazestream.core.samples import TYPICAL_PX_PER_DEG, Floats, Ints
from gazestream.detection.detector import (
    BLINK,
    FIXATION_END,
    FIXATION_START,
    Detector,
    Memory,
    State,
    part,
)


class Thresholds(NamedTuple):
    """What decides agreement with human coders. `benchmarks.detection` cross-validates their choice."""

    radius_deg: float = 0.24
    radius_noises: float = 2.9
    confirm_us: float = 5_000
    margin_us_per_deg: float = 29_000
    leap_deg: float = 3.4
    onset_noises: float = 1.1
    settled_deg: float = 0.14
    saccade_us: float = 47_000
    saccade_us_per_deg: float = 3_100
    shortest_us: float = 50_000


DEFAULTS = Thresholds()

BRIDGED_US = 75_000
BRIDGED_MOVING_US = 50_000  # outside a fixation, where a short loss is more likely a blink
PERIOD_MEMORY = 200  # intervals
SPACING_MEMORY_US = 1_000_000
POSITION_MEMORY_US = 7_500
NOISE_MEMORY_US = 40_000
FIRST_NOISE_DEG = 0.2  # assumed until measured
LEAST_NOISE_DEG = 0.003  # lets the clipped estimate grow again after a noise-free stretch
VEILING_NOISE_DEG = 0.06  # from here up, noise can hide a whole sample of a saccade
ONSET_DEG_S = 2.0  # slower steps are drift, however clean the signal
SETTLING_US = 12_000  # how far past a departure to look for swings

DRIFT_WINDOW_US = 300_000
DRIFT_CHECK_US = 20_000
STILL_DEG = 0.13
NEARLY_STILL_DEG = 0.7
PURSUIT_DEG = 1.0
PURSUIT_NOISES = 11.5
AFTER_PURSUIT_US = 120_000

_RATE_BLOCK = 16
_RING = 2048
_MASK = _RING - 1
_SHORTEST_PERIOD_US = 200.0  # keeps the longest window inside the ring
_FIELDS = np.dtype(
    [
        *((name, np.float64) for name in (*Thresholds._fields, "deg_per_px", "noise_x", "noise_y")),
        ("period_us", np.float64),  # the mean interval between samples
        ("spacing_us", np.float64),  # the same weighted by time: with bursts, the interval between bursts
        *((name, np.float64) for name in ("watched_us", "intervals", "noise_weight", "position_weight")),
        ("measured", np.int64),  # the latest sample that the rate takes in
        ("now_us", np.int64),
        ("start_us", np.int64),
        ("marked", np.int64),  # the rows written in this call
        ("n", np.int64),  # the latest sample
        ("departed", np.int64),  # the sample on which the latest departure was known
        ("inside", np.int64),  # the latest sample inside the ellipse
        ("landed", np.int64),  # the first sample of the rest
        ("first", np.int64),  # the first sample of its fixation
        ("known", np.int64),  # the fixation lasts at least until this sample
        ("check", np.int64),  # the sample on which to look for pursuit next
        ("left", np.int64),  # the last sample of the fixation before the saccade, or 0
        ("origin", np.complex128),  # where that fixation was
        ("position", np.complex128),
        *((name, np.bool_) for name in ("tracking", "settled", "fixating", "pursuing")),
        ("t_us", np.int64, _RING),
        ("gaze", np.complex128, _RING),
        ("gaze_sum", np.complex128, _RING),
    ],
    align=True,
)


def create(px_per_deg: float | None, thresholds: Thresholds = DEFAULTS) -> Detector:
    deg_per_px = 1 / (px_per_deg or TYPICAL_PX_PER_DEG)
    noise = {"noise_x": FIRST_NOISE_DEG, "noise_y": FIRST_NOISE_DEG}
    return Detector(_detect, _FIELDS, deg_per_px=deg_per_px, **noise, **thresholds._asdict())


@kernel
def _detect(t_us: Ints, x_px: Floats, y_px: Floats, memory: Memory, marks: Ints) -> int:
    s: State = memory.view(_FIELDS)[0]
    s.marked = 0
    for i in range(len(t_us)):
        s.now_us = t_us[i]
        seen_us = s.t_us[s.n & _MASK]
        bridged_us = BRIDGED_US if s.fixating else BRIDGED_MOVING_US
        if s.tracking and s.now_us - seen_us > s.spacing_us + bridged_us:
            _close(s, s.inside, marks)
            s.tracking, s.left = False, 0
        if math.isnan(x_px[i]):
            continue
        gaze = complex(x_px[i] * s.deg_per_px, y_px[i] * s.deg_per_px)
        _record(s, gaze)
        if not s.tracking:
            if s.n > 1:
                _mark(s, BLINK, seen_us, s.now_us, marks)
            s.tracking = True
            _begin_rest(s, s.n)
            continue
        offset = gaze - s.position
        reach = _reach(s, offset)
        _learn_noise(s, _step(s, s.n))
        if reach <= 1:
            _follow(s, offset)
            if not s.fixating:
                _consider_rest(s, marks)
            elif s.n >= s.check:
                _watch_for_pursuit(s, marks)
        elif _has_departed(s, reach):
            if s.fixating or _has_lasted(s, s.inside):
                _close(s, _before_onset(s), marks)
            _begin_rest(s, s.inside + 1)
    return int(s.marked)


@part
def _record(s: State, gaze: complex) -> None:
    before, here = s.n & _MASK, (s.n + 1) & _MASK
    s.n += 1
    s.t_us[here], s.gaze[here], s.gaze_sum[here] = s.now_us, gaze, s.gaze_sum[before] + gaze
    if s.n < 2 * _RATE_BLOCK or s.n % _RATE_BLOCK == 0:
        _measure_rate(s)


@part
def _measure_rate(s: State) -> None:
    """Take in a block of intervals, and work out what depends on the rate: too slow to do on each sample."""
    bridged = bridged_us = total_us = squares_us = 0
    for sample in range(max(s.measured, 1), s.n):
        step_us = s.t_us[(sample + 1) & _MASK] - s.t_us[sample & _MASK]
        if step_us <= s.spacing_us + BRIDGED_MOVING_US:
            bridged, bridged_us = bridged + 1, bridged_us + step_us
        step_us = min(step_us, BRIDGED_MOVING_US)
        total_us, squares_us = total_us + step_us, squares_us + step_us * step_us
    s.measured = s.n
    if total_us:
        s.watched_us = min(s.watched_us + total_us, SPACING_MEMORY_US)
        s.spacing_us += (squares_us - s.spacing_us * total_us) / s.watched_us
    if bridged:
        s.intervals = min(s.intervals + bridged, PERIOD_MEMORY)
        s.period_us += (bridged_us - s.period_us * bridged) / s.intervals
        s.period_us = max(s.period_us, _SHORTEST_PERIOD_US)
        s.noise_weight = max(1 / s.n, s.period_us / (NOISE_MEMORY_US + 12 * s.period_us))
        s.position_weight = s.period_us / (POSITION_MEMORY_US + 1.5 * s.period_us)


@part
def _learn_noise(s: State, step: complex) -> None:
    """The mean step on each axis. Steps are clipped, so that a saccade counts for little."""
    weight = s.noise_weight
    s.noise_x += weight * (min(abs(step.real), s.radius_noises * s.noise_x) + LEAST_NOISE_DEG - s.noise_x)
    s.noise_y += weight * (min(abs(step.imag), s.radius_noises * s.noise_y) + LEAST_NOISE_DEG - s.noise_y)


@part
def _reach(s: State, offset: complex) -> float:
    """The squared distance from the running position, in radii. The ellipse is wider while that is new."""
    age = s.n - s.departed
    across = s.radius_deg**2 + (s.radius_noises * s.noise_x) ** 2
    down = s.radius_deg**2 + (s.radius_noises * s.noise_y) ** 2
    return float((offset.real**2 * down + offset.imag**2 * across) * age / (across * down * (age + 4)))


@part
def _follow(s: State, offset: complex) -> None:
    """Move the running position: fast enough to keep up with drift, too slowly for a saccade."""
    weight = max(1 / (s.n - s.departed + 1), s.position_weight)
    s.position += complex(weight * offset.real, weight * offset.imag)
    s.inside = s.n


@part
def _has_departed(s: State, reach: float) -> bool:
    """At low rates one sample suffices, if it is two radii out and not so far that it may be a glitch."""
    away = s.n - s.inside
    lasted = away * s.period_us >= s.confirm_us + 2 * s.margin_us_per_deg * _noise(s)
    return bool(lasted and (away > 1 or (reach > 4 and _length(_step(s, s.n)) < s.leap_deg)))


@part
def _begin_rest(s: State, first: int) -> None:
    s.landed = s.first = max(s.first, first)
    s.departed = s.inside = s.n
    s.position, s.settled = s.gaze[s.n & _MASK], False


@part
def _consider_rest(s: State, marks: Ints) -> None:
    """Announce the rest as a fixation once it has lasted and is still."""
    if not s.settled and _has_lasted(s, s.n):
        _settle(s)
    if not _has_lasted(s, s.n):
        return
    oldest = s.n - int(DRIFT_WINDOW_US / s.period_us)
    if s.first < oldest:
        s.first, s.pursuing = oldest, True
    if s.pursuing and (s.n - s.first) * s.period_us < AFTER_PURSUIT_US:
        return
    if not _drifts(s, s.first, s.n, STILL_DEG, s.radius_noises):
        s.pursuing = False
        _open(s, s.n, marks)


@part
def _settle(s: State) -> None:
    """Date the start: after the last sample that still swings about the place where the eye came to rest."""
    latest = min(s.n - 1, max(s.first, s.departed) + int(SETTLING_US / s.period_us))
    place = _mean(s, latest + 1, s.n)
    radius = math.hypot(s.settled_deg, s.radius_noises * _noise(s))
    swinging = latest
    while swinging >= s.first and _length(s.gaze[swinging & _MASK] - place) <= radius:
        swinging -= 1
    s.settled = swinging < latest or swinging <= s.first
    s.landed = s.first = swinging + 1
    if s.settled and s.left:
        due = (
            s.left + 1 + int((s.saccade_us + s.saccade_us_per_deg * _length(place - s.origin)) / s.period_us)
        )
        s.first = max(s.first, min(s.first + _margin(s, True), due))


@part
def _before_onset(s: State) -> int:
    """Date the end: before the first of the steps that led toward the latest sample."""
    heading = s.gaze[s.n & _MASK] - s.position
    least = (ONSET_DEG_S * s.period_us / 1e6 + s.onset_noises * _noise(s)) * _length(heading)
    last, oldest = s.inside, max(s.first, s.n - int(DRIFT_WINDOW_US / s.period_us))
    while last > oldest and (_step(s, last) * heading.conjugate()).real > least:
        last -= 1
    return int(last - _margin(s, _length(_step(s, last + 1)) > s.leap_deg))


@part
def _watch_for_pursuit(s: State, marks: Ints) -> None:
    s.check = s.n + int(DRIFT_CHECK_US / s.period_us)
    first = max(s.first, s.n - int(DRIFT_WINDOW_US / s.period_us))
    if _drifts(s, first, s.n, PURSUIT_DEG, PURSUIT_NOISES):
        _close(s, (first + s.n) // 2, marks)
        s.landed = s.first = s.left + 1
        s.left, s.pursuing = 0, True


@part
def _open(s: State, known: int, marks: Ints) -> None:
    s.fixating, s.known, s.start_us = True, known, s.t_us[s.first & _MASK]
    _mark(s, FIXATION_START, s.start_us, s.t_us[known & _MASK], marks)


@part
def _close(s: State, last: int, marks: Ints) -> None:
    """End the fixation. A rest that was still in doubt counts as one if it was nearly still."""
    if not s.fixating and _has_lasted(s, last):
        if _drifts(s, s.first, last, NEARLY_STILL_DEG, 0.0):
            s.pursuing = True
        else:
            _open(s, last, marks)
    if s.fixating:
        s.fixating, s.left, s.origin = False, max(last, s.known), s.position
        _mark(s, FIXATION_END, s.start_us, s.t_us[s.left & _MASK], marks)


@part
def _mark(s: State, kind: int, start_us: int, end_us: int, marks: Ints) -> None:
    row = s.marked
    marks[row, 0], marks[row, 1], marks[row, 2], marks[row, 3] = kind, start_us, end_us, s.now_us
    s.marked += 1


@part
def _has_lasted(s: State, last: int) -> bool:
    return bool(last > s.first and (last - s.landed) * s.period_us >= s.shortest_us)


@part
def _margin(s: State, extra: bool) -> int:
    """The samples at a saccade's edge that noise may hide. `extra` adds one, unless the signal is clean."""
    noise = _noise(s)
    return int(s.margin_us_per_deg * noise / s.period_us + extra * min(1.0, noise / VEILING_NOISE_DEG) + 0.5)


@part
def _drifts(s: State, first: int, last: int, deg: float, noises: float) -> bool:
    """Whether the two halves of a stretch lie further apart than `deg` and so many standard errors."""
    half = (last - first + 1) // 2
    apart = _length(_mean(s, last - half + 1, last) - _mean(s, first, first + half - 1))
    return apart > deg + noises * _noise(s) / math.sqrt(half)


@part
def _mean(s: State, first: int, last: int) -> complex:
    return complex((s.gaze_sum[last & _MASK] - s.gaze_sum[(first - 1) & _MASK]) * (1 / (last - first + 1)))


@part
def _step(s: State, sample: int) -> complex:
    return complex(s.gaze[sample & _MASK] - s.gaze[(sample - 1) & _MASK])


@part
def _noise(s: State) -> float:
    return float(s.noise_x + s.noise_y) / 2


@part
def _length(offset: complex) -> float:
    """Several times faster than abs(), which guards against overflow."""
    return math.sqrt(offset.real**2 + offset.imag**2)
