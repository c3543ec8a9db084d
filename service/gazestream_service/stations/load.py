"""Batching under load: with many fast trackers, each station pauses between its reads.

Threads that each wake for every sample spend more time fighting for the interpreter than working. Below
the load at which that begins, no station pauses.
"""

import threading

_HEAVY_HZ = 5000
_FAST_HZ = 250  # A slower tracker would not have two samples after a pause.
_PAUSE_PER_STATION_S = 0.0002
_LONGEST_PAUSE_S = 0.004


class Load:
    """The sampling rates of all stations."""

    def __init__(self) -> None:
        self._rates_hz: dict[object, float] = {}
        self._lock = threading.Lock()

    def pause_s(self, station: object, rate_hz: float) -> float:
        """Take a station's present rate, and say how long it is to pause between reads."""
        with self._lock:
            if rate_hz < _FAST_HZ:
                self._rates_hz.pop(station, None)
                return 0.0
            self._rates_hz[station] = rate_hz
            if len(self._rates_hz) <= 2 or sum(self._rates_hz.values()) <= _HEAVY_HZ:
                return 0.0
            return min(len(self._rates_hz) * _PAUSE_PER_STATION_S, _LONGEST_PAUSE_S)
