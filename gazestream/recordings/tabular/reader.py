"""Makes a recording of a table of samples or fixations."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gazestream.core.errors import InputError
from gazestream.core.inputs import Break, Entry, Fixation, TrialEnd, TrialStart
from gazestream.core.samples import Ints, Samples, Screen, X, Y
from gazestream.recordings.assembly import WHOLE_RECORDING, Span, assemble
from gazestream.recordings.recording import Recording
from gazestream.recordings.repairs import blank_negated_screen, blank_sentinels
from gazestream.recordings.tabular.bids import bids_plan, is_bids
from gazestream.recordings.tabular.clock import fixation_times, sample_times
from gazestream.recordings.tabular.columns import Columns, Labels, read_columns
from gazestream.recordings.tabular.plan import Plan, make_plan
from gazestream.tables.header import Top

_MAX_COORDINATE_PX = 1e7
_AS_FLOAT = re.compile(r"\d{1,15}\.0+|\d(\.\d+)?[eE]\+0\d")


def read_gaze_table(path: Path, screen: Screen, user_map: dict[str, str], one_layout: bool) -> Recording:
    """With `one_layout`, a table that marks no trials has one for each participant."""
    top = Top(path)
    plan = bids_plan(top, user_map) if is_bids(top) else make_plan(top, user_map)
    columns = read_columns(top, plan)
    screen = plan.screen.overridden_by(Screen(columns.size_px)).overridden_by(screen)
    of_samples = len(plan.times) == 1
    if of_samples:
        start_us = end_us = sample_times(plan, columns)
        if changed := blank_sentinels(columns.gaze) + blank_negated_screen(columns.gaze):
            columns.notes.append(f"positions such as (0, 0) or (-1, -1) were read as lost gaze: {changed}")
    else:
        start_us, end_us = fixation_times(plan, columns)
    _to_pixels(plan, columns, screen)
    entries = Samples(start_us, columns.gaze) if of_samples else _fixations(plan, columns, start_us, end_us)

    def rows(first: int, stop: int) -> Sequence[Entry]:
        return [entries[first:stop]] if isinstance(entries, Samples) else entries[first:stop]

    runs = _trial_runs(plan, columns, one_layout)
    spans = [
        Span(
            first,
            stop,
            TrialStart(int(start_us[first]), trial, participant=who, item=item),
            TrialEnd(int(end_us[stop - 1])),
        )
        for first, stop, (trial, who, item) in runs
        if trial is not None
    ]
    restarts = (np.flatnonzero(start_us[1:] < start_us[:-1]) + 1).tolist()
    if inner := sorted(set(restarts) - {first for first, _, _ in runs}):
        line = columns.lines[inner[0]]
        columns.notes.append(
            f"steps back in time were read as new clocks: {len(inner)}, the first at line {line}"
        )
    # A fixation may begin as the one before it ends, but two samples cannot share a moment.
    restarts += [first for first, _, _ in runs[1:] if start_us[first] < end_us[first - 1] + of_samples]
    breaks = dict.fromkeys(restarts, Break(new_clock=True))
    return Recording(assemble(len(start_us), rows, spans, breaks), screen, columns.notes)


def _to_pixels(plan: Plan, columns: Columns, screen: Screen) -> None:
    path, gaze = plan.header.path, columns.gaze
    name = plan.columns[f"{plan.eyes[0]}x_{plan.unit}"]
    some = gaze[:: len(gaze) // 10_000 + 1, :, (X, Y)]
    some = np.abs(some[np.isfinite(some)])
    fractions = len(some) >= 8 and np.mean(some <= 1.5) > 0.9 and (some % 1).any()
    if plan.unit == "px" and fractions:
        raise InputError(
            f"{path}: column {name!r} holds fractions of the screen, not pixels; map x_norm and y_norm "
            "with --columns, and give --screen-px"
        )
    if plan.unit == "norm" and len(some) and np.median(some) > 5:
        raise InputError(
            f"{path}: column {name!r} does not run from 0 to 1; map x_px and y_px with --columns"
        )
    if plan.unit == "px" and not plan.y_up:
        return
    if screen.size_px is None:
        how = "from the bottom of the screen" if plan.y_up else "in fractions of the screen"
        raise InputError(
            f"{path} gives gaze {how} but not the screen's size; add it, as --screen-px 1280x1024"
        )
    if plan.unit == "norm":
        gaze[:, :, X] *= screen.size_px[0]
        gaze[:, :, Y] *= screen.size_px[1]
    if plan.y_up:
        gaze[:, :, Y] = screen.size_px[1] - gaze[:, :, Y]


def _fixations(plan: Plan, columns: Columns, start_us: Ints, end_us: Ints) -> list[Fixation]:
    x_px, y_px = columns.gaze[:, :, X].mean(axis=1), columns.gaze[:, :, Y].mean(axis=1)
    placed = (np.abs(x_px) <= _MAX_COORDINATE_PX) & (np.abs(y_px) <= _MAX_COORDINATE_PX)
    if not placed.all():
        raise InputError(
            f"{plan.header.path}, line {columns.lines[placed.argmin()]}: the fixation has no position on "
            "any screen; fill in its x and y, or delete the row"
        )
    return list(map(Fixation, start_us.tolist(), end_us.tolist(), x_px.tolist(), y_px.tolist()))


def _trial_runs(plan: Plan, columns: Columns, one_layout: bool) -> list[tuple[int, int, Labels]]:
    """Stretches of rows with one trial and participant. Rows outside any trial have None for a name."""
    firsts = [first for first, _ in columns.runs]
    trials, participants, items = map(_tidy, zip(*(labels for _, labels in columns.runs), strict=True))
    trials = [None if name in plan.format.not_trials else name for name in trials]
    items = [None if name in plan.format.not_trials else name for name in items]
    if one_layout and not any(trials):
        trials = [WHOLE_RECORDING] * len(firsts)
    starts: list[tuple[int, Labels]] = []
    for first, trial, who, item in zip(firsts, trials, participants, items, strict=True):
        previous = starts[-1][1] if starts else (None, None)
        # Spreadsheets often name a participant on the first row only.
        who = who or (previous[1] if trial == previous[0] else None) or plan.participant
        if not starts or (trial, who) != previous[:2]:
            starts.append((first, (trial, who, item)))
    stops = [*(first for first, _ in starts[1:]), len(columns.lines)]
    runs = [(first, stop, labels) for (first, labels), stop in zip(starts, stops, strict=True)]

    named = [(first, stop, labels[:2]) for first, stop, labels in runs if labels[0] is not None]
    if (
        named
        and len(runs) >= max(2 * len(named) - 1, 2)
        and all(stop - first == 1 for first, stop, _ in named)
    ):
        raise InputError(
            f"{plan.header.path}, line {columns.lines[named[0][0]]}: each trial is named on one row only; "
            "fill its name down all its rows"
        )
    if repeated := [name for (name, _), count in Counter(key for _, _, key in named).items() if count > 1]:
        columns.notes.append(
            f"trials that recur were read once for each time: {len(repeated)}, the first {repeated[0]!r}"
        )
    return runs


def _tidy(names: Labels) -> list[str | None]:
    """Undo what R, pandas and numpy do to labels: NA for none, and 12.0 or 1.2e+01 for 12."""
    kept = [None if name in ("NA", "NaN", "nan", "n/a") else name for name in names]
    if all(_AS_FLOAT.fullmatch(name) and float(name).is_integer() for name in kept if name):
        return [name and str(int(float(name))) for name in kept]
    return kept
