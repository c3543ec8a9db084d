"""Keeps a live stream's stamps on the service's clock, whatever its publisher's clock does.

It goes by the lag from a sample's stamp to its arrival. After a stall in delivery the lag is soon back to
what it was, and the stamps are left alone. If it stays high, the stamps have fallen behind, and are moved.
"""

import math

import numpy as np
from msgspec import Struct

from gazestream.core.inputs import Break, Entry, Suspect
from gazestream.core.samples import Samples, to_s, to_us
from gazestream.pipeline.history import CLOCK_JUMP_US, NEVER

_FOREIGN_US = -60_000_000, 10_000_000  # First samples that lag by more or less are on some other clock.
_LEAP_US = 500_000
_AGREED_US = 50_000
_SLOWEST_TRACKER_US = 150_000  # Stands in for the tracker's own delay until that is measured.
_BEHIND_US = 100_000  # Samples that lag by this much more than usual are held back until the cause is clear.
_JUDGED_OVER_S = 1.0
_FOLLOWED_OVER_S = 0.25
_ARRIVALS = 5  # Fewer say nothing of whether a lag is steady.
_SILENT_S = 0.25
_STRETCH = 0.2  # The most by which time is stretched to keep up with a slow clock.
_NEWS_S = 10.0


class Timing(Struct, frozen=True, gc=False):
    """When the newest sample came and was taken, from which any thread can tell the stream's time.

    `ahead_s` is how far the stamps lead the service's clock. `speed` is a replay's.
    """

    arrived_s: float = -math.inf
    newest_us: int = NEVER
    ahead_s: float = 0.0
    speed: float | None = None

    def now_us(self, now_s: float) -> int:
        if self.speed is None or self.newest_us == NEVER:
            return max(to_us(now_s + self.ahead_s), self.newest_us)
        since_s = now_s - self.arrived_s
        return self.newest_us + (to_us(min(since_s * self.speed, 1.0)) if since_s > 0 else 0)

    @property
    def latency_s(self) -> float | None:
        if self.newest_us == NEVER:
            return None
        return 0.0 if self.speed else max(self.arrived_s + self.ahead_s - to_s(self.newest_us), 0.0)

    def age_s(self, now_s: float) -> float | None:
        """Since the newest sample was taken or, for a replay, since it came."""
        if self.arrived_s == -math.inf:
            return None
        return max(now_s - self.arrived_s, 0.0) + (self.latency_s or 0.0)


class _Lags:
    """The lags of a run of arrivals."""

    def __init__(self, lag_us: int, now_s: float) -> None:
        self.first_us = self.last_us = self.least_us = lag_us
        self.began_s = self.latest_s = now_s
        self.count = 1

    def add(self, lag_us: int, now_s: float) -> None:
        self.last_us, self.latest_s = lag_us, now_s
        self.count += 1
        if lag_us < self.least_us:
            self.least_us = lag_us

    def span(self, length_s: float) -> bool:
        return self.latest_s - self.began_s >= length_s and self.count >= _ARRIVALS


