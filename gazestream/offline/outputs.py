"""The folders that `analyze` writes."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from gazestream.core.errors import GazestreamError
from gazestream.core.events import FixationEnd, to_json
from gazestream.offline.analysis import Analysis
from gazestream.offline.batch import analyse_file
from gazestream.offline.word_features import word_table
from gazestream.recordings.files import ReadOptions, stem
from gazestream.tables import write_csv

_COLUMN_TYPES = {"trial": pl.String, "aoi": pl.String, "sentence": pl.String}
_COLUMN_TYPES |= {"word": pl.Int64, "line": pl.Int64, "truncated": pl.Boolean}  # type: ignore[dict-item]


def folders_for(paths: Sequence[Path], out: Path) -> dict[Path, Path]:
    """A folder for each input. Inputs that share a name, in this run or an earlier one, are numbered."""
    folders: dict[Path, Path] = {}
    taken: set[str] = set()
    tried: Counter[str] = Counter()
    for path in paths:
        base = stem(path).strip(". ") or "recording"
        while path not in folders:
            tried[base] += 1
            name = base if tried[base] == 1 else f"{base}-{tried[base]}"
            if name.casefold() not in taken and _source_of(out / name) in (None, _identity(path)):
                taken.add(name.casefold())
                folders[path] = out / name
        del tried[base]
    return folders


def analyse_into(
    path: Path, folders: Mapping[Path, Path], reading: ReadOptions, choices: dict[str, Any], report: bool
) -> dict[str, Any] | str:
    """Analyse one file and write its folder. Returns the summary, or what is wrong with the file."""
    try:
        analysis = analyse_file(path, reading, choices)
    except (GazestreamError, OSError) as error:
        return str(error)
    folder = folders[path]
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(_fixation_table(analysis.fixations), folder / "fixations.csv")
    write_csv(word_table(analysis.trials), folder / "words.csv")
    with (folder / "trials.jsonl").open("wb") as file:
        file.writelines(to_json(trial.result) + b"\n" for trial in analysis.trials)
    (folder / "summary.json").write_bytes(msgspec.json.format(to_json(_summary(analysis, path))) + b"\n")
    if report:
        from gazestream.offline.report.trials import write_report

        write_report(analysis, path.name, folder / "report.html")
    else:
        (folder / "report.html").unlink(missing_ok=True)  # It would show an earlier run's results.
    return analysis.summary


def _fixation_table(fixations: list[FixationEnd]) -> pl.DataFrame:
    names = FixationEnd.__struct_fields__
    columns = {name: [getattr(fixation, name) for fixation in fixations] for name in names}
    table = pl.DataFrame(columns, {name: _COLUMN_TYPES.get(name, pl.Float64) for name in names})
    duration_ms = ((pl.col("end_s") - pl.col("start_s")) * 1000).round(3).alias("duration_ms")
    return table.select(*names[:3], duration_ms, *names[3:-1])


def _summary(analysis: Analysis, path: Path) -> dict[str, Any]:
    settings = msgspec.structs.asdict(analysis.settings)
    for name in ("model", "sr_model"):
        settings[name] = settings[name] and f"sha256:{_digest(to_json(settings[name]))}"
    facts = {"file": path.name, "file_id": _identity(path), "version": version("gazestream")}
    return analysis.summary | facts | {"screen": analysis.screen, "settings": settings}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _identity(path: Path) -> str:
    """Tells inputs apart without putting the user's folder names into results that get shared."""
    return _digest(bytes(path.resolve()))


def _source_of(folder: Path) -> object:
    try:
        return msgspec.json.decode((folder / "summary.json").read_bytes(), type=dict).get("file_id", "")
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError):
        return ""
