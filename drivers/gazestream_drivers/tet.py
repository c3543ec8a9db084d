"""The Tobii 1750 and x50, through the lab's own TET library."""

import json
import math
import subprocess
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from pylsl import local_clock

from gazestream.core.errors import DeviceError
from gazestream.core.samples import Screen
from gazestream_drivers import tet_bridge
from gazestream_drivers.clock import ClockMap
from gazestream_drivers.device import DEVICE_TIME_COLUMN, LOST_EYE, Batch, Inbox, Unavailable, tobii_format
from gazestream_drivers.tet_bridge import BAD_CALIBRATION, BAD_LIBRARY, NO_CALIBRATION, Settings

Emit: TypeAlias = Callable[[list[Any]], None]
Bridge: TypeAlias = Callable[[Settings, Emit, Callable[[], bool]], None]
"""Runs one connection: `tet_bridge.track` with its library, in this process or another."""

_RATE_HZ = 50
_WARM_UP_S = 0.5
_JUMP_S = 0.5
_STOP_S = 2.0
_WORST_VALID_CODE = 1


def in_python(python: Path, library: str) -> Bridge:
    """The bridge in another Python, as a 64-bit process cannot load a 32-bit library."""

    def bridge(settings: Settings, emit: Emit, stopped: Callable[[], bool]) -> None:
        command = [str(python), "-I", tet_bridge.__file__, json.dumps([library, *settings])]
        try:
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
                assert process.stdout is not None
                for line in process.stdout:
                    if line.startswith(b'["'):  # the library may print too
                        emit(json.loads(line))
                    if stopped():
                        break
                process.communicate()
            emit(["ended", BAD_LIBRARY, f"{python} ended with status {process.returncode}"])
        except OSError as error:
            emit(["ended", BAD_LIBRARY, str(error)])

    return bridge


class Tet:
    """TET cannot be asked the time, so its clock is mapped from the samples that arrive soonest.

    That leaves the tracker's constant delay, which only the user can give as `latency_s`.
    """

    def __init__(self, bridge: Bridge, settings: Settings, screen: Screen, latency_s: float) -> None:
        self._bridge, self._settings, self._latency_s = bridge, settings, latency_s
        self._scale = screen.size_px or (1.0, 1.0)
        self._load_calibration = True
        self._thread: threading.Thread | None = None
        self.format = tobii_format(f"{settings.host}:{settings.port}", _RATE_HZ, screen)

    def connect(self) -> None:
        inbox: Inbox[tuple[float, list[Any]]] = Inbox()
        self._inbox, self._stop = inbox, threading.Event()
        self._events: list[tuple[float, list[Any]]] = []
        self._restart_clock()
        # Loading the file at each reconnection would undo a calibration made since.
        settings = self._settings if self._load_calibration else self._settings._replace(calibration=None)
        arguments = (settings, lambda event: inbox.put((local_clock(), event)), self._stop.is_set)
        self._thread = threading.Thread(target=self._bridge, args=arguments, daemon=True)
        self._thread.start()
        while not self._events:
            self._events = inbox.take()
        if self._events[0][1][0] == "ended":
            raise self._failure(*self._events[0][1][1:])
        self._load_calibration = False
        del self._events[0]

    def read(self) -> Batch:
        events = self._events = self._events or self._inbox.take()
        while events:
            arrival_s, (kind, *fields) = events[0]
            if kind == "gaze" and not self._clock_jumped(device_s := fields[0] + fields[1] / 1e6, arrival_s):
                self._add(device_s, arrival_s, fields[2:9], fields[9:])
                del events[0]
            elif self._rows:
                return self._stamped()
            elif kind == "gaze":
                self._restart_clock()
            else:
                raise self._failure(*fields)
        return self._stamped() if local_clock() > self._warm_at_s else Batch()

    def close(self) -> None:
        if self._thread is not None:
            self._stop.set()
            self._thread.join(_STOP_S)

    def _restart_clock(self) -> None:
        self._to_lsl = ClockMap()
        self._rows: list[tuple[float, ...]] = []
        self._last_s: float | None = None
        self._warm_at_s = math.inf

    def _clock_jumped(self, device_s: float, arrival_s: float) -> bool:
        if self._last_s is None:
            return False
        return device_s < self._last_s or self._to_lsl(device_s) > arrival_s + _JUMP_S

    def _add(self, device_s: float, arrival_s: float, left: Sequence[float], right: Sequence[float]) -> None:
        """The first rows wait until some have come without delay."""
        self._warm_at_s = min(self._warm_at_s, arrival_s + _WARM_UP_S)
        self._last_s = device_s
        self._to_lsl.observe(device_s, arrival_s)
        self._rows.append((*self._eye(*left), *self._eye(*right), device_s, left[-1], right[-1]))

    def _eye(self, *fields: float) -> tuple[float, float, float]:
        x, y, _, _, pupil, _, code = fields
        if not 0 <= code <= _WORST_VALID_CODE or x == y == -1:
            return LOST_EYE
        return x * self._scale[0], y * self._scale[1], pupil if pupil > 0 else math.nan

    def _stamped(self) -> Batch:
        rows, self._rows = self._rows, []
        return Batch(rows, [self._to_lsl(row[DEVICE_TIME_COLUMN]) - self._latency_s for row in rows])

    def _failure(self, code: int, text: str) -> DeviceError:
        host, port, _, calibration = self._settings
        if code == BAD_LIBRARY:
            return DeviceError(
                f"the TET library cannot be used ({text}); check --library, add --python32 if it is a "
                "32-bit library, or --api 2004 if it is that old"
            )
        if code == BAD_CALIBRATION:
            return DeviceError(f"TETServer refused the calibration {calibration} ({text})")
        if code == NO_CALIBRATION:
            self._load_calibration = True
            return DeviceError("the Tobii has no calibration; calibrate in ClearView, or give --calibration")
        return Unavailable(f"no gaze from TETServer at {host}:{port} ({text}); check that it is running")
