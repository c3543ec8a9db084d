"""Puts fixations on words."""

from typing import NamedTuple

import numpy as np

from gazestream.layout import Layout
from gazestream.settings import LineMethod


class Place(NamedTuple):
    """`word` counts within the sentence and `line` from the top of the layout, both from 0."""

    sentence: str
    word: int
    line: int
    confidence: float


class WordLocator:
    """Follows one trial's fixations through the text."""

    def __init__(self, layout: Layout, method: LineMethod = "filter") -> None:
        self.update(layout)

    def update(self, layout: Layout) -> None:
        self._names = [(s.name, i) for s in layout.sentences for i in range(len(s.words))]
        rects = np.array([w.rect for s in layout.sentences for w in s.words], dtype=float).reshape(-1, 4)
        self._halves = rects[:, 2:] / 2
        self._centres = rects[:, :2] + self._halves
        order = np.argsort(self._centres[:, 1])
        y = self._centres[order, 1]
        self._lines = np.empty(len(y), dtype=int)
        self._lines[order] = np.cumsum(np.diff(y, prepend=y[:1]) > self._halves[order, 1])

    def peek(self, x_px: float, y_px: float) -> Place | None:
        if not self._names:
            return None
        gaps = np.hypot(*np.maximum(np.abs(self._centres - (x_px, y_px)) - self._halves, 0).T)
        word = int(gaps.argmin())
        if not gaps[word] <= 6 * self._halves[word, 1]:
            return None
        return Place(*self._names[word], int(self._lines[word]), 1.0)

    def locate(self, x_px: float, y_px: float) -> Place | None:
        return self.peek(x_px, y_px)
