"""The window filter of Tobii's ClearView, set as in Salojärvi, Puolamäki and Kaski (2005): 20 px, 80 ms.

The paper gives only these two numbers. Here a fixation is a run of samples, each within that distance of the
mean of those before it.
"""

import math

import numpy as np

from gazestream.core.jit import kernel
from gazestream.core.samples import Floats, Ints
from gazestream.detection.detector import (
    BLINK,
    FIXATION_END,
    FIXATION_START,
    Detector,
    Memory,
    State,
)

RADIUS_PX = 20.0
SHORTEST_FIXATION_US = 80_000
LONGEST_GAP_US = 75_000

_FIELDS = np.dtype(
    [
        *((name, np.int64) for name in ("now_us", "start_us", "seen_us", "samples")),
        ("centre", np.complex128),
        ("seen", np.bool_),
        ("fixating", np.bool_),
    ],
    align=True,
)


def create() -> Detector:
    return Detector(_detect, _FIELDS)


@kernel
def _detect(t_us: Ints, x_px: Floats, y_px: Floats, memory: Memory, marks: Ints) -> int:
    s: State = memory.view(_FIELDS)[0]
    count = 0
    for i in range(len(t_us)):
        now_us = s.now_us = t_us[i]
        valid = not math.isnan(x_px[i])
        gaze = complex(x_px[i], y_px[i])
        offset = gaze - s.centre
        gap = s.seen and now_us - s.seen_us > LONGEST_GAP_US
        if gap or (valid and offset.real**2 + offset.imag**2 > RADIUS_PX**2):
            if s.fixating:
                marks[count] = FIXATION_END, s.start_us, s.seen_us, now_us
                count += 1
            s.samples, s.fixating = 0, False
        if not valid:
            continue
        if gap:
            marks[count] = BLINK, s.seen_us, now_us, now_us
            count += 1
        if not s.samples:
            s.start_us = now_us
        s.seen, s.seen_us = True, now_us
        s.samples += 1
        s.centre += offset * (1 / s.samples)
        if not s.fixating and now_us - s.start_us >= SHORTEST_FIXATION_US:
            s.fixating = True
            marks[count] = FIXATION_START, s.start_us, now_us, now_us
            count += 1
    return count
