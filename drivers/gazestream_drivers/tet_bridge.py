"""Calls Tobii's TET library through ctypes.

It needs only the standard library, so that a bare 32-bit Python can run it as a script for a 64-bit driver.
Its events are lists: ["connected", whether ages are known], ["gaze", age in seconds, 16 fields], and last
["ended", error code, text].
"""

import ctypes
import json
import os
import signal
import struct
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

if sys.platform == "win32":
    _Library, _function_type = ctypes.WinDLL, ctypes.WINFUNCTYPE
else:
    _Library, _function_type = ctypes.CDLL, ctypes.CFUNCTYPE

BAD_LIBRARY, BAD_CALIBRATION, NO_CALIBRATION = -1, -2, 12

_Callback = _function_type(None, ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p)
_SAMPLE = struct.Struct("2L" + "6fl" * 2)  # a C long has 4 bytes on Windows, and 8 on 64-bit Linux
_GAZE_REASON = 1
_SYNC_NONE, _SYNC_LOCAL = 1, 3
_TICK_MS = 100
_SILENCE_S = 3.0


class Settings(NamedTuple):
    """How to connect. `api` is the library's year: `Tet_Connect` took a log file in 2004."""

    host: str
    port: int
    api: str
    calibration: str | None


class _Failed(Exception):
    pass


def track(
    library: Any, settings: Settings, emit: Callable[[list[Any]], None], stopped: Callable[[], bool]
) -> None:
    """One connection from start to end, in one thread as the library demands. `library` may be a path."""
    try:
        tet = _Library(library) if isinstance(library, str) else library
        if settings.api == "2004":
            _check(tet, tet.Tet_Init(), BAD_LIBRARY)
            clock, mode = None, None
        else:
            clock = _clock_of(tet, library)
            mode = _SYNC_LOCAL if clock else _SYNC_NONE
        _check(tet, tet.Tet_Connect(settings.host.encode(), settings.port, mode))
        try:
            if settings.calibration:
                # The library opens files through the ANSI code page.
                path = settings.calibration.encode("mbcs" if sys.platform == "win32" else "utf-8")
                _check(tet, tet.Tet_CalibLoadFromFile(path), BAD_CALIBRATION)
            emit(["connected", clock is not None])
            _stream(tet, clock, emit, stopped)
        finally:
            tet.Tet_Disconnect()
        emit(["ended", 0, "gaze stopped"])
    except _Failed as failure:
        emit(["ended", *failure.args])
    except (OSError, AttributeError) as error:
        emit(["ended", BAD_LIBRARY, str(error)])


def _clock_of(tet: Any, library: Any) -> Any:
    """The function that reads the clock by which the library can stamp samples. Tobii ships it as ttime."""
    if isinstance(library, str) and not hasattr(tet, "TT_GetLocalTimeStamp"):
        file = Path(library)
        beside = file.with_name(file.name.lower().replace("tet", "ttime"))
        tet = _Library(str(beside)) if beside.is_file() else None
    return getattr(tet, "TT_GetLocalTimeStamp", None)


def _stream(tet: Any, clock: Any, emit: Callable[[list[Any]], None], stopped: Callable[[], bool]) -> None:
    """`Tet_Start` blocks until its callback calls `Tet_Stop`; timer ticks let it do so without gaze."""
    silent_at_s = float("inf")

    def receive(reason: int, data: int | None, _: int | None) -> None:
        nonlocal silent_at_s
        if reason == _GAZE_REASON and data:
            fields, age_s = _SAMPLE.unpack(ctypes.string_at(data, _SAMPLE.size)), None
            if clock:
                now = (ctypes.c_ulong * 2)()
                clock(now)
                age_s = now[0] - fields[0] + (now[1] - fields[1]) / 1e6
            emit(["gaze", age_s, *fields])
            silent_at_s = time.monotonic() + _SILENCE_S
        if stopped() or time.monotonic() > silent_at_s:
            tet.Tet_Stop()

    _check(tet, tet.Tet_Start(_Callback(receive), None, _TICK_MS))


def _check(tet: Any, result: int, code: int | None = None) -> None:
    if result:
        code = code or tet.Tet_GetLastError()
        text = ctypes.create_string_buffer(16384)
        tet.Tet_GetLastErrorAsText(text)
        raise _Failed(code, text.value.decode(errors="replace").strip())


def _main() -> None:
    """Prints one event a line, until its input closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    library, *settings = json.loads(sys.argv[1])
    # On Windows, a DLL that loads while a thread waits on standard input waits with it, so the pipe moves.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    listener = threading.Thread(target=os.read, args=(pipe, 1), daemon=True)
    listener.start()
    track(
        library,
        Settings(*settings),
        lambda event: print(json.dumps(event), flush=True),
        lambda: not listener.is_alive(),
    )


if __name__ == "__main__":
    _main()
