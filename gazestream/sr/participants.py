"""Each participant's running mean SR, and the score that a model predicts from it."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from gazestream.core.errors import InputError
from gazestream.core.events import ParticipantSr, Score
from gazestream.core.inputs import Resume, Review, TrialStart
from gazestream.core.samples import Floats
from gazestream.core.settings import Settings
from gazestream.sr.model import ScoreModel
from gazestream.sr.scanpaths import numbered
from gazestream.sr.successor import Learning, scanpath_sr

MAX_LEFT_OUT = 100
"""Every result repeats the list of trials left out, so only the latest are kept."""
_REVIEWABLE = 1000
"""So many of the latest trials can still be marked as bad."""

_Person: TypeAlias = tuple[str | None, str | None]
"""A study and a participant."""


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

    def add(self, scanpath: Sequence[str], times: int = 1) -> None:
        """With `times` -1, take a trial out again."""
        self.trials += times
        self._shown += times * scanpath_sr(numbered(scanpath, self._areas), len(self._areas), self._learning)
        if self._model:
            self._scored += times * self._model.sr(scanpath)

    def matrix(self, areas: Sequence[str]) -> Floats:
        order = numbered(areas, self._areas)
        return self._shown.take(order, 0).take(order, 1) / max(self.trials, 1)

    def score(self) -> Score | None:
        if self._model is None or not self.trials:
            return None
        return self._model.score(self._scored / self.trials, self.trials)


@dataclass
class _Reviewable:
    trial_id: str | None
    trial: str
    person: _Person
    mean: _Mean
    scanpath: Sequence[str]
    bad: bool


class Participants:
    """Keeps a mean for each study, participant and set of areas. Areas match by name, in any order."""

    def __init__(self, settings: Settings) -> None:
        self._learning = Learning(settings.alpha, settings.gamma)
        self._model = None if settings.sr_model is None else ScoreModel(settings.sr_model)
        self._keep_repeats = settings.keep_repeats
        self._means: dict[tuple[_Person, frozenset[str]], _Mean] = {}
        self._latest: deque[_Reviewable] = deque(maxlen=_REVIEWABLE)
        self._left_out: dict[_Person, deque[tuple[str, str]]] = defaultdict(
            lambda: deque(maxlen=MAX_LEFT_OUT)
        )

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
        self, start: TrialStart, areas: Sequence[str], scanpath: Sequence[str], excluded: str | None
    ) -> ParticipantSr:
        """Take a finished trial. `excluded` is the cause for which it stays out of the mean."""
        person = start.study, start.participant
        mean = self._mean(person, areas)
        if excluded or not scanpath:
            self._left_out[person].append((start.trial, excluded or "empty"))
        else:
            mean.add(scanpath)
        if scanpath and excluded in (None, "bad"):
            self._latest.append(
                _Reviewable(start.trial_id, start.trial, person, mean, scanpath, bool(excluded))
            )
        return ParticipantSr(
            list(areas), mean.matrix(areas), mean.trials, list(self._left_out[person]), mean.score()
        )

    def preview(self, start: TrialStart, areas: Sequence[str]) -> ParticipantSr:
        """The mean as it stands, for a trial whose samples are not all in."""
        person = start.study, start.participant
        mean, left_out = self._mean(person, areas), [*self._left_out[person], (start.trial, "partial")]
        return ParticipantSr(list(areas), mean.matrix(areas), mean.trials, left_out, mean.score())

    def resume(self, resume: Resume) -> None:
        """Add the trials that counted in earlier sessions."""
        person = resume.study, resume.participant
        for trial in resume.trials:
            if trial.scanpath and set(trial.scanpath) <= set(trial.areas):
                mean = self._mean(person, trial.areas)
                mean.add(trial.scanpath)
                if trial.trial_id:
                    self._latest.append(_Reviewable(trial.trial_id, "", person, mean, trial.scanpath, False))

    def review(self, review: Review) -> None:
        """Take a bad trial out of its mean, or put it back."""
        for past in reversed(self._latest):
            by_name = (past.person[1], past.trial) == (review.participant, review.trial)
            if past.trial_id == review.trial_id and (review.trial_id or by_name):
                left_out, entry = self._left_out[past.person], (review.trial, "bad")
                if review.bad and not past.bad:
                    past.mean.add(past.scanpath, -1)
                    left_out.append(entry)
                elif past.bad and not review.bad:
                    past.mean.add(past.scanpath)
                    if entry in left_out:
                        left_out.remove(entry)
                past.bad = review.bad
                return

    def _mean(self, person: _Person, areas: Sequence[str]) -> _Mean:
        key = person, frozenset(areas)
        if key not in self._means:
            self._means[key] = _Mean(areas, self._learning, self._model)
        return self._means[key]
