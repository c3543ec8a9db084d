"""Writes a folder of results."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from gazestream.core.events import to_json
from gazestream.offline.analysis import Analysis
from gazestream.offline.folders import InputFile, digest
from gazestream.tables.writing import csv_cell, write_csv, write_csv_parts

SAMPLES_FILE, REPORT_FILE, STUDY_FILE = "samples.csv", "report.html", "study.html"


class Output:
    """A folder that is being written. A file that cannot be is listed in `errors`, and stops no other."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.errors: list[str] = []

    @contextmanager
    def file(self, name: str) -> Iterator[Path]:
        path = self.folder / name
        try:
            yield path
        except PermissionError:
            self.errors.append(
                f"{path} is out of date: it is read-only, or open in a program such as Excel. "
                "Close it, and run this again"
            )
        except OSError as error:
            self.errors.append(f"{path} could not be written: {error.strerror or error}")

    def remove(self, name: str) -> None:
        """Take away a file that would show an earlier run's results."""
        with self.file(name) as path:
            path.unlink(missing_ok=True)

    def write_tables(self, tables: Mapping[str, pl.DataFrame]) -> None:
        for name, table in tables.items():
            with self.file(f"{name}.csv") as path:
                write_csv(table, path)

    def write_samples(self, parts: Iterable[pl.DataFrame]) -> None:
        with self.file(SAMPLES_FILE) as path:
            write_csv_parts(parts, path)

    def join_samples(self, folders: Mapping[str, Path]) -> None:
        """Copy the samples of each input, by its label, from its folder. They may not all fit in memory."""
        with self.file(SAMPLES_FILE) as path, path.open("wb") as joined:
            for number, (label, folder) in enumerate(folders.items()):
                with (folder / SAMPLES_FILE).open("rb") as source:
                    header = source.readline()
                    joined.write(b"" if number else b"file," + header)
                    joined.writelines(_after_cell(csv_cell(label), source))

    def write_results(self, analysis: Analysis, summary: dict[str, Any]) -> None:
        with self.file("trials.jsonl") as path, path.open("wb") as file:
            file.writelines(to_json(trial.result) + b"\n" for trial in analysis.trials)
        with self.file("summary.json") as path:
            path.write_bytes(msgspec.json.format(to_json(summary)) + b"\n")


def summary_of(analysis: Analysis, file: InputFile) -> dict[str, Any]:
    settings = msgspec.structs.asdict(analysis.settings)
    for name in ("model", "sr_model"):
        settings[name] = settings[name] and f"sha256:{digest(to_json(settings[name]))}"
    facts = {"file": file.path.name, "file_id": file.file_id, "content_id": file.content_id}
    methods = {"version": version("gazestream"), "screen": analysis.screen, "settings": settings}
    return msgspec.json.decode(to_json(analysis.summary | facts | methods), type=dict[str, Any])


def _after_cell(cell: bytes, lines: Iterable[bytes]) -> Iterator[bytes]:
    """Put a cell before each row. A line that begins within quotes continues the row before it."""
    quoted = False
    for line in lines:
        yield line if quoted else cell + b"," + line
        if b'"' in line and line.count(b'"') % 2:
            quoted = not quoted
