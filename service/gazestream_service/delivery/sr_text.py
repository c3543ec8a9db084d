"""Writes `sr` messages. A fixation changes one column, so a large matrix's JSON is edited, not made anew."""

import numpy as np
from msgspec import Raw
from msgspec.structs import replace

from gazestream.core.events import Sr, to_json
from gazestream.core.samples import Floats

_SMALL = 24  # Up to this many areas, writing it all is quicker.


class SrText:
    _matrix: Floats
    _text: bytes

    def __init__(self) -> None:
        self._start(1)

    def encode(self, sr: Sr) -> bytes:
        size = len(sr.aois)
        if size <= _SMALL:
            return to_json(sr)
        if size != len(self._matrix):
            self._start(size)
        changed = self._changed(sr.matrix)
        if len(changed) > 1 and len(changed) > np.count_nonzero(sr.matrix.any(axis=0)):
            self._start(size)  # A new trial: nearer to zeros than to the last matrix.
            changed = self._changed(sr.matrix)
        for column in changed:
            self._rewrite(column, sr.matrix[:, column])
        self._matrix = sr.matrix
        return to_json(replace(sr, matrix=Raw(self._text)))

    def _start(self, size: int) -> None:
        self._matrix = np.zeros((size, size))
        self._text = b"[[%b]]" % b"],[".join([b",".join([b"0"] * size)] * size)
        self._widths = np.full((size, size), 2, np.int32)  # Each cell's, with the comma or bracket after it.

    def _changed(self, matrix: Floats) -> list[int]:
        return [int(column) for column in np.flatnonzero((matrix != self._matrix).any(axis=0))]

    def _rewrite(self, column: int, values: Floats) -> None:
        widths, old = self._widths, memoryview(self._text)
        row_ends = (widths.sum(axis=1) + 2).cumsum() + 2
        starts = row_ends - 2 - widths[:, column:].sum(axis=1)
        stops = starts + widths[:, column] - 1
        cells = to_json([value or 0 for value in values.tolist()])[1:-1].split(b",")
        parts: list[bytes | memoryview] = [b""] * (2 * len(cells) + 1)
        parts[::2] = [old[a:b] for a, b in zip([0, *stops.tolist()], [*starts.tolist(), None], strict=True)]
        parts[1::2] = cells
        self._text = b"".join(parts)
        widths[:, column] = [len(cell) + 1 for cell in cells]
