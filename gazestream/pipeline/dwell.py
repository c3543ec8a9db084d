"""Shares a fixation's time between the places that lay under it."""

from collections.abc import Sequence

from msgspec.structs import replace

from gazestream.core.events import FixationEnd
from gazestream.core.samples import to_s, to_us
from gazestream.pipeline.fixation import Measured
from gazestream.pipeline.places import Places, Shown


def stays_of(
    first: FixationEnd, fixation: Measured, changes: Sequence[Shown], places: Places
) -> list[FixationEnd]:
    """Split a fixation, placed as `first`, wherever a change of the layout puts it on another place."""
    stays = [first]
    if changes:
        places = places.fork()
    for shown in changes:
        places.show(shown)
        where, last = places.find(fixation.x_px, fixation.y_px), stays[-1]
        if where[:3] != (last.aoi, last.sentence, last.word):
            rest = replace(fixation, start_us=shown.t_us).event(first.trial, where, resting=True)
            stays[-1:] = *clipped([last], shown.t_us), rest
    return stays


def clipped(stays: Sequence[FixationEnd], t_us: int) -> list[FixationEnd]:
    """What lies before a moment."""
    t_s = to_s(t_us)
    return [
        stay
        if stay.end_s < t_s
        else replace(stay, end_s=t_s, duration_ms=(t_us - to_us(stay.start_s)) / 1000)
        for stay in stays
        if stay.start_s < t_s
    ]


def dwell_ms(stays: Sequence[FixationEnd]) -> dict[str, float]:
    totals: dict[str, float] = {}
    for stay in stays:
        if stay.aoi is not None:
            totals[stay.aoi] = totals.get(stay.aoi, 0.0) + stay.duration_ms
    return {aoi: round(total, 3) for aoi, total in totals.items()}
