"""The window filter of Tobii's ClearView, set as in Salojärvi, Puolamäki and Kaski (2005): 20 px, 80 ms.

A fixation is a run of samples, each within the radius of the mean of those before it.
"""

import math

import numpy as np

from gazestream.detection.detector import BLINK, FIXATION_END, FIXATION_START, Detector, State
from gazestream.jit import kernel
from gazestream.samples import Floats, Ints

RADIUS_PX = 20.0
SHORTEST_FIXATION_US = 80_000
LONGEST_GAP_US = 75_000

_FIELDS = np.dtype(
    [(name, np.int64) for name in ("now_us", "start_us", "seen_us", "seen", "samples", "announced")]
    + [(name, np.float64) for name in ("sum_x", "sum_y")],
    align=True,
)


def create() -> Detector:
    return Detector(_detect, _FIELDS)


@kernel
def _detect(t_us: Ints, x_px: Floats, y_px: Floats, s: State, marks: Ints) -> int:
    count = 0
    for i in range(len(t_us)):
        now_us = s.now_us = t_us[i]
        x, y = x_px[i], y_px[i]
        gap = now_us - s.seen_us > LONGEST_GAP_US
        outside = (x * s.samples - s.sum_x) ** 2 + (y * s.samples - s.sum_y) ** 2 > (
            RADIUS_PX * s.samples
        ) ** 2
        if gap or outside:
            if s.announced:
                marks[count] = FIXATION_END, s.start_us, s.seen_us, now_us
                count += 1
            s.samples = s.announced = 0
            s.sum_x = s.sum_y = 0.0
        if not math.isfinite(x + y):
            continue
        if gap and s.seen:
            marks[count] = BLINK, s.seen_us, now_us, now_us
            count += 1
        if s.samples == 0:
            s.start_us = now_us
        s.seen, s.seen_us = 1, now_us
        s.samples += 1
        s.sum_x += x
        s.sum_y += y
        if not s.announced and now_us - s.start_us >= SHORTEST_FIXATION_US:
            s.announced = 1
            marks[count] = FIXATION_START, s.start_us, now_us, now_us
            count += 1
    return count
