"""A fixation as it is measured, before and after it is put on a layout."""

import math
from typing import TypeAlias

from msgspec import Struct

from gazestream.core.events import FixationEnd
from gazestream.pipeline.history import History

Where: TypeAlias = tuple[str | None, str | None, int | None, int | None, float | None]
"""The AOI, sentence, word, line and line confidence."""
NOWHERE: Where = None, None, None, None, None


class Measured(Struct, frozen=True, gc=False):
    """A fixation's times and position. Its start was known at `confirmed_us`, and its end at `detected_us`.

    `step_us` is how long its last sample lasts.
    """

    start_us: int
    end_us: int
    confirmed_us: int
    detected_us: int
    x_px: float
    y_px: float
    pupil: float = math.nan
    squared_steps: float = 0.0
    steps: int = 0
    step_us: int = 0
    truncated: bool = False

    def event(self, trial: str | None = None, where: Where = NOWHERE, resting: bool = False) -> FixationEnd:
        return FixationEnd(
            trial,
            self.start_us / 1e6,
            self.end_us / 1e6,
            self.detected_us / 1e6,
            self.x_px,
            self.y_px,
            *where,
            None if math.isnan(self.pupil) else self.pupil,
            self.truncated,
            (self.end_us + self.step_us - self.start_us) / 1000,
            resting,
        )

    def cut(self, t_us: int, history: History) -> "Measured | None":
        """The fixation as it stood at `t_us`, or None if it was not yet known to be one."""
        if self.confirmed_us > t_us:
            return None
        if middle := history.middle(self.start_us, t_us):
            x_px, y_px, end_us = middle
            rest = history.measure(self.start_us, end_us)[2:]
        elif math.isnan(self.x_px):
            return None
        else:  # So long ago that its samples are gone.
            x_px, y_px, end_us = self.x_px, self.y_px, min(self.end_us, t_us)
            rest = self.pupil, self.squared_steps, self.steps, self.step_us
        return Measured(self.start_us, end_us, self.confirmed_us, t_us, x_px, y_px, *rest, True)
