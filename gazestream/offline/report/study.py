"""One page for a whole study, which shows who and what to exclude."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

import polars as pl

from gazestream.offline.report.page import Parts, write_page

_SHOWN = (
    "participant",
    "trial",
    "item",
    "excluded",
    "note",
    "loss",
    "accuracy_deg",
    "accuracy_px",
    "off_layout",
)


def write_study(trials: pl.DataFrame, reports: Mapping[str, str], path: Path) -> None:
    """`trials` is the joined table. `reports` has each `file`'s report, relative to the page's folder."""
    only_report = next(iter(reports.values())) if len(reports) == 1 else None
    rows = []
    for row in trials.iter_rows(named=True):
        report = reports.get(row.get("file", ""), only_report)
        link = report and f"./{quote(report, errors='replace')}#{row.get('trial_index', '')}"
        rows.append({column: row.get(column) for column in _SHOWN} | {"report": link})
    parts = Parts()
    write_page(path, "The whole study", "study.js", ["views", "study"], {"trials": parts.add(rows)}, parts)
