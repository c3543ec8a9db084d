"""One self-contained HTML file with the dashboard's views of every trial."""

import base64
import html
import re
import zlib
from importlib.resources import files
from pathlib import Path
from string import Template

from msgspec.structs import replace

from gazestream.core.events import TrialResult, to_json
from gazestream.offline.analysis import AnalysedTrial, Analysis

_ASSETS = files("gazestream.offline.report") / "assets"
_IMPORT = re.compile(r'^import [^;]+ from "\./([^"]+)";\n', re.MULTILINE)
_LISTED = ("trial", "participant", "start_s", "end_s", "correct", "excluded")


def write_report(analysis: Analysis, title: str, path: Path) -> None:
    """Each trial is shown with its participant's mean SR as it stood at the end of the recording."""
    parts = _Parts()
    results = [trial.result for trial in analysis.trials]
    latest = {_pool(result): result.participant_sr for result in results if result.participant_sr}
    means = {pool: parts.add(mean) for pool, mean in latest.items()}
    trials = [
        {
            "result": {field: getattr(trial.result, field) for field in _LISTED},
            "details": parts.add(_details(trial, parts)),
            "mean": means.get(_pool(trial.result)),
        }
        for trial in analysis.trials
    ]
    data = {
        "summary": analysis.summary,
        "screen": analysis.screen,
        "detector": analysis.settings.detector,
        "fixations": len(analysis.fixations),
        "trials": trials,
        "parts": list(parts.numbers),
    }
    page = Template(_asset("report.html")).substitute(
        title=html.escape(title),
        style=_asset("theme.css") + _asset("views.css"),
        # Without a "<", nothing in the data can end its script element.
        data=to_json(data).decode().replace("<", "\\u003c"),
        script=_bundle("report.js", set()),
    )
    path.write_text(page, encoding="utf-8", errors="replace")


class _Parts:
    """Compressed JSON documents, which the page unpacks on demand. A repeated layout is stored once."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def add(self, document: object) -> int:
        packed = base64.b64encode(zlib.compress(to_json(document), level=3)).decode()
        return self.numbers.setdefault(packed, len(self.numbers))


def _pool(result: TrialResult) -> tuple[str | None, frozenset[str]]:
    """Trials share a mean SR if they share the participant and the areas."""
    return result.participant, frozenset(result.participant_sr.aois if result.participant_sr else ())


def _details(trial: AnalysedTrial, parts: _Parts) -> dict[str, object]:
    return {
        "result": replace(trial.result, participant_sr=None),
        "fixations": trial.fixations,
        "layouts": [(t_s, parts.add(layout)) for t_s, layout in trial.layouts],
    }


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _bundle(name: str, included: set[str]) -> str:
    """A module with each import replaced by the module that it names, the first time that it is named."""
    if name in included:
        return ""
    included.add(name)
    return _IMPORT.sub(lambda match: _bundle(match[1], included), _asset(name))
