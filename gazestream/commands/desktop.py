"""Opens a Tk window that counts in the screen's real pixels, or says why there can be none."""

from typing import TYPE_CHECKING

from gazestream.core import windows
from gazestream.core.errors import DeviceError

if TYPE_CHECKING:
    import tkinter


def open_window(purpose: str) -> "tkinter.Tk":
    try:
        import tkinter
    except ImportError as error:
        raise DeviceError(f"{purpose} needs tkinter; on Debian, install python3-tk") from error
    windows.use_real_pixels()
    try:
        return tkinter.Tk()
    except tkinter.TclError as error:
        raise DeviceError(f"{purpose} needs a desktop ({error})") from error
