"""The default detector: gaze that leaves a noise-scaled radius around its running mean ends a fixation."""

import math

import numpy as np

from gazestream.detection.detector import BLINK, FIXATION_END, FIXATION_START, Detector, State
from gazestream.jit import kernel
from gazestream.samples import Floats, Ints

TYPICAL_PX_PER_DEG = 35.0

_FIELDS = np.dtype(
    [
        (name, np.int64)
        for name in ("now_us", "seen_us", "seen", "samples", "open", "start_us", "end_us", "away")
    ]
    + [(name, np.float64) for name in ("floor", "x", "y", "last_x", "last_y", "noise")],
    align=True,
)


def create(px_per_deg: float | None) -> Detector:
    return Detector(_detect, _FIELDS, floor=0.35 * (px_per_deg or TYPICAL_PX_PER_DEG))


@kernel
def _detect(t_us: Ints, x_px: Floats, y_px: Floats, s: State, marks: Ints) -> int:
    count = 0
    for i in range(len(t_us)):
        now_us = s.now_us = t_us[i]
        x, y, step_us = x_px[i], y_px[i], now_us - s.seen_us
        if step_us > 75_000:
            if s.open:
                marks[count] = FIXATION_END, s.start_us, s.end_us, now_us
                count += 1
            s.open = s.samples = 0
        if not math.isfinite(x + y):
            continue
        if step_us > 75_000 and s.seen:
            marks[count] = BLINK, s.seen_us, now_us, now_us
            count += 1
        radius = max(s.floor, 3 * s.noise)
        if s.samples:
            s.noise += (min(math.hypot(x - s.last_x, y - s.last_y), radius) - s.noise) * step_us / 500_000
        s.seen, s.seen_us, s.last_x, s.last_y = 1, now_us, x, y
        if s.samples and math.hypot(x - s.x, y - s.y) > radius:
            s.away += 1
            if s.open:
                if s.away < 2 or now_us - s.end_us < 5_000:
                    continue
                marks[count] = FIXATION_END, s.start_us, s.end_us, now_us
                count += 1
            s.open = s.samples = 0
        if s.samples == 0:
            s.start_us = now_us
        s.samples += 1
        weight = max(1 / s.samples, min(step_us / 50_000, 0.5))
        s.x, s.y, s.end_us, s.away = s.x + weight * (x - s.x), s.y + weight * (y - s.y), now_us, 0
        if not s.open and now_us - s.start_us >= 50_000:
            s.open = 1
            marks[count] = FIXATION_START, s.start_us, now_us, now_us
            count += 1
    return count
