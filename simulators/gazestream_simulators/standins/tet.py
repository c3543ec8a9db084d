"""A stand-in for Tobii's TET library of 2004 or 2005. It hands the driver's C callback real memory."""

import ctypes
import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from gazestream.core.samples import Screen
from gazestream_simulators.standins.playback import Frame, Playback, StandIn, load

_GAZE, _TIMER = 1, 2
_CERTAIN, _NOT_FOUND = 0, 4
_ERRORS = {
    1: b"Not connected to the server",
    2: b"Communication with the server failed",
    13: b"Invalid state",
}


def create(file: Path, screen: Screen, faults: Mapping[str, str], options: Mapping[str, Any]) -> StandIn:
    playback = load(file, screen, faults)
    return StandIn(TetLibrary(playback, options["api"]), playback)


class _Eye(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_float) for name in ("x", "y", "camera_x", "camera_y", "pupil", "distance")),
        ("validity", ctypes.c_long),
    )


class _Gaze(ctypes.Structure):
    _fields_ = (("s", ctypes.c_long), ("us", ctypes.c_long), ("left", _Eye), ("right", _Eye))


class TetLibrary:
    """The library's functions, under their own names. It leaves the stamps on the tracker's clock."""

    def __init__(self, playback: Playback, api: str = "2005") -> None:
        self._playback = playback
        self._initialised = api != "2004"
        self._epoch: int | None = None
        self._error = 0
        self._tracking = False

    def Tet_Init(self) -> int:
        self._initialised = True
        return 0

    def TT_GetLocalTimeStamp(self, stamp: "ctypes.Array[ctypes.c_ulong]") -> None:
        stamp[0], stamp[1] = divmod(round(self._playback.device_s * 1e6), 10**6)

    def Tet_Connect(self, host: bytes, port: int, sync_mode: int | None) -> int:
        if not self._initialised:
            return self._fail(13)
        if not self._playback.reachable:
            return self._fail(2)
        self._epoch = self._playback.epoch
        return 0

    def Tet_Disconnect(self) -> int:
        self._epoch = None
        return 0

    def Tet_CalibLoadFromFile(self, path: bytes) -> int:
        return self._fail(1) if self._epoch is None else 0

    def Tet_Start(self, callback: Callable[[int, int | None, None], None], user: None, timer_ms: int) -> int:
        if self._epoch is None:
            return self._fail(1)
        self._tracking, tick_s = True, 0.0
        self._playback.join()
        while self._tracking:
            if frame := self._playback.take():
                gaze = self._gaze(frame)
                callback(_GAZE, ctypes.addressof(gaze), user)
            elif self._epoch != self._playback.epoch:
                return self._fail(2)
            elif timer_ms and time.monotonic() > tick_s:
                tick_s = time.monotonic() + timer_ms / 1e3
                callback(_TIMER, None, user)
            else:
                self._playback.sleep()
        return 0

    def Tet_Stop(self) -> int:
        self._tracking = False
        return 0

    def Tet_GetLastError(self) -> int:
        return self._error

    def Tet_GetLastErrorAsText(self, text: "ctypes.Array[ctypes.c_char]") -> None:
        text.value = _ERRORS.get(self._error, b"No error")

    def _fail(self, error: int) -> int:
        self._error = error
        return -1

    def _gaze(self, frame: Frame) -> _Gaze:
        """A recording of one eye plays as both."""
        return _Gaze(*divmod(frame.device_us, 10**6), self._eye(*frame.eyes[0]), self._eye(*frame.eyes[-1]))

    def _eye(self, x: float, y: float, pupil: float) -> _Eye:
        if math.isnan(x):
            return _Eye(-1, -1, -1, -1, -1, -1, _NOT_FOUND)
        width_px, height_px = self._playback.size_px
        return _Eye(x / width_px, y / height_px, 0.5, 0.5, -1 if math.isnan(pupil) else pupil, 600, _CERTAIN)
