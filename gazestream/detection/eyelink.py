"""The saccade parser of the EyeLink 1000 (SR Research, EyeLink 1000 User Manual, section 4.3).

Velocity or acceleration above its threshold signals a saccade, and whatever lies between saccades and
blinks is a fixation. The thresholds are the manual's. The tracker's filters are not published, so the
derivatives here are plain central differences.
"""

import math
from typing import NamedTuple

import numpy as np

from gazestream.detection.detector import BLINK, FIXATION_END, FIXATION_START, Detector, State
from gazestream.jit import kernel
from gazestream.samples import Floats, Ints


class Thresholds(NamedTuple):
    velocity_deg_s: float
    acceleration_deg_s2: float
    motion_deg: float


SETTINGS = {
    "eyelink-cognitive": Thresholds(30.0, 8000.0, 0.15),
    "eyelink-psychophysical": Thresholds(22.0, 4000.0, 0.0),
}
PURSUIT_LIMIT_DEG_S = 60.0
PURSUIT_MEMORY_US = 40_000
ONSET_VERIFY_US = 4_000
OFFSET_VERIFY_US = 20_000
HALF_WINDOW_US = 4_000
LONGEST_GAP_US = 75_000

_RING = 128
_MASK = _RING - 1
_FIELDS = np.dtype(
    [(name, np.int64) for name in ("now_us", "seen_us", "seen", "samples", "judged", "fixating", "changing")]
    + [(name, np.int64) for name in ("start_us", "change", "before_change_us", "half")]
    + [(name, np.float64) for name in (*Thresholds._fields, "deg_per_px", "period_us", "pursuit_deg_s")]
    + [("t_us", np.int64, _RING), ("x", np.float64, _RING), ("y", np.float64, _RING)],
    align=True,
)


def create(px_per_deg: float, thresholds: Thresholds) -> Detector:
    return Detector(_detect, _FIELDS, deg_per_px=1 / px_per_deg, **thresholds._asdict())


@kernel
def _detect(t_us: Ints, x_px: Floats, y_px: Floats, s: State, marks: Ints) -> int:
    count = 0
    for i in range(len(t_us)):
        now_us = s.now_us = t_us[i]
        gap = now_us - s.seen_us > LONGEST_GAP_US
        if gap:
            if s.fixating:
                marks[count] = FIXATION_END, s.start_us, s.seen_us, now_us
                count += 1
            s.samples = s.fixating = s.changing = 0
        if not math.isfinite(x_px[i] + y_px[i]):
            continue
        if gap and s.seen:
            marks[count] = BLINK, s.seen_us, now_us, now_us
            count += 1
        n = s.samples
        if n:
            s.period_us += (now_us - s.seen_us - s.period_us) / min(n, 200)
        s.seen, s.seen_us = 1, now_us
        s.t_us[n & _MASK], s.x[n & _MASK], s.y[n & _MASK] = (
            now_us,
            x_px[i] * s.deg_per_px,
            y_px[i] * s.deg_per_px,
        )
        s.samples += 1
        half = max(1, min(int(HALF_WINDOW_US / max(s.period_us, 1.0) + 0.5), 16))
        if n < 2 * half:
            continue
        a, b, c = (n - 2 * half) & _MASK, (n - half) & _MASK, n & _MASK
        step_s = half * s.period_us / 1e6
        v = math.sqrt((s.x[c] - s.x[a]) ** 2 + (s.y[c] - s.y[a]) ** 2) / (2 * step_s)
        acc = math.sqrt((s.x[c] + s.x[a] - 2 * s.x[b]) ** 2 + (s.y[c] + s.y[a] - 2 * s.y[b]) ** 2) / step_s**2
        fast = v > s.velocity_deg_s or acc > s.acceleration_deg_s2
        if fast != bool(s.fixating):
            s.changing = 0
            continue
        if not s.changing:
            s.changing, s.change, s.before_change_us = 1, s.t_us[b], s.t_us[(b - 1) & _MASK]
        lasted_us = s.t_us[b] - s.before_change_us
        if s.fixating and lasted_us >= ONSET_VERIFY_US:
            marks[count] = FIXATION_END, s.start_us, s.before_change_us, now_us
            count += 1
            s.fixating = s.changing = 0
        elif not s.fixating and s.t_us[b] - s.change >= OFFSET_VERIFY_US:
            s.start_us = s.change
            marks[count] = FIXATION_START, s.start_us, s.t_us[b], now_us
            count += 1
            s.fixating, s.changing = 1, 0
    return count
