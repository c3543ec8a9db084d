"""Relevance as an analysis: each sentence's class, during the trial and at its end."""

from typing import Any

from gazestream.core.analysis import Analysis, Ending, TrialAnalysis
from gazestream.core.events import FixationEnd, Relevance
from gazestream.core.inputs import TrialStart
from gazestream.core.layout import Layout
from gazestream.core.samples import Screen, to_us
from gazestream.core.settings import Settings
from gazestream.relevance.habits import Reader
from gazestream.relevance.model import Model, Reading, load_model, shipped_document


class RelevanceAnalysis(Analysis):
    """Gives `relevance` messages, and the result's `relevance`."""

    live_only = True
    final_message = True
    result_fields = ("relevance",)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._model = load_model(settings.model or shipped_document())
        self._reader = Reader()

    def start(self, start: TrialStart, screen: Screen) -> TrialAnalysis:
        return _TrialRelevance(start, self._model, self._reader)


class _TrialRelevance(TrialAnalysis):
    """One trial's reading. It begins with the first layout that has sentences."""

    def __init__(self, start: TrialStart, model: Model, reader: Reader) -> None:
        self._trial, self._model, self._reader = start.trial, model, reader
        self._who = start.study, start.participant
        self._reading: Reading | None = None
        self._final: Relevance | None = None
        self.layout(start.layout)

    def layout(self, layout: Layout) -> None:
        if self._reading:
            self._reading.update(layout)
        elif layout.sentences:
            self._reading = self._model.start(layout, self._reader.habits(self._who))

    def fixation(self, fixation: FixationEnd) -> bool:
        if self._reading is None or fixation.sentence is None:
            return False
        duration_us = to_us(fixation.end_s) - to_us(fixation.start_s)
        self._reading.add(fixation.sentence, fixation.word, duration_us, fixation.x_px, fixation.y_px)
        return True

    def message(self) -> Relevance | None:
        if self._final or self._reading is None:
            return self._final
        return Relevance(self._trial, self._reading.estimate())

    def end(self, ending: Ending) -> dict[str, Any]:
        if self._reading:
            self._final = Relevance(self._trial, self._reading.finish(ending.reason))
        if not ending.partial:
            self._reader.add(self._who, self._reading.table() if self._reading else None)
        return {"relevance": self._final}
