"""The mouse pointer as a tracker, for piloting an experiment without one."""

import ctypes
import sys
import time
from typing import TYPE_CHECKING

import numpy as np
import pylsl

from gazestream.core.errors import DeviceError
from gazestream.core.samples import Screen
from gazestream.lsl.outlets import eye_channels, gaze_outlet

if TYPE_CHECKING:
    import tkinter

DISTANCE_MM = 600
NOISE_PX = 0.5  # a resting pointer is stiller than any eye, and the detector sets its threshold by the noise
POLL_S = 0.004


def publish_mouse(name: str, rate_hz: float) -> None:
    """Publish the pointer's position, whichever window is in front, until interrupted."""
    desktop = _desktop()
    size_px = (desktop.winfo_screenwidth(), desktop.winfo_screenheight())
    screen = Screen(size_px, (desktop.winfo_screenmmwidth(), desktop.winfo_screenmmheight()), DISTANCE_MM)
    outlet = gaze_outlet(
        name, f"gazestream-mouse-{name}", rate_hz, eye_channels(1), screen, {"simulated": "true"}
    )
    random = np.random.default_rng()
    start_s, sent = pylsl.local_clock(), 0
    while True:
        time.sleep(POLL_S)
        desktop.update()
        x_px, y_px = desktop.winfo_pointerxy()
        on_screen = 0 <= x_px < size_px[0] and 0 <= y_px < size_px[1]
        # Sleep is coarse on some systems, so each poll fills every sample that has come due.
        while (t_s := start_s + sent / rate_hz) <= pylsl.local_clock():
            position = random.normal((x_px, y_px), NOISE_PX) if on_screen else (np.nan, np.nan)
            outlet.push_sample([*position, np.nan], t_s)
            sent += 1


def _desktop() -> "tkinter.Tk":
    """A hidden window, through which Tk reports the pointer."""
    try:
        import tkinter
    except ImportError as error:
        raise DeviceError("reading the mouse needs tkinter; on Debian, install python3-tk") from error
    if sys.platform == "win32":
        ctypes.windll.user32.SetProcessDPIAware()  # or a scaled desktop reports scaled pixels
    try:
        desktop = tkinter.Tk()
    except tkinter.TclError as error:
        raise DeviceError(f"the mouse cannot be read ({error}); run this on a desktop") from error
    desktop.withdraw()
    return desktop
