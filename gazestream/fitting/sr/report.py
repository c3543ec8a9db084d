"""What a fit leaves in its folder: the model, the numbers and one self-contained HTML report."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import msgspec

from gazestream.core.events import to_json
from gazestream.fitting.sr import figures
from gazestream.fitting.sr.findings import MODEL_COLUMNS, model_cells, score_text, summary
from gazestream.fitting.sr.study import Study

RESULTS_VERSION = 1


def _participants(study: Study) -> list[dict[str, Any]]:
    fitted, held_out = study.fitted, study.held_out
    return [
        {
            "participant": name,
            "trials": len(study.visits[person]),
            "score": study.cohort.scores[person],
            "fitted": fitted[person],
            "held_out": held_out[person],
            "fold_alpha": study.folds[person].fit.learning.alpha,
            "fold_gamma": study.folds[person].fit.learning.gamma,
            "projections": study.fit.regression.basis.projections[:, person],
        }
        for person, name in enumerate(study.cohort.participants)
    ]


def _results(study: Study) -> dict[str, Any]:
    learning, regression = study.fit
    return {
        "format": "gazestream-sr-results",
        "version": RESULTS_VERSION,
        "method": study.method,
        "alpha": learning.alpha,
        "gamma": learning.gamma,
        "components": [
            {"rank": rank + 1, "r2": share}
            for rank, share in zip(regression.ranks, regression.shares, strict=True)
        ],
        "models": study.table,
        "participants": _participants(study),
        "left_out": [trial._asdict() for trial in study.cohort.observations.left_out],
        "permutation": study.permutation,
    }


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The last cell of a short row spans the rest."""
    lines = ["".join(f"<th>{escape(cell)}</th>" for cell in header)]
    for *cells, last in rows:
        span = f' colspan="{rest}"' if (rest := len(header) - len(cells)) > 1 else ""
        lines.append("".join(f"<td>{escape(cell)}</td>" for cell in cells) + f"<td{span}>{escape(last)}</td>")
    return "<table>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"


def _page(study: Study) -> str:
    images = {
        draw.__name__: "data:image/svg+xml;base64," + base64.b64encode(figures.svg(draw, study)).decode()
        for draw in (figures.components, figures.strategies, figures.validation)
    }
    people = [
        [
            name,
            str(trials),
            f"{score:g}",
            score_text(fitted),
            score_text(held_out),
            f"{alpha:.3f}",
            f"{gamma:.3f}",
        ]
        for name, trials, score, fitted, held_out, alpha, gamma, _ in map(dict.values, _participants(study))
    ]
    left_out = [(name or "", trial, cause) for name, trial, cause in study.cohort.observations.left_out]
    listing = _table(("Participant", "Trial", "Cause"), left_out)
    return Template((files("gazestream.fitting.sr") / "report.html").read_text("utf-8")).substitute(
        images,
        summary="\n".join(f"<p>{escape(sentence)}</p>" for sentence in summary(study)),
        key=escape(figures.key(study.cohort.areas)),
        models=_table(MODEL_COLUMNS, map(model_cells, study.table)),
        participants=_table(
            ("Participant", "Trials", "Score", "Fitted", "Held out", "Alpha", "Gamma"), people
        ),
        left_out=f"<details open><summary>Trials left out</summary>{listing}</details>" if left_out else "",
        version=version("gazestream"),
    )


def write_results(study: Study, folder: Path) -> None:
    for name, content in (("model.json", study.document()), ("results.json", _results(study))):
        (folder / name).write_bytes(msgspec.json.format(to_json(content), indent=1) + b"\n")
    (folder / "report.html").write_text(_page(study), "utf-8", "replace")
