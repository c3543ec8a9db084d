"""Mends what trackers write in place of lost gaze and of half milliseconds."""

import math

import numpy as np

from gazestream.core.jit import batch_kernel
from gazestream.core.samples import PUPIL, Floats, Ints, X, Y

_OFF_ANY_SCREEN_PX = 32767


@batch_kernel
def blank_sentinels(gaze: Floats) -> int:
    """Turn (0, 0), (-1, -1), -9999, 1e8, the like, and empty pupils into NaN. Counts those positions."""
    changed = 0
    for row in range(gaze.shape[0]):
        for eye in range(gaze.shape[1]):
            x, y = gaze[row, eye, X], gaze[row, eye, Y]
            sentinel = x == y and (x == 0 or x == -1 or x <= -999 or x >= 9999)
            if sentinel or not (abs(x) < _OFF_ANY_SCREEN_PX and abs(y) < _OFF_ANY_SCREEN_PX):
                changed += not (math.isnan(x) or math.isnan(y))
                gaze[row, eye, X] = gaze[row, eye, Y] = gaze[row, eye, PUPIL] = math.nan
            elif not 0 < gaze[row, eye, PUPIL] < 1e7:
                gaze[row, eye, PUPIL] = math.nan
    return changed


def blank_negated_screen(gaze: Floats) -> int:
    """Tobii's (-1, -1) in pixels, as (-1280, -1024), for tables that lack the validity. Counts them."""
    rows, eyes = np.nonzero((gaze[:, :, X] <= -640) & (gaze[:, :, Y] <= -480))
    even = (gaze[rows, eyes, X] % 2 == 0) & (gaze[rows, eyes, Y] % 2 == 0)
    gaze[rows[even], eyes[even]] = np.nan
    return int(even.sum())


def restore_half_milliseconds(t_us: Ints) -> int:
    """Above 1000 Hz, whole-millisecond stamps come in pairs. Moves each twin, in place, and counts them."""
    twins = t_us[1:] == t_us[:-1]
    count = np.count_nonzero(twins)
    if count <= len(twins) // 20 or (t_us % 1000).any():
        return 0
    steps_us = np.diff(t_us[:10_000])
    if np.count_nonzero(steps_us > 1000) > np.count_nonzero(steps_us == 1000):
        return 0
    t_us[1:][twins] += 500
    if len(twins) > 3 and twins[:4].tolist() == [False, True, False, True]:
        t_us[0] += 500
    return int(count)
