"""Writes `sr` messages. A fixation changes one column, so a large matrix's JSON is edited, not made anew."""

import numpy as np
from msgspec import Raw
from msgspec.structs import replace

from gazestream.core.events import Sr, to_json
from gazestream.core.samples import Floats, Ints

_SMALL = 24  # Up to this many areas, writing it all is quicker.


class SrText:
    """Keeps the last matrix, and the text of each of its rows."""

    _columns: Floats
    _rows: list[bytes]

    def __init__(self) -> None:
        self._start(1)

    def encode(self, sr: Sr) -> bytes:
        size, columns = len(sr.aois), sr.matrix.T
        if size <= _SMALL:
            return to_json(sr)
        if size != len(self._columns):
            self._start(size)
        changed = self._changed(columns)
        if len(changed) > 1 and len(changed) > np.count_nonzero(columns.any(axis=1)):
            self._start(size)  # A new trial: nearer to zeros than to the last matrix.
            changed = self._changed(columns)
        for column in changed:
            rows = np.flatnonzero(columns[column] != self._columns[column])
            self._rewrite(column, rows, columns[column, rows])
        self._columns = columns
        return to_json(replace(sr, matrix=Raw(b"[%b]" % b",".join(self._rows))))

    def _start(self, size: int) -> None:
        self._columns = np.zeros((size, size))
        self._rows = [b"[%b]" % b",".join([b"0"] * size)] * size
        self._widths = np.full((size, size), 2, np.int16)  # Each cell's, with the comma or bracket before it.

    def _changed(self, columns: Floats) -> list[int]:
        return [int(column) for column in np.flatnonzero((columns != self._columns).any(axis=1))]

    def _rewrite(self, column: int, rows: Ints, values: Floats) -> None:
        starts = self._widths[rows, :column].sum(axis=1) + 1
        stops = starts + self._widths[rows, column] - 1
        cells = to_json([value or 0 for value in values.tolist()])[1:-1].split(b",")
        for row, start, stop, cell in zip(rows.tolist(), starts.tolist(), stops.tolist(), cells, strict=True):
            text = self._rows[row]
            self._rows[row] = b"".join((text[:start], cell, text[stop:]))
        self._widths[rows, column] = [len(cell) + 1 for cell in cells]
