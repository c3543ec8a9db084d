"""Each participant's running mean SR, and the score that a model predicts from it."""

from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np

from gazestream.core.errors import InputError
from gazestream.core.events import ParticipantSr, Score
from gazestream.core.inputs import PastTrial
from gazestream.core.samples import Floats
from gazestream.core.settings import Settings
from gazestream.sr.model import ScoreModel
from gazestream.sr.scanpaths import numbered
from gazestream.sr.successor import Learning, scanpath_sr

MAX_LEFT_OUT = 100
"""Every result repeats the list of trials left out, so only the latest are kept."""


class _Mean:
    """Over the trials of one participant on one set of areas.

    A model clips scanpaths and has its own parameters, so its SRs are summed apart from those shown.
    """

    def __init__(self, areas: Sequence[str], learning: Learning, model: ScoreModel | None) -> None:
        self.trials = 0
        self._areas, self._learning = list(areas), learning
        self._model = model if model and not model.mismatch(areas) else None
        self._shown = np.zeros((len(areas), len(areas)))
        self._scored = np.zeros(self._shown.shape if self._model else 0)

    def add(self, scanpath: Sequence[str]) -> None:
        self.trials += 1
        self._shown += scanpath_sr(numbered(scanpath, self._areas), len(self._areas), self._learning)
        if self._model:
            self._scored += self._model.sr(scanpath)

    def matrix(self, areas: Sequence[str]) -> Floats:
        order = numbered(areas, self._areas)
        return self._shown.take(order, 0).take(order, 1) / max(self.trials, 1)

    def score(self) -> Score | None:
        if self._model is None or not self.trials:
            return None
        return self._model.score(self._scored / self.trials, self.trials)


class Participants:
    """Areas match by name, in any order. Trials with different sets of areas have separate means."""

    def __init__(self, settings: Settings) -> None:
        self._learning = Learning(settings.alpha, settings.gamma)
        self._model = None if settings.sr_model is None else ScoreModel(settings.sr_model)
        self._keep_repeats = settings.keep_repeats
        self._means: dict[tuple[str, frozenset[str]], _Mean] = {}
        self._left_out: dict[str, deque[tuple[str, str]]] = defaultdict(lambda: deque(maxlen=MAX_LEFT_OUT))

    def check(self, areas: Sequence[str]) -> None:
        """Refuse areas that the model cannot score. A trial without any has no SR, and passes."""
        if self._model is None or not areas:
            return
        if self._model.preparation.keep_repeats and not self._keep_repeats:
            raise InputError("the SR model was fitted with repeats kept; add --keep-repeats")
        if mismatch := self._model.mismatch(areas):
            raise InputError(
                f"the layout does not match the SR model: it {mismatch}; "
                "name the AOIs as they were in fitting, or leave out --sr-model"
            )

    def add(
        self,
        participant: str,
        trial: str,
        areas: Sequence[str],
        scanpath: Sequence[str],
        excluded: str | None,
    ) -> ParticipantSr:
        """Take a finished trial. `excluded` is the cause for which it stays out of the mean."""
        mean, left_out = self._mean(participant, areas), self._left_out[participant]
        if excluded or not scanpath:
            left_out.append((trial, excluded or "empty"))
        else:
            mean.add(scanpath)
        return ParticipantSr(list(areas), mean.matrix(areas), mean.trials, list(left_out), mean.score())

    def resume(self, participant: str, trials: Sequence[PastTrial]) -> None:
        """Add the trials that counted in earlier sessions."""
        for trial in trials:
            if trial.scanpath and set(trial.scanpath) <= set(trial.areas):
                self._mean(participant, trial.areas).add(trial.scanpath)

    def _mean(self, participant: str, areas: Sequence[str]) -> _Mean:
        key = participant, frozenset(areas)
        if key not in self._means:
            self._means[key] = _Mean(areas, self._learning, self._model)
        return self._means[key]
