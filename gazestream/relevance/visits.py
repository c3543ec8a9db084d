"""Fixations on words become visits, and visits become viewings.

A visit is a run of fixations on one word; a viewing is a run of visits to one sentence. Moves follow the
order of the words, never their boxes, so a sentence that wraps is read on and text that moves is no move.
"""

import math
from typing import TypeAlias

from gazestream.core.layout import Layout

# How a visit was left: for the NEXT word, with a SKIP to a later one, BACK to an earlier one, by a RETURN to
# another sentence that has been read, by a JUMP to an unread one, or as the LAST before the reader ended the
# trial. UNKNOWN: it is going on, or the trial was stopped for the reader. From RETURN on, the viewing ends.
NEXT, SKIP, BACK, RETURN, JUMP, LAST, UNKNOWN = range(7)

# Kernels compile these numbers in: after changing them, delete the cached kernels of gazestream.relevance.
Visit: TypeAlias = tuple[float, ...]
(
    SENTENCE,  # sentences are numbered from 0 as they are first read
    VIEWING,  # the number of earlier viewings of this sentence
    ORDER,  # the number of earlier viewings in the trial
    OPENS,  # 1 for the first visit of a viewing
    WORD,
    WORDS,  # the length of the sentence
    FRESH,  # 1 for the first visit to a word
    FIXATIONS,
    DURATION_MS,
    LOG_DURATION,
    MOVE,
) = range(11)


class Visits:
    """Follows one trial. `ended` collects the visits that are over; `numbers` maps names to SENTENCE."""

    def __init__(self, layout: Layout, min_fixation_ms: float) -> None:
        self.ended: list[Visit] = []
        self.numbers: dict[str, int] = {}
        self._min_us = min_fixation_ms * 1000
        self._lengths: dict[str, int] = {}
        self._viewings: list[int] = []
        self._seen: set[tuple[int, int]] = set()
        self._arrival: Visit = ()
        self._sentence = self._word = self._order = -1
        self._fixations = self._duration_us = 0
        self.update(layout)

    def update(self, layout: Layout) -> None:
        """Take a new layout. What is known of each name is kept, also while it is off the screen."""
        self._lengths.update((sentence.name, len(sentence.words)) for sentence in layout.sentences)

    def add(self, sentence: str, word: int, duration_us: int) -> None:
        """Take a finished fixation on a word."""
        if duration_us < self._min_us:
            return
        number = self.numbers.setdefault(sentence, len(self.numbers))
        opens = number != self._sentence
        if opens or word != self._word:
            if self._arrival:
                self.ended.append(self.current(self._move_to(number, word)))
            if number == len(self._viewings):
                self._viewings.append(-1)
            self._viewings[number] += opens
            self._order += opens
            fresh = (number, word) not in self._seen
            self._seen.add((number, word))
            words = max(self._lengths[sentence], word + 1)
            self._arrival = (number, self._viewings[number], self._order, opens, word, words, fresh)
            self._sentence, self._word, self._fixations, self._duration_us = number, word, 0, 0
        self._fixations += 1
        self._duration_us += duration_us

    def current(self, move: int) -> Visit:
        """The open visit, as it would be if it were left now by `move`. Something must have been read."""
        duration_ms = self._duration_us / 1000
        return (*self._arrival, self._fixations, duration_ms, math.log(duration_ms), move)

    def _move_to(self, sentence: int, word: int) -> int:
        if sentence != self._sentence:
            return RETURN if sentence < len(self._viewings) else JUMP
        return BACK if word < self._word else NEXT if word == self._word + 1 else SKIP
