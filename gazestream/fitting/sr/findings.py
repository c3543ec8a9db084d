"""A fit's findings as text, for the terminal and the report."""

from collections import Counter
from statistics import mean, median, stdev

import msgspec

from gazestream.core.errors import listed
from gazestream.fitting.sr.accuracy import Row
from gazestream.fitting.sr.search import BOUNDS
from gazestream.fitting.sr.study import Study

MODEL_COLUMNS = ("Model", "R2", "cv r2", "cv r", "cv 1-SSE/SST", "cv RMSE")

_VARIANTS = {
    "keep_repeats": "repeats kept",
    "decay": "a decaying learning rate",
    "standard": "the standard SR",
    "ica": "ICA",
}


def score_text(value: float) -> str:
    """Scores come in any unit: shares, counts or milliseconds."""
    return f"{value:.2f}" if abs(value) >= 1 else f"{value:#.3g}"


def model_cells(row: Row) -> list[str]:
    if row.accuracy is None:
        return [row.model, f"needs {row.needs}"]
    *shares, rmse = msgspec.structs.astuple(row.accuracy)
    return [row.model, *(f"{share:.2f}" for share in shares), score_text(rmse)]


def _parameter(study: Study, name: str) -> str:
    in_folds = [getattr(fold.fit.learning, name) for fold in study.folds]
    value = getattr(study.fit.learning, name)
    return f"{name} {value:.3f} (folds: {mean(in_folds):.3f}, SD {stdev(in_folds):.3f})"


def summary(study: Study) -> list[str]:
    cohort, learning, test = study.cohort, study.fit.learning, study.permutation
    lengths = [len(visits) for own in study.visits for visits in own]
    variants = "".join(f", {words}" for name, words in _VARIANTS.items() if getattr(study.method, name))
    sentences = [
        f"{len(cohort.participants)} participants, {len(lengths)} trials, AOIs {listed(cohort.areas)}.",
        f"Median {'clipped ' if study.method.clip else ''}scanpath: {median(lengths):g} visits.",
        f"Fitted with {_parameter(study, 'alpha')}, {_parameter(study, 'gamma')}{variants}.",
        f"Held out: r = {study.accuracy.cv_r:.2f}, 1 - SSE/SST = {study.accuracy.cv_q2:.2f}.",
        f"Permutation test, with alpha and gamma from a grid: held-out r = {test.grid_cv_r:.2f}, "
        f"p = {test.p:.3g} ({len(test.null_cv_r)} shuffles).",
    ]
    if test.p > 0.05 or study.accuracy.cv_q2 <= 0:
        sentences.append("These data do not show that the model predicts scores; do not rely on it.")
    for name in ("alpha", "gamma"):
        if not BOUNDS[0] + 0.005 < getattr(learning, name) < BOUNDS[1] - 0.005:
            sentences.append(f"Note: {name} ended at a limit of the search, {BOUNDS[0]} to {BOUNDS[1]}.")
    if causes := Counter(trial.cause for trial in cohort.observations.left_out):
        sentences.append(
            f"Trials left out: {', '.join(f'{count} {cause}' for cause, count in causes.items())}."
        )
    return sentences + [f"Note: {note}" for note in cohort.observations.notes]


def as_text(study: Study) -> str:
    rows = [list(MODEL_COLUMNS), *map(model_cells, study.table)]
    model_width, widths = max(len(row[0]) for row in rows), [max(len(name), 5) for name in MODEL_COLUMNS[1:]]
    table = ["  ".join([model.ljust(model_width), *map(str.rjust, cells, widths)]) for model, *cells in rows]
    return "\n".join([*table, "", *summary(study)])
