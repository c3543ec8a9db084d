"""Gathers labelled trials from PASCAL tables and from recordings, which go through the pipeline."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from gazestream.core.errors import InputError
from gazestream.core.samples import Floats, to_us
from gazestream.fitting.relevance.labels import LabelTable
from gazestream.fitting.relevance.pascal import open_pascal, pascal_trials
from gazestream.fitting.relevance.trials import MIN_FIXATION_MS, Look, Trial
from gazestream.offline.analysis import AnalysedTrial, Analysis
from gazestream.offline.batch import analyse_files
from gazestream.offline.word_features import FEATURES, on_words, word_table
from gazestream.recordings.files import ReadOptions, stem
from gazestream.relevance.classes import ClassName, class_of
from gazestream.relevance.document import Preprocessing
from gazestream.relevance.model import FOUND


@dataclass
class Corpus:
    """`left_out` counts trials by cause; `notes` are for the user."""

    trials: list[Trial] = field(default_factory=list)
    preprocessing: Preprocessing = field(default_factory=lambda: Preprocessing(MIN_FIXATION_MS))
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


def gather(
    paths: Sequence[Path],
    reading: ReadOptions,
    labels: Path | None = None,
    groups: Sequence[str] = (),
    two_classes: bool = False,
    **options: Any,
) -> Corpus:
    """`groups` names the columns to keep for holding out. `options` are those of `analyse_files`."""
    for path, count in Counter(path.resolve() for path in paths).items():
        if count > 1:
            raise InputError(f"{path} is named {count} times; its trials would be tested on themselves")
    corpus, recordings = Corpus(), []
    for path in paths:
        if (table := open_pascal(path)) is None:
            recordings.append(path)
        else:
            corpus.trials += pascal_trials(table, groups, options.get("end_reason") or FOUND)
    if labels and not recordings:
        raise InputError("--labels is for recordings; a PASCAL table has its labels in its `label` column")
    label_table = LabelTable(labels, groups) if labels else None
    for path, analysis in analyse_files(recordings, reading, **options):
        _add_recording(corpus, path, analysis, label_table)

    usable = [trial for trial in corpus.trials if any(name in trial.labels for name in trial.sentences)]
    corpus.left_out["no label on a sentence that was read"] += len(corpus.trials) - len(usable)
    corpus.trials = [_merge_correct(trial) for trial in usable] if two_classes else usable
    if causes := ", ".join(f"{count} ({cause})" for cause, count in corpus.left_out.items() if count):
        corpus.notes.append(f"trials left out: {causes}")
    if label_table and (unused := label_table.unused()):
        corpus.notes.append(
            f"trials in --labels that match no usable trial: {len(unused)}, first at {unused[0]}"
        )
    if not usable:
        remedy = (
            "send `labels` with trial.end or give --labels, with participants and trials named as recorded"
        )
        raise InputError("; ".join(["no trial has both reading and labels", *corpus.notes, remedy]))
    return corpus


def _merge_correct(trial: Trial) -> Trial:
    labels: dict[str, ClassName] = {n: "relevant" if c == "correct" else c for n, c in trial.labels.items()}
    return replace(trial, labels=labels)


def _add_recording(corpus: Corpus, path: Path, analysis: Analysis, label_table: LabelTable | None) -> None:
    preprocessing = Preprocessing(MIN_FIXATION_MS, analysis.settings.detector, analysis.settings.lines)
    if corpus.preprocessing.detector and preprocessing != corpus.preprocessing:
        raise InputError(
            f"{path} was recorded with another detector or line method than the files before it; "
            "choose for all with --detector and --lines"
        )
    corpus.preprocessing = preprocessing
    corpus.notes += [f"{path}: {note}" for note in analysis.summary["notes"]]
    for number, analysed in enumerate(analysis.trials):
        result, looks = analysed.result, _looks(analysed)
        if result.excluded:
            corpus.left_out[result.excluded] += 1
            continue
        texts = {
            s.name: " ".join(w.text for w in s.words)
            for _, shown in analysed.layouts
            for s in shown.sentences
        }
        written = result.labels or {}
        # Trials with the same sentences are one item, unless the experiment says otherwise.
        groups = {"trial": f"{path}: {number}", "file": str(path), "item": "\n".join(sorted(texts.values()))}
        groups |= {key: value for key in ("item", "participant") if (value := getattr(result, key))}
        if label_table:
            later, further = label_table.take(path, result.participant or stem(path), result.trial, texts)
            written, groups = {**written, **later}, groups | further
        try:
            labels = {name: class_of(label) for name, label in written.items()}
        except InputError as error:
            raise InputError(f"{path}, trial {result.trial!r}: {error}; --labels can replace it") from None
        if looks:
            corpus.trials.append(Trial(looks, labels, result.reason, groups, _means(analysed)))
        else:
            corpus.left_out["no fixation on a word" if texts else "no sentences; give --layout"] += 1


def _looks(trial: AnalysedTrial) -> list[Look]:
    looks = []
    for place, layout, sentence, word in on_words(trial):
        fixation = trial.fixations[place]
        duration_us = to_us(fixation.end_s) - to_us(fixation.start_s)
        if duration_us >= MIN_FIXATION_MS * 1000:
            looks.append(
                Look(sentence.name, word, duration_us, fixation.end_s - trial.result.start_s, layout)
            )
    return looks


def _means(trial: AnalysedTrial) -> dict[str, Floats]:
    means = word_table([trial]).select("sentence", *FEATURES).group_by("sentence").mean()
    return dict(zip(means["sentence"], np.asarray(means.select(FEATURES).to_numpy(), float), strict=True))
