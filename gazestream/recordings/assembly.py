"""Puts trial commands and breaks among a file's rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from gazestream.core.inputs import Break, Entry, LayoutUpdate, TrialEnd, TrialStart

WHOLE_RECORDING = "1"
"""The name of the one trial of a recording that marks none."""


@dataclass(frozen=True)
class Span:
    """A trial over the rows from `first` up to `stop`. `updates` come before the rows that key them."""

    first: int
    stop: int
    start: TrialStart
    end: TrialEnd
    updates: tuple[tuple[int, LayoutUpdate], ...] = ()


def assemble(
    count: int, rows: Callable[[int, int], Iterable[Entry]], spans: Iterable[Span], breaks: dict[int, Break]
) -> list[Entry]:
    """`rows(first, stop)` gives the entries of those rows. A break comes before the row that keys it.

    Places are rows, not times, because time may restart.
    """
    marks: list[tuple[int, int, Entry]] = [(row, 1, entry) for row, entry in breaks.items()]
    for span in spans:
        marks += [(span.first, 2, span.start), (span.stop, 0, span.end)]
        marks += [(row, 3, update) for row, update in span.updates]
    log: list[Entry] = []
    done = 0
    for row, _, entry in sorted(marks, key=lambda mark: mark[:2]):
        if row > done:
            log += rows(done, row)
            done = row
        log.append(entry)
    if done < count:
        log += rows(done, count)
    return log
