"""Puts fixations on words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gazestream.core.layout import Layout
from gazestream.core.settings import LineMethod
from gazestream.reading.line_filter import LineFilter
from gazestream.reading.nearby import CANDIDATE, CANDIDATES, find_candidates
from gazestream.reading.regimes import REGIMES, Regime
from gazestream.reading.text import Text


class Place(NamedTuple):
    """`word` counts within the sentence and `line` from the top of the layout, both from 0.

    `confidence` is the filter's probability of that line. The method "nearest" has no doubts, and gives 1.
    """

    sentence: str
    word: int
    line: int
    confidence: float


class WordLocator:
    """Follows one trial's fixations through the text. Gaze far from every word has no place and no effect."""

    def __init__(
        self, layout: Layout, method: LineMethod = "filter", regimes: Sequence[Regime] = REGIMES
    ) -> None:
        self._filter = LineFilter(regimes) if method == "filter" else None
        self._candidates = np.zeros(CANDIDATES, CANDIDATE)
        self._text: Text | None = None
        self.update(layout)

    def locate(self, x_px: float, y_px: float) -> Place | None:
        """Place a finished fixation, and learn from it."""
        return self._place(float(x_px), float(y_px), keep=True)

    def peek(self, x_px: float, y_px: float) -> Place | None:
        """What `locate` would answer, with no change of state."""
        return self._place(float(x_px), float(y_px), keep=False)

    def update(self, layout: Layout) -> None:
        """The screen has changed. What is known of the drift is kept, also while there is no text."""
        self._blank = not layout.sentences
        if self._blank:
            return
        old, self._text = self._text, Text(layout)
        if self._filter and old:
            self._filter.follow(old, self._text)

    def _place(self, x_px: float, y_px: float, keep: bool) -> Place | None:
        text, candidates = self._text, self._candidates
        if text is None or self._blank:
            return None
        count = find_candidates(x_px, y_px, text.boxes, text.runs, text.search_px, candidates)
        if not count or candidates.item(0)[-1] > text.reach_px:
            return None
        chosen, confidence = 0, 1.0
        if self._filter:
            chosen, confidence = self._filter.choose(text, x_px, y_px, candidates, count, keep)
        word, _, line, _ = candidates.item(chosen)
        return Place(*text.name(word), line, confidence)