class StreamClock:
    """Corrects one connection's stamps. Those that it moves go by arrival, and `warning` says so."""

    def __init__(self) -> None:
        self.newest_us = NEVER
        self.ahead_s = 0.0
        self.held: list[Samples] = []
        self._warning = ""
        self._warned_s = -math.inf
        self._shift_us = 0
        self._followed_us = 0  # The part of the shift that makes up for falling behind.
        self._owed_us = 0
        self._usual_us = _SLOWEST_TRACKER_US
        self._least_us = 0
        self._lags = self._held_lags = _Lags(0, 0.0)

    def warning(self, now_s: float) -> str | None:
        """A jump is news for a while. Stamps that stay off the clock stay worth a warning."""
        if now_s - self._warned_s < _NEWS_S:
            return self._warning
        if self._followed_us:
            return "The stream's stamps have fallen behind the LSL clock, so its times go by arrival."
        if off_s := round(self.ahead_s - to_s(self._shift_us)):
            return f"The stream's stamps are {off_s:+d} s from the LSL clock, so its times go by arrival."
        return None

    def correct(self, samples: Samples, now_s: float) -> list[Entry]:
        """The entries that are ready: none while samples are held back, and then all of them."""
        t_us = samples.t_us
        if self._shift_us:
            t_us += self._shift_us
            if self._owed_us:
                self._stretch(samples)
        last_us = t_us.item(-1)
        lag_us = round(now_s * 1e6) - last_us
        if self.newest_us == NEVER:
            last_us, lag_us = self._begin(samples, lag_us, now_s)
        elif last_us < self.newest_us - CLOCK_JUMP_US or lag_us < self._least_us - _LEAP_US:
            steps_us = np.diff(t_us, prepend=self.newest_us)
            at = int(np.abs(steps_us).argmax())
            if not -CLOCK_JUMP_US <= steps_us[at] <= _LEAP_US:
                return self._jump(samples, at, int(steps_us[at]), lag_us - self._least_us, now_s)
        self.newest_us = last_us
        if lag_us > self._usual_us + _BEHIND_US:
            return self._hold(samples, lag_us, now_s)
        if self._followed_us and lag_us < self._usual_us - _BEHIND_US:
            return self._step_back(samples, lag_us, now_s)
        self._observe(lag_us, now_s)
        return [*self.release(), samples] if self.held else [samples]

    def release(self) -> list[Entry]:
        """The samples that were held back, as they are."""
        held, self.held = self.held, []
        return list(held)

    def release_if_silent(self, now_s: float) -> list[Entry]:
        """A late burst with nothing after it was only late."""
        return self.release() if now_s - self._held_lags.latest_s > _SILENT_S else []

    def _begin(self, samples: Samples, lag_us: int, now_s: float) -> tuple[int, int]:
        if not _FOREIGN_US[0] < lag_us < _FOREIGN_US[1]:
            self._move([samples], lag_us)
            lag_us = 0
        self._set_least(min(lag_us, _SLOWEST_TRACKER_US))
        self._lags = _Lags(self._least_us, now_s)
        return samples.t_us.item(-1), lag_us

    def _observe(self, lag_us: int, now_s: float) -> None:
        lags = self._lags
        lags.add(lag_us, now_s)
        if lag_us < self._least_us:
            self._set_least(lag_us)
        if lags.span(_FOLLOWED_OVER_S if self._followed_us else _JUDGED_OVER_S):
            if self._followed_us:
                self._owed_us = (lags.least_us - self._usual_us) // 2
            elif lags.least_us > min(lags.last_us, 0) - _AGREED_US:  # Not just a stray stamp from the future.
                self._usual_us = min(self._usual_us, lags.least_us)
            self._set_least(lags.least_us)
            self._lags = _Lags(lag_us, now_s)

    def _set_least(self, lag_us: int) -> None:
        self._least_us = lag_us
        self.ahead_s = -to_s(lag_us) if lag_us < -_AGREED_US else 0.0

    def _hold(self, samples: Samples, lag_us: int, now_s: float) -> list[Entry]:
        if self.held:
            self._held_lags.add(lag_us, now_s)
        else:
            self._held_lags = _Lags(lag_us, now_s)
        self.held.append(samples)
        lags = self._held_lags
        if not lags.span(_JUDGED_OVER_S):
            return []
        if lags.last_us < lags.first_us - _BEHIND_US:  # Delivery is catching up.
            return self.release()
        if self._usual_us == _SLOWEST_TRACKER_US:
            self._usual_us = 0
        self._follow(self.held, lags.least_us - self._usual_us, now_s)
        return [Suspect("clock"), *self.release()]

    def _step_back(self, samples: Samples, lag_us: int, now_s: float) -> list[Entry]:
        """The stamps have caught up after all, so the trials since they were moved are in doubt."""
        by_us = lag_us - self._usual_us
        if self._followed_us + by_us < _AGREED_US:
            by_us = -self._followed_us
        self._follow([samples], by_us, now_s)
        self._warning, self._warned_s = "The stream's stamps fell behind the LSL clock for a while.", now_s
        return [Suspect("clock"), *self.release(), Break(), samples]

    def _follow(self, runs: list[Samples], by_us: int, now_s: float) -> None:
        self._move(runs, by_us)
        self._followed_us += by_us
        self._owed_us = 0
        self._lags = _Lags(self._usual_us, now_s)

    def _stretch(self, samples: Samples) -> None:
        """Make up for a slow clock a little at a time, so that no gap opens."""
        since_us = samples.t_us - self.newest_us
        if (span_us := int(since_us[-1])) > 0:
            most_us = int(span_us * _STRETCH)
            by_us = max(min(self._owed_us, most_us), -most_us, -self._followed_us)
            samples.t_us[:] += np.rint(since_us * (by_us / span_us)).astype(np.int64)
            self._shift_us += by_us
            self._followed_us += by_us
            self._owed_us = self._owed_us - by_us if self._followed_us else 0

    def _jump(self, samples: Samples, at: int, step_us: int, by_us: int, now_s: float) -> list[Entry]:
        by_us = max(by_us, 1 - step_us)
        if abs(self._shift_us + by_us) < _AGREED_US:  # The clock has jumped back to where it was.
            by_us, self._followed_us, self._owed_us = -self._shift_us, 0, 0
        self._move([samples[at:]], by_us)
        self._warning = (
            f"The stream's clock jumped by {to_s(step_us):+.3f} s, so its times now go by arrival."
        )
        self._warned_s = now_s
        before = [samples[:at]] if at else []
        return [*self.release(), *before, Break(), samples[at:]]

    def _move(self, runs: list[Samples], by_us: int) -> None:
        for samples in runs:
            samples.t_us[:] += by_us
        self._shift_us += by_us
        self.newest_us = runs[-1].t_us.item(-1)
