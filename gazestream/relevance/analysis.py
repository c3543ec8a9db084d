"""Relevance as an analysis: each sentence's class, during the trial and at its end."""

from typing import Any

from gazestream.core.analysis import Analysis, Ending, TrialAnalysis
from gazestream.core.events import FixationEnd, Relevance
from gazestream.core.inputs import TrialStart
from gazestream.core.layout import Layout
from gazestream.core.samples import Screen, to_us
from gazestream.core.settings import Settings
from gazestream.relevance.model import Model, Reading, load_model, shipped_document


class RelevanceAnalysis(Analysis):
    """Gives `relevance` messages, and the result's `relevance`."""

    live_only = True
    final_message = True
    result_fields = ("relevance",)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._model = load_model(settings.model or shipped_document())

    def start(self, start: TrialStart, screen: Screen) -> TrialAnalysis:
        return _TrialRelevance(start, self._model)


class _TrialRelevance(TrialAnalysis):
    def __init__(self, start: TrialStart, model: Model) -> None:
        self._trial, self._model = start.trial, model
        self._reading: Reading | None = None
        self._final: Relevance | None = None
        self.layout(start.layout)

    def layout(self, layout: Layout) -> None:
        if self._reading:
            self._reading.update(layout)
        elif layout.sentences:
            self._reading = self._model.start(layout)

    def fixation(self, fixation: FixationEnd) -> bool:
        if self._reading is None or fixation.sentence is None or fixation.word is None:
            return False
        self._reading.add(fixation.sentence, fixation.word, to_us(fixation.end_s) - to_us(fixation.start_s))
        return True

    def message(self) -> Relevance | None:
        if self._final or self._reading is None:
            return self._final
        return Relevance(self._trial, self._reading.estimate())

    def end(self, ending: Ending) -> dict[str, Any]:
        if self._reading:
            self._final = Relevance(self._trial, self._reading.finish(ending.reason))
        return {"relevance": self._final}
