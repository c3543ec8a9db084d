"""The fixations, saccades and blinks that an EyeLink tracker found by itself."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from gazestream.core.gaze import is_lost, limits_of
from gazestream.core.inputs import BlinkRow, Fixation, Row, SaccadeRow
from gazestream.core.samples import Screen
from gazestream.recordings.eyelink.frames import Frame

_LIMITS = limits_of(Screen())


class TrackerEvent(NamedTuple):
    """One eye's event. `values` are x, y and pupil for a fixation, and both ends' x and y for a saccade."""

    kind: Literal["fixation", "saccade", "blink"]
    eye: int
    start_us: int
    end_us: int
    step_us: int
    values: tuple[float, ...]


def longest_tracked(events: Iterable[TrackerEvent]) -> list[int]:
    """The eyes, beginning with the one that has the most time in fixations."""
    totals_us: Counter[int] = Counter()
    for event in events:
        totals_us[event.eye] += event.end_us - event.start_us if event.kind == "fixation" else 0
    return [eye for eye, _ in totals_us.most_common()]


def rows_of(events: list[TrackerEvent], eyes: list[int], prescaler: float, frame: Frame | None) -> list[Row]:
    """The events of the first of these eyes that has any, less those without a position."""

    def in_pixels(x: float, y: float) -> tuple[float, float] | None:
        if is_lost(x, y, *_LIMITS):
            return None
        x, y = x / prescaler, y / prescaler
        return frame.from_top_left(x, y) if frame else (x, y)

    present = {event.eye for event in events}
    chosen = next((eye for eye in eyes if eye in present), None)
    rows: list[Row] = []
    for kind, eye, start_us, end_us, step_us, values in events:
        if eye != chosen or end_us < start_us:
            continue
        if kind == "blink":
            rows.append(BlinkRow(start_us, end_us, step_us))
        elif (first := in_pixels(*values[:2])) is None:
            continue
        elif kind == "fixation":
            pupil = values[2] if 0 < values[2] < math.inf else None
            rows.append(Fixation(start_us, end_us, *first, pupil, step_us))
        elif last := in_pixels(*values[2:4]):
            rows.append(SaccadeRow(start_us, end_us, first, last, step_us))
    return rows
