"""Mends the stamps of trackers that sample faster than they count time."""

import numpy as np

from gazestream.core.samples import Ints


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
