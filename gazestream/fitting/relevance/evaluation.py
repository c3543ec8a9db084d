"""Cross-validates every model. Each fold refits and reselects everything, then runs the code that serves."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
from msgspec import Struct
from threadpoolctl import threadpool_limits

from gazestream.core.errors import InputError
from gazestream.core.events import SentenceRelevance
from gazestream.fitting.relevance.lda import Lda
from gazestream.fitting.relevance.measures import Period, Predictions, Result, mcnemar, over_time, result
from gazestream.fitting.relevance.selection import deal
from gazestream.fitting.relevance.sources import Corpus
from gazestream.fitting.relevance.training import Training, classes_in, count_classes
from gazestream.fitting.relevance.trials import Trial
from gazestream.relevance.classes import ClassName
from gazestream.relevance.document import Method
from gazestream.relevance.model import FOUND, Model

MAX_FOLDS = 50
_VOTED: tuple[Method, ...] = ("hmm-maxclass", "hmm-loglin", "discriminative")
# The rows in their order, each with the row that McNemar's test compares it with.
_ROWS = {
    "majority": None,
    "lda": "majority",
    "hmm-novote": None,
    "hmm-maxclass": "lda",
    "hmm-loglin": "lda",
    "discriminative": "hmm-loglin",
    "context": "discriminative",
    "context-no-cue": "majority",
    "majority-live": None,
    "context-live": None,
}

Progress: TypeAlias = Callable[[Sequence[int], str], Iterable[int]]
_Judgement: TypeAlias = tuple[str, str, Sequence[float], float]
"""A row of the table, a sentence, its class probabilities and the time into the trial."""


class HeldOut(Struct):
    """`methods` is table 1's column for this `group`; `over_time` is of the context model, mid-trial."""

    group: str
    folds: int
    methods: dict[str, Result]
    over_time: list[Period]


class Evaluation(Struct):
    classes: list[ClassName]
    trials: int
    held_out: list[HeldOut]
    notes: list[str]


def cross_validate(
    corpus: Corpus, groups: dict[str, str], progress: Progress = lambda folds, title: folds
) -> Evaluation:
    """`groups` maps each group to hold out by to the user's name for it; by default, the paper's two."""
    trials, classes = corpus.trials, classes_in(corpus.trials)
    usual = [group for group in ("item", "participant") if _fault(trials, group) is None] or ["trial"]
    groups = groups or {group: group for group in usual}
    for group, name in groups.items():
        if fault := _fault(trials, group):
            others = [other for other in trials[0].groups if _fault(trials, other) is None]
            remedy = (
                f"--group can be {', '.join(others)} or a column of the table" if others else "add trials"
            )
            raise InputError(f"cannot hold out by {name!r}: {fault}; {remedy}")
    held_out = [_hold_out(corpus, classes, group, name, progress) for group, name in groups.items()]
    return Evaluation(classes, len(trials), held_out, corpus.notes)


def _fault(trials: Sequence[Trial], group: str) -> str | None:
    if lacking := sum(group not in trial.groups for trial in trials):
        return f"{lacking} of the {len(trials)} trials have none"
    return "all trials have the same" if len({trial.groups[group] for trial in trials}) < 2 else None


def _hold_out(corpus: Corpus, classes: list[ClassName], group: str, name: str, progress: Progress) -> HeldOut:
    folds = deal([trial.groups[group] for trial in corpus.trials], MAX_FOLDS)
    count = int(folds.max()) + 1
    rows: defaultdict[str, list[tuple[float, ...]]] = defaultdict(list)
    for fold in progress(range(count), f"Holding out by {name}"):
        judge = _Judge([t for t, f in zip(corpus.trials, folds, strict=True) if f != fold], classes, corpus)
        for trial in (corpus.trials[n] for n in np.flatnonzero(folds == fold)):
            truth = {s: classes.index(trial.labels[s]) for s in trial.sentences if s in trial.labels}
            for row, sentence, p, t_s in judge.judge(trial):
                if sentence in truth:
                    rows[row].append((truth[sentence], fold, t_s, *p))
    if not any(trial.reason == FOUND for trial in corpus.trials):
        del rows["context-no-cue"]
    tables = {row: np.array(rows[row]) for row in _ROWS if row in rows}
    predictions = {
        row: Predictions(t[:, 3:], t[:, 0].astype(np.int64), t[:, 1].astype(np.int64), t[:, 2])
        for row, t in tables.items()
    }
    methods = {}
    for row, ours in predictions.items():
        test = mcnemar(ours, predictions[other], other) if (other := _ROWS[row]) else None
        methods[row] = result(ours, list(classes), test)
    return HeldOut(name, count, methods, over_time(predictions["context-live"], predictions["majority-live"]))


class _Judge:
    """All the models of one fold."""

    def __init__(self, trials: Sequence[Trial], classes: list[ClassName], corpus: Corpus) -> None:
        training = Training(trials, classes, corpus.preprocessing)
        methods: tuple[Method, ...] = ("context", "hmm-novote", *_VOTED)
        self._models = {method: Model(training.fit(method)) for method in methods}
        with threadpool_limits(1):
            self._lda = Lda(trials, classes)
        # Taken from all trials. With even classes, a fold's own majority would always be the wrong guess.
        counts = count_classes(corpus.trials, classes)
        self._shares = (counts / counts.sum()).tolist()

    def judge(self, trial: Trial) -> Iterator[_Judgement]:
        end_s = trial.looks[-1].end_s
        for name, p in zip(trial.sentences, self._lda.predict(trial).tolist(), strict=True):
            yield "majority", name, self._shares, end_s
            yield "lda", name, p, end_s
        yield from self._viewings(trial)
        for method in _VOTED:
            reading = self._models[method].start(trial.looks[0].layout)
            trial.play(reading)
            yield from _judgements(method, reading.finish(trial.reason), end_s, trial)
        reading = self._models["context"].start(trial.looks[0].layout)
        for look in trial.replay(reading, trial.stride):
            for judgement in _judgements("context-live", reading.estimate(), look.end_s):
                yield judgement
                yield "majority-live", judgement[1], self._shares, look.end_s
        yield from _judgements("context", reading.finish(trial.reason), end_s, trial)
        no_cue = None if trial.reason == FOUND else trial.reason
        yield from _judgements("context-no-cue", reading.finish(no_cue), end_s, trial)

    def _viewings(self, trial: Trial) -> Iterator[_Judgement]:
        """Without voting, each viewing is judged on its own, as soon as it is over."""
        reading = self._models["hmm-novote"].start(trial.looks[0].layout)
        viewed = trial.looks[0].sentence
        for look in trial.replay(reading):
            if look.sentence != viewed:
                # Unlike `estimate`, `finish` also has a sentence that has just left the screen.
                sentences = [s for s in reading.finish(None) if s.name == viewed]
                yield from _judgements("hmm-novote", sentences, look.end_s)
                viewed = look.sentence
        sentences = [s for s in reading.finish(trial.reason) if s.name == viewed]
        yield from _judgements("hmm-novote", sentences, trial.looks[-1].end_s)


def _judgements(
    row: str, sentences: list[SentenceRelevance], t_s: float, in_order_of: Trial | None = None
) -> Iterator[_Judgement]:
    """McNemar's test pairs the rows of two methods, so at a trial's end all list its sentences alike."""
    read = {s.name: list(s.p.values()) for s in sentences if s.p}
    return ((row, name, read[name], t_s) for name in (in_order_of.sentences if in_order_of else read))
