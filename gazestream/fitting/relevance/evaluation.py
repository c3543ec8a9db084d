"""Cross-validates models beside two controls. Each fold refits and reselects everything."""

from collections import defaultdict
from collections.abc import Sequence
from typing import get_args

import numpy as np
from msgspec import Struct
from scipy.special import logit
from threadpoolctl import threadpool_limits

from gazestream.core.errors import InputError
from gazestream.core.samples import Floats, Ints
from gazestream.fitting.distinct import LeftOut
from gazestream.fitting.options import FOLDS, EvaluatedMethod
from gazestream.fitting.output import Progress, silently
from gazestream.fitting.relevance import measures
from gazestream.fitting.relevance.findings import as_text
from gazestream.fitting.relevance.heads import base_rate
from gazestream.fitting.relevance.judges import (
    DwellControl,
    Judge,
    Judgement,
    LayoutControl,
    LdaJudge,
    ModelJudge,
    moments_of,
)
from gazestream.fitting.relevance.measures import Gain, Period, Predictions, Result
from gazestream.fitting.relevance.selection import assign_folds
from gazestream.fitting.relevance.sources import Corpus
from gazestream.fitting.relevance.training import Training, classes_in
from gazestream.fitting.relevance.trials import UNLABELLED, LabelledTrial
from gazestream.relevance.classes import ClassName
from gazestream.relevance.model import FOUND, Model

USUAL_METHODS: tuple[EvaluatedMethod, ...] = tuple(m for m in get_args(EvaluatedMethod) if m != "portable")
GIVEN = "model"
"""The row of a model that was given, and is not refitted."""
CONTROLS = ("layout", "dwell")

# The row that McNemar's test compares a method with, as in the paper. Without that row it is the majority.
_TESTED_AGAINST = {
    "hmm-maxclass": "lda",
    "hmm-loglin": "lda",
    "discriminative": "hmm-loglin",
    "context": "discriminative",
}


class HeldOut(Struct):
    """The figures when trials are held out by one `group`.

    `methods` has a row for each method and control. `gains` compares the `main` method with each control, and
    `over_time` follows it through the trial.
    """

    group: str
    folds: int
    main: str
    methods: dict[str, Result]
    gains: dict[str, Gain]
    over_time: list[Period]


class Evaluation(Struct):
    """How well relevance is predicted for trials that a model has not seen. Print it for the tables."""

    classes: list[ClassName]
    trials: int
    unread: int
    held_out: list[HeldOut]
    left_out: list[LeftOut]
    notes: list[str]

    def __str__(self) -> str:
        return as_text(self)


def cross_validate(
    corpus: Corpus,
    groups: dict[str, str],
    methods: Sequence[EvaluatedMethod] = USUAL_METHODS,
    folds: int = FOLDS,
    model: Model | None = None,
    progress: Progress = silently,
) -> Evaluation:
    """`groups` maps each group to hold out by to the user's name for it; by default, the paper's two.

    A given `model` is scored as it is, beside the methods and controls.
    """
    if model and list(model.classes) != classes_in(corpus.trials):
        corpus = corpus.in_two_classes()
    trials, classes = corpus.trials, classes_in(corpus.trials)
    usual = [group for group in ("item", "participant") if _fault(trials, group) is None] or ["trial"]
    held_out = []
    for group, name in (groups or {group: group for group in usual}).items():
        if fault := _fault(trials, group):
            others = [other for other in trials[0].groups if _fault(trials, other) is None]
            remedy = (
                f"--group can be {', '.join(others)} or a column of the table" if others else "add trials"
            )
            raise InputError(f"cannot hold out by {name!r}: {fault}; {remedy}")
        fold_of = assign_folds([trial.groups[group] for trial in trials], folds)
        count = int(fold_of.max()) + 1
        table = _Table(corpus, classes, [m for m in get_args(EvaluatedMethod) if m in methods], model)
        # On matrices this small, BLAS threads only wait for each other: on a busy machine, for minutes.
        with threadpool_limits(1):
            for fold in progress(range(count), f"Holding out by {name}", count):
                table.add_fold(fold, fold_of)
        held_out.append(table.summary(name, count))
    unread = sum(len(trial.unread) for trial in trials)
    return Evaluation(classes, len(trials), unread, held_out, corpus.left_out, corpus.notes)


def _fault(trials: Sequence[LabelledTrial], group: str) -> str | None:
    if lacking := sum(group not in trial.groups for trial in trials):
        return f"{lacking} of the {len(trials)} trials have none"
    return "all trials have the same" if len({trial.groups[group] for trial in trials}) < 2 else None


