"""Finds trials in the messages that experiments send for Data Viewer."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from gazestream.core.inputs import LayoutUpdate, TrialEnd, TrialStart
from gazestream.core.layout import Layout
from gazestream.core.samples import Ints
from gazestream.recordings.assembly import Span
from gazestream.recordings.messages.interest_areas import InterestAreas

_COMMAND = re.compile(r"(?:!V\s+)?(TRIALID|TRIAL_RESULT|IAREA|TRIAL_VAR\s+(?i:item))(?:[\s:=]+|$)(.*)", re.S)


class Message(NamedTuple):
    """`row` is the number of samples before it in the file."""

    t_us: int
    text: str
    row: int


@dataclass
class _Trial:
    name: str
    first: int
    stop: int | None = None
    item: str | None = None
    areas: list[tuple[int, str]] = field(default_factory=list)


def find_trials(
    messages: list[Message], t_us: Ints, blocks: list[int], restarts: list[int], path: Path, notes: list[str]
) -> list[Span]:
    """`blocks` and `restarts` are the rows at which recording began and at which time ran backwards."""
    trials = _marked(messages, t_us, [0, *restarts, len(t_us)], notes)
    areas = InterestAreas(path.parent, None)
    spans, unrecorded = [], []
    for trial, following in zip(trials, [*(trial.first for trial in trials[1:]), len(t_us)], strict=False):
        stop = _stop(trial, following, blocks, len(t_us))
        if stop > trial.first:
            spans.append(_span(trial, stop, t_us, areas))
        else:
            unrecorded.append(trial.name)
    if unrecorded:
        notes.append(f"trials without samples were skipped: {', '.join(map(repr, unrecorded))}")
    notes += areas.notes()
    return spans


def _marked(messages: list[Message], t_us: Ints, clocks: list[int], notes: list[str]) -> list[_Trial]:
    def row_at(message: Message, side: Literal["left", "right"]) -> int:
        """The row at a message's time, on the clock of the samples after a start or before an end."""
        near = min(max(message.row - (side == "right"), 0), len(t_us) - 1)
        clock = bisect_right(clocks, near)
        first, stop = clocks[clock - 1], clocks[clock]
        return first + int(t_us[first:stop].searchsorted(message.t_us, side))

    trials: list[_Trial] = []
    # An experiment that sends areas before its first TRIALID sends them before the others too.
    ahead: list[tuple[int, str]] = []
    sends_ahead = False
    for message in messages:
        if not (match := _COMMAND.match(message.text)):
            continue
        command, rest = match.groups()
        if command == "TRIALID":
            first = row_at(message, "left")
            if trials and first < trials[-1].first:
                first = max(message.row, trials[-1].first)
            trials.append(_Trial(rest or str(len(trials) + 1), first, areas=ahead))
            ahead = []
        elif command == "IAREA":
            sends_ahead |= not trials
            between = sends_ahead and (not trials or trials[-1].stop is not None)
            (ahead if between else trials[-1].areas).append((message.t_us, rest))
        elif trials and command != "TRIAL_RESULT":
            trials[-1].item = rest if rest.strip(".") else None
        elif trials and trials[-1].stop is None:
            trials[-1].stop = row_at(message, "right")
    if ahead:
        notes.append(f"IAREA messages outside any trial (TRIALID) were skipped: {len(ahead)}")
    return trials


def _stop(trial: _Trial, following: int, blocks: list[int], count: int) -> int:
    """Without a TRIAL_RESULT, a trial runs up to the next, but not into a later block that holds the next."""
    if trial.stop is not None:
        return min(trial.stop, following)
    block = blocks[bisect_right(blocks, following) - 1]
    return block if trial.first < block and following < count else following


def _span(trial: _Trial, stop: int, t_us: Ints, areas: InterestAreas) -> Span:
    times_us = t_us[trial.first : stop]
    start_us, end_us = int(times_us[0]), int(times_us[-1])
    pages = areas.pages(trial.name, trial.areas, start_us, end_us)
    start = TrialStart(start_us, trial.name, pages[0][1] if pages else Layout(), item=trial.item)
    updates = tuple(
        (trial.first + min(int(times_us.searchsorted(at_us)), len(times_us) - 1), LayoutUpdate(at_us, layout))
        for at_us, layout in pages[1:]
    )
    return Span(trial.first, stop, start, TrialEnd(end_us), updates)
