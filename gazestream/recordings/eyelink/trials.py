"""Finds trials in the messages that experiments send for Data Viewer."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from gazestream.layout import Layout
from gazestream.log import LayoutUpdate, TrialEnd, TrialStart
from gazestream.recordings.assembly import Span
from gazestream.recordings.eyelink.interest_areas import InterestAreas
from gazestream.samples import Ints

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
    clocks = [0, *restarts, len(t_us)]

    def row_at(message: Message, side: Literal["left", "right"]) -> int:
        """The row at a message's time, on the clock of the samples after a start or before an end."""
        near = min(max(message.row - (side == "right"), 0), len(t_us) - 1)
        clock = bisect_right(clocks, near)
        first, stop = clocks[clock - 1], clocks[clock]
        return first + int(t_us[first:stop].searchsorted(message.t_us, side))

    trials: list[_Trial] = []
    strays = 0
    for message in messages:
        if not (match := _COMMAND.match(message.text)):
            continue
        command, rest = match.groups()
        if command == "TRIALID":
            first = row_at(message, "left")
            if trials and first < trials[-1].first:
                first = max(message.row, trials[-1].first)
            trials.append(_Trial(rest or str(len(trials) + 1), first))
        elif not trials:
            strays += command == "IAREA"
        elif command == "IAREA":
            trials[-1].areas.append((row_at(message, "left"), rest))
        elif command != "TRIAL_RESULT":
            trials[-1].item = rest if rest.strip(".") else None
        elif trials[-1].stop is None:
            trials[-1].stop = row_at(message, "right")
    if strays:
        notes.append(f"interest areas before any TRIALID message were skipped: {strays}")

    areas = InterestAreas(path)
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


def _stop(trial: _Trial, following: int, blocks: list[int], count: int) -> int:
    """Without a TRIAL_RESULT, a trial runs up to the next, but not into a later block that holds the next."""
    if trial.stop is not None:
        return min(trial.stop, following)
    block = blocks[bisect_right(blocks, following) - 1]
    return block if trial.first < block and following < count else following


def _span(trial: _Trial, stop: int, t_us: Ints, areas: InterestAreas) -> Span:
    pages = areas.pages(trial.name, trial.areas, range(trial.first + 1, stop))
    layout = pages[0][1] if pages else Layout()
    start = TrialStart(int(t_us[trial.first]), trial.name, layout, item=trial.item)
    updates = tuple((row, LayoutUpdate(int(t_us[row]), page)) for row, page in pages[1:])
    return Span(trial.first, stop, start, TrialEnd(int(t_us[stop - 1])), updates)