class _Table:
    """Collects each row's predictions, fold by fold."""

    def __init__(
        self, corpus: Corpus, classes: list[ClassName], methods: list[EvaluatedMethod], model: Model | None
    ) -> None:
        self._corpus, self._classes, self._methods, self._model = corpus, classes, methods, model
        self._main = GIVEN if model else methods[-1]
        self._any_found = any(trial.reason == FOUND for trial in corpus.trials)
        # Taken from all trials. With even classes, a fold's own majority would always be the wrong guess.
        labels = np.concatenate([trial.class_numbers(classes, list(trial.labels)) for trial in corpus.trials])
        self._shares = np.bincount(labels, minlength=len(classes)) / len(labels)
        self._rows: defaultdict[str, list[Predictions]] = defaultdict(list)
        self._fold, self._base_rate = 0, 0.5

    def add_fold(self, fold: int, fold_of: Ints) -> None:
        training = [trial for trial, f in zip(self._corpus.trials, fold_of, strict=True) if f != fold]
        if not any(name in trial.labels for trial in training for name in trial.read):
            raise InputError("without the trials held out, no labelled sentence was read; add trials")
        if len({label == "irrelevant" for trial in training for label in trial.labels.values()}) < 2:
            raise InputError(
                "all the relevant sentences, or all the irrelevant ones, are in trials that are held out "
                "together; label more trials, or choose another --group"
            )
        self._fold, self._base_rate = fold, base_rate(training)
        layout, judges = LayoutControl(training, self._classes), self._judges(training)
        for n in np.flatnonzero(fold_of == fold):
            self._add_end(self._corpus.trials[n], layout, judges)
            if self._corpus.trials[n].read:
                self._add_mid_trial(self._corpus.trials[n], layout, judges)

    def _judges(self, training: list[LabelledTrial]) -> dict[str, Judge]:
        classes = self._classes
        judges: dict[str, Judge] = {"dwell": DwellControl(training, classes)}
        if self._methods:
            fitting = Training(training, classes, self._corpus.preprocessing)
        for method in self._methods:
            if method == "lda":
                judges[method] = LdaJudge(training, classes)
            else:
                judges[method] = ModelJudge(Model(fitting.fit(method)), len(classes))
        if self._model:
            judges[GIVEN] = ModelJudge(self._model, len(classes))
        return judges

    def _add_end(self, trial: LabelledTrial, layout: LayoutControl, judges: dict[str, Judge]) -> None:
        names = [*trial.read, *trial.unread]
        truth = trial.class_numbers(self._classes, names)
        self._add("majority", self._majority(len(names)), truth)
        self._add("layout", layout.judge(trial, names), truth)
        endings = [(row, judge, trial.reason) for row, judge in judges.items()]
        if self._any_found:
            other_reason = None if trial.reason == FOUND else trial.reason
            endings.append((f"{self._main}-no-cue", judges[self._main], other_reason))
        for row, judge, reason in endings:
            self._add(row, judge.at_end(trial, reason) if trial.read else self._majority(0), truth)

    def _add_mid_trial(self, trial: LabelledTrial, layout: LayoutControl, judges: dict[str, Judge]) -> None:
        numbers = trial.class_numbers(self._classes)
        if isinstance(novote := judges.get("hmm-novote"), ModelJudge):
            sentences, judgement = novote.viewings(trial)
            self._add("hmm-novote-viewings", judgement, numbers[sentences])
        if not isinstance(judges[self._main], ModelJudge):
            return
        moments = moments_of(trial)
        truth = numbers[moments.sentences]
        p, labels = layout.judge(trial, trial.read)
        self._add("majority-live", self._majority(len(truth)), truth, moments.t_s)
        self._add("layout-live", (p[moments.sentences], labels[moments.sentences]), truth, moments.t_s)
        for row in ("dwell", self._main):
            if isinstance(judge := judges[row], ModelJudge | DwellControl):
                self._add(f"{row}-live", judge.live(trial, moments), truth, moments.t_s)

    def _majority(self, count: int) -> Judgement:
        return np.tile(self._shares, (count, 1)), np.full(count, self._shares.argmax())

    def _add(self, row: str, judgement: Judgement, truth: Ints, t_s: Floats | None = None) -> None:
        """Sentences of `truth` beyond the judgement were not read: they are irrelevant, and rank last."""
        p, labels = judgement
        rank = logit(np.clip(1 - p[:, 0], 1e-12, 1 - 1e-12))
        # A fold's base rate is low just when its held-out items' is high, which would bias a pooled AUC.
        if not row.startswith(("majority", GIVEN)):
            rank -= logit(self._base_rate)
        if unread := len(truth) - len(labels):
            p = np.concatenate([p, np.zeros((unread, p.shape[1]))])
            labels, rank = np.append(labels, [0] * unread), np.append(rank, [-np.inf] * unread)
        times_s = np.zeros(len(truth)) if t_s is None else t_s
        predictions = Predictions(p, labels, rank, truth, np.full(len(truth), self._fold), times_s)
        self._rows[row].append(predictions.only(truth != UNLABELLED))

    def summary(self, group: str, folds: int) -> HeldOut:
        rows = {row: Predictions.joined(parts) for row, parts in self._rows.items()}
        results = {}
        for row, ours in rows.items():
            test = None
            if row != "majority" and not row.endswith(("-live", "-viewings")):
                other = _TESTED_AGAINST[row] if _TESTED_AGAINST.get(row) in rows else "majority"
                test = measures.mcnemar(ours, rows[other], other)
            results[row] = measures.result(ours, self._classes, test)
        gains = {c: gain for c in CONTROLS if (gain := measures.gain(rows[self._main], rows[c]))}
        live = {row: predictions for row, predictions in rows.items() if row.endswith("-live")}
        periods = measures.over_time(live, f"{self._main}-live", "majority-live") if live else []
        return HeldOut(group, folds, self._main, results, gains, periods)
