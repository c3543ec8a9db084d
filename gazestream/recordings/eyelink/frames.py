"""The coordinates that an EyeLink file gives to the screen's edges."""

import re
from typing import NamedTuple, TypeVar

from gazestream.core.samples import Floats

_COORDS = re.compile(
    r"(?:[+-]?\d+\s+)?(GAZE|DISPLAY)[_ ]COORDS[\s=]+" + r"[\s,]+".join([r"(-?\d{1,5}(?:\.\d*)?)"] * 4)
)

Position = TypeVar("Position", float, Floats)


class Frame(NamedTuple):
    """The screen's edges, in the coordinates of the file's gaze."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def size_px(self) -> tuple[float, float]:
        """SR's software names the last pixel (1279) and PyGaze the size (1280); screens' sizes are even."""
        width, height = round(abs(self.right - self.left)), round(abs(self.bottom - self.top))
        return float(width + width % 2), float(height + height % 2)

    @property
    def is_usual(self) -> bool:
        return self.left == self.top == 0 and self.right > 0 and self.bottom > 0

    def from_top_left(self, x: Position, y: Position) -> tuple[Position, Position]:
        return (
            x - self.left if self.right > self.left else self.left - x,
            y - self.top if self.bottom > self.top else self.top - y,
        )


def frame_in(message: str) -> tuple[str, Frame] | None:
    """GAZE or DISPLAY, and the frame, if the message gives one."""
    if (coords := _COORDS.match(message)) is None:
        return None
    frame = Frame(*map(float, coords.groups()[1:]))
    return (coords[1], frame) if all(frame.size_px) else None
