"""Reads the columns of a plan into arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gazestream.core.errors import InputError
from gazestream.core.samples import PUPIL, Floats, X, Y
from gazestream.recordings.tabular.formats import LABELS
from gazestream.recordings.tabular.plan import Plan, size_px
from gazestream.tables.header import Top
from gazestream.tables.reading import read_parts
from gazestream.tables.table import LINE, Table

_VALID_WORDS = {"valid": True, "true": True, "invalid": False, "false": False}
# Tobii's codes: 0 is certain, 1 probably this eye, 2 either eye, 3 probably the other, 4 not found.
_VALID_CODES = {"validity": {0: True, 1: True, 2: False, 3: False, 4: False}, "valid": {0: False, 1: True}}

Labels = tuple[str | None, ...]
"""A row's trial, participant and item."""


@dataclass
class Columns:
    """`times` follows `Plan.times`, in the file's units. `runs` has the rows at which the labels change."""

    times: list[Floats]
    tracker_us: Floats | None
    gaze: Floats
    lines: NDArray[np.uint32]
    runs: list[tuple[int, Labels]]
    size_px: tuple[float, float] | None
    notes: list[str]


def read_columns(top: Top, plan: Plan) -> Columns:
    clocks = [meaning for meaning in (*plan.times, "tracker_us") if meaning in plan.columns]
    # A bytearray grows in place, where joining arrays would need the memory twice.
    stores = {name: bytearray() for name in (*clocks, "gaze", LINE)}
    runs: list[tuple[int, Labels]] = []
    notes: list[str] = []
    count = skipped = 0
    size = None
    for whole in read_parts(top, plan.header, plan.columns.values(), notes):
        part, arrays = _timed(_without_events(whole, plan), plan, clocks)
        skipped += len(whole) - len(part)
        if not len(part):
            continue
        size = size or _size_px(part, plan)
        for row, labels in _runs(part, plan):
            if not runs or labels != runs[-1][1]:
                runs.append((count + row, labels))
        arrays |= {"gaze": _gaze(part, plan), LINE: part.frame[LINE].to_numpy().astype(np.uint32)}
        for name, array in arrays.items():
            stores[name] += array.data
        count += len(part)
    if not count:
        raise InputError(f"{top.path} has a header ({plan.format.name}) but no rows of gaze")
    if skipped:
        notes.append(f"rows of events or without a time were skipped: {skipped}")
    return Columns(
        [np.frombuffer(stores[meaning]) for meaning in plan.times],
        np.frombuffer(stores["tracker_us"]) if "tracker_us" in stores else None,
        np.frombuffer(stores["gaze"]).reshape(count, -1, 3),
        np.frombuffer(stores[LINE], np.uint32),
        runs,
        size,
        notes,
    )


def _without_events(part: Table, plan: Plan) -> Table:
    """Vendors put clicks, keys and the mouse among the samples. Those rows would count as lost gaze."""
    for meaning, pattern in (("sensor", "(?i)eye ?tracker"), ("filled", r"\S")):
        if meaning in plan.columns:
            return part.only(
                part.cells(plan.columns[meaning]).str.contains(pattern).fill_null(False).to_numpy()
            )
    return part


def _timed(part: Table, plan: Plan, clocks: list[str]) -> tuple[Table, dict[str, NDArray[np.generic]]]:
    """The rows that have a time, and their times. A row without one may not have a position."""
    times = {meaning: part.numbers(plan.columns[meaning]) for meaning in clocks}
    timed = np.ones(len(part), np.bool_)
    for meaning in plan.times:
        timed &= ~np.isnan(times[meaning])
    if not timed.all():
        untimed = part.only(~timed)
        placed = ~np.isnan(_gaze(untimed, plan)[:, :, X]).all(axis=1)
        if placed.any():
            names = " or ".join(repr(plan.columns[meaning]) for meaning in plan.times)
            raise InputError(f"{untimed.where(int(placed.argmax()))} has a position but no time in {names}")
    return part.only(timed), {meaning: values[timed] for meaning, values in times.items()}


def _gaze(part: Table, plan: Plan) -> Floats:
    gaze = np.full((len(part), len(plan.eyes), 3), np.nan)
    for place, eye in enumerate(plan.eyes):
        for axis, meaning in ((X, f"x_{plan.unit}"), (Y, f"y_{plan.unit}"), (PUPIL, "pupil")):
            if eye + meaning in plan.columns:
                gaze[:, place, axis] = part.readings(plan.columns[eye + meaning])
        for meaning, codes in _VALID_CODES.items():
            if eye + meaning in plan.columns:
                gaze[~_valid(part, plan.columns[eye + meaning], codes), place] = np.nan
    return gaze


def _valid(part: Table, name: str, codes: dict[int, bool]) -> NDArray[np.bool_]:
    known = _VALID_WORDS | {
        f"{code}{tail}": valid for code, valid in codes.items() for tail in ("", ".0", ",0")
    }
    known |= dict.fromkeys(("", "-1", "na", "nan"), False)
    cells = part.cells(name).fill_null("")
    valid = []
    for cell in cells.unique(maintain_order=True):
        if (word := cell.strip().lower()) not in known:
            raise InputError(
                f"{part.where((cells == cell).arg_true()[0])}: {cell[:60]!r} in column {name!r} is not a "
                f"validity; expected {', '.join(map(str, [*codes, *_VALID_WORDS]))}"
            )
        if known[word]:
            valid.append(cell)
    return cells.is_in(valid).to_numpy()


def _runs(part: Table, plan: Plan) -> list[tuple[int, Labels]]:
    changes = np.zeros(len(part), np.bool_)
    changes[0] = True
    for label in LABELS:
        if label in plan.columns:
            cells = part.cells(plan.columns[label])
            changes |= cells.ne_missing(cells.shift()).to_numpy()
    firsts = part.only(changes)
    texts = [
        firsts.text(plan.columns[label]) if label in plan.columns else [None] * len(firsts)
        for label in LABELS
    ]
    return list(zip(np.flatnonzero(changes).tolist(), zip(*texts, strict=True), strict=True))


def _size_px(part: Table, plan: Plan) -> tuple[float, float] | None:
    names = [
        plan.columns[meaning] for meaning in ("width", "height", "resolution") if meaning in plan.columns
    ]
    return size_px(" x ".join(part.cells(name)[0] or "" for name in names))
