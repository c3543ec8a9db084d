"""Keeps a live stream's stamps on the service's clock, whatever its publisher's clock does."""

import math

import numpy as np

from gazestream.core.inputs import Break, Entry
from gazestream.core.samples import Samples, to_s, to_us
from gazestream.pipeline.history import CLOCK_JUMP_US

_FOREIGN_US = -60_000_000, 10_000_000  # First samples that lag by more or less are on some other clock.
_LEAP_US = 500_000
_AGREED_US = 50_000
_SLOW_US = 1_000_000
_NEWS_S = 10.0


class StreamClock:
    """Goes by the least lag between a stamp and its arrival, which a stall does not change and a jump does.

    After a jump, and for a stream on another clock altogether, stamps are shifted to where they arrive.
    That costs the tracker's few milliseconds of delay, so `warning` says so.
    """

    def __init__(self) -> None:
        self._warning = ""
        self._warned_s = -math.inf
        self._shift_us = 0
        self._lag_us: int | None = None
        self._last_us: int | None = None

    @property
    def skew_s(self) -> float:
        """How far the stamps trail the service's clock, if by too much to be the tracker's delay."""
        lag_us = self._lag_us or 0
        return 0.0 if -_AGREED_US < lag_us < _SLOW_US else to_s(lag_us)

    def warning(self, now_s: float) -> str | None:
        """A jump is news for a while. Stamps that stay off the clock stay worth a warning."""
        if now_s - self._warned_s < _NEWS_S:
            return self._warning
        if off_s := round(to_s(self._shift_us) + self.skew_s):
            return f"The stream's stamps are {-off_s:+d} s from the LSL clock, so its times go by arrival."
        return None

    def latency_s(self, arrived_s: float) -> float | None:
        return None if self._last_us is None else max(arrived_s - self.skew_s - to_s(self._last_us), 0.0)

    def correct(self, samples: Samples, now_s: float) -> list[Entry]:
        t_us = samples.t_us
        if self._shift_us:
            t_us += self._shift_us
        last_us = t_us.item(-1)
        lag_us = round(now_s * 1e6) - last_us
        if self._lag_us is None or self._last_us is None:
            if not _FOREIGN_US[0] < lag_us < _FOREIGN_US[1]:
                self._move(samples, lag_us)
                last_us, lag_us = last_us + lag_us, 0
            self._lag_us = lag_us
        elif last_us < self._last_us - CLOCK_JUMP_US or lag_us < self._lag_us - _LEAP_US:
            steps_us = np.diff(t_us, prepend=self._last_us)
            at = int(np.abs(steps_us).argmax())
            if not -CLOCK_JUMP_US <= steps_us[at] <= _LEAP_US:
                return self._jump(samples, at, int(steps_us[at]), lag_us - self._lag_us, now_s)
        if lag_us < self._lag_us:
            self._lag_us = lag_us
        self._last_us = last_us
        return [samples]

    def _jump(self, samples: Samples, at: int, step_us: int, by_us: int, now_s: float) -> list[Entry]:
        by_us = max(by_us, 1 - step_us)
        if abs(self._shift_us + by_us) < _AGREED_US:  # The clock has jumped back to where it was.
            by_us = -self._shift_us
        self._move(samples[at:], by_us)
        self._warning = (
            f"The stream's clock jumped by {to_s(step_us):+.3f} s, so its times now go by arrival."
        )
        self._warned_s, self._last_us = now_s, samples.t_us.item(-1)
        return [*([samples[:at]] if at else []), Break(), samples[at:]]

    def _move(self, samples: Samples, by_us: int) -> None:
        samples.t_us[:] += by_us
        self._shift_us += by_us

    def now_us(self, now_s: float) -> int:
        return max(to_us(now_s - self.skew_s), self._last_us or 0)
