"""What judges a held-out trial: a model, the paper's LDA, or a control.

A judge gives the probabilities and labels of the sentences that were read, in the order of `trial.read`.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Protocol, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from gazestream.core.samples import Floats, Ints
from gazestream.fitting.relevance.heads import Example, Recipe, example_from, fit_head
from gazestream.fitting.relevance.lda import Lda
from gazestream.fitting.relevance.trials import LabelledTrial
from gazestream.relevance.classes import ClassName
from gazestream.relevance.context import RELATIVE
from gazestream.relevance.model import Model, load_model, shipped_document
from gazestream.relevance.visits import MOVE, RETURN, SENTENCE, UNKNOWN

Judgement: TypeAlias = tuple[Floats, Ints]
"""Class probabilities, and the number of the label, for some sentences."""

# Thins the moments of a long trial with many sentences, so that memory grows no faster than the trial.
_ROWS_PER_TRIAL = 2000
_SINGLE_PLACES = 12
# Smaller gains from a single place do not carry over to other items, and would weaken the control.
_PLAIN_GAIN = 0.01


class Moments(NamedTuple):
    """When a trial is judged mid-trial: after these `visits`. The others are by row of the judgement."""

    visits: Ints
    sentences: Ints
    t_s: Floats


def moments_of(trial: LabelledTrial) -> Moments:
    """After every visit, all the sentences read by then."""
    visits = trial.moments(max(_ROWS_PER_TRIAL // len(trial.read), 1))
    counts = np.maximum.accumulate(trial.visits[:, SENTENCE]).astype(int)[visits] + 1
    sentences = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    return Moments(visits, sentences, np.repeat(trial.times_s[visits], counts))


class Judge(Protocol):
    """Judges a trial in which something was read."""

    def at_end(self, trial: LabelledTrial, reason: str | None) -> Judgement: ...


class ModelJudge:
    """A model, run by the code that serves it. Its classes are merged into `classes` if they are more."""

    def __init__(self, model: Model, classes: int) -> None:
        self._model, self._classes = model, classes

    def at_end(self, trial: LabelledTrial, reason: str | None) -> Judgement:
        head, move = self._model.ending(reason)
        return self._merged(*head.judge(trial.features_at_end(self._model, move)))

    def live(self, trial: LabelledTrial, moments: Moments) -> Judgement:
        features = np.concatenate(list(trial.features_after(self._model, moments.visits)))
        return self._merged(*self._model.live.judge(features))

    def viewings(self, trial: LabelledTrial) -> tuple[Ints, Judgement]:
        """Each viewing's sentence, and the judgement of it as soon as the viewing is over."""
        ends = np.flatnonzero(trial.visits[:, MOVE] >= RETURN)
        sentences = trial.visits[ends, SENTENCE].astype(int)
        afterwards = [
            *trial.features_after(self._model, ends[:-1] + 1),
            trial.features_at_end(self._model, self._model.ending(trial.reason)[1]),
        ]
        features = np.array([rows[sentence] for rows, sentence in zip(afterwards, sentences, strict=True)])
        return sentences, self._model.live.judge(features)

    def _merged(self, p: Floats, labels: Ints) -> Judgement:
        if p.shape[1] == self._classes:
            return p, labels
        return np.column_stack([p[:, 0], 1 - p[:, 0]]), np.minimum(labels, 1)


class LdaJudge:
    """The paper's baseline."""

    def __init__(self, trials: Sequence[LabelledTrial], classes: Sequence[ClassName]) -> None:
        self._lda = Lda(trials, classes)

    def at_end(self, trial: LabelledTrial, reason: str | None) -> Judgement:
        p = self._lda.predict(trial)
        return p, p.argmax(axis=1)


class LayoutControl:
    """No gaze at all: a regression on a sentence's size, its share of the text and its place.

    It also has single places and curves where they plainly help, as the answer may always be third.
    """

    def __init__(self, trials: Sequence[LabelledTrial], classes: Sequence[ClassName]) -> None:
        examples = [
            Example(trial, self._features(trial), trial.class_numbers(classes, list(trial.sizes)))
            for trial in trials
        ]
        recipe = Recipe(range(4), min_gain=_PLAIN_GAIN)
        self._head = fit_head(examples, len(classes), (recipe, recipe))

    def judge(self, trial: LabelledTrial, names: Sequence[str]) -> Judgement:
        places = {name: place for place, name in enumerate(trial.sizes)}
        return self._head.judge(self._features(trial)[[places[name] for name in names]])

    @staticmethod
    def _features(trial: LabelledTrial) -> Floats:
        sizes = np.array(list(trial.sizes.values()), float)
        places = np.arange(len(sizes))
        depths = (places + 0.5) / len(sizes)
        log_sizes = np.log(sizes)
        always = log_sizes, sizes / sizes.sum(), np.log1p(places), depths
        curves = (log_sizes - log_sizes.mean()) ** 2, (depths - 0.5) ** 2
        extremes = sizes == sizes.max(), sizes == sizes.min(), places == places[-1], places == places[-1] - 1
        single_places = np.equal.outer(places, range(_SINGLE_PLACES))
        return np.column_stack([*always, *curves, *extremes, single_places, np.ones(len(sizes))])


class DwellControl:
    """Dwell alone: a regression on log time per word, less that of the reader's other sentences."""

    def __init__(self, trials: Sequence[LabelledTrial], classes: Sequence[ClassName]) -> None:
        examples = [example_from(trial, [_dwell(trial).at_end], classes) for trial in trials if trial.read]
        recipe = Recipe([0], selects=False)
        self._head = fit_head(examples, len(classes), (recipe, recipe))

    def at_end(self, trial: LabelledTrial, reason: str | None) -> Judgement:
        return self._head.judge(_dwell(trial).at_end)

    def live(self, trial: LabelledTrial, moments: Moments) -> Judgement:
        return self._head.judge(_dwell(trial).live)


class _Dwell(NamedTuple):
    """A trial's feature `time` and the constant, at its end and at its `moments_of`."""

    at_end: Floats
    live: Floats


_DWELL_OF: WeakKeyDictionary[LabelledTrial, _Dwell] = WeakKeyDictionary()


def _dwell(trial: LabelledTrial) -> _Dwell:
    """No weight bears on it, so any context model can measure it, and the folds share it."""
    if trial not in _DWELL_OF:
        model, columns = _measuring_model(), [RELATIVE.index("time"), -1]
        live = np.concatenate(list(trial.features_after(model, moments_of(trial).visits)))
        _DWELL_OF[trial] = _Dwell(trial.features_at_end(model, UNKNOWN)[:, columns], live[:, columns])
    return _DWELL_OF[trial]


@cache
def _measuring_model() -> Model:
    return load_model(shipped_document())
