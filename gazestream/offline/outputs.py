"""Writes a folder of results."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import polars as pl

from gazestream.core.events import TrialResult, to_json
from gazestream.offline.analysis import Analysis
from gazestream.offline.folders import InputFile, digest
from gazestream.offline.tables import as_copy
from gazestream.tables.writing import csv_cell, write_csv, write_csv_parts

SAMPLES_FILE, REPORT_FILE, STUDY_FILE = "samples.csv", "report.html", "study.html"
_BLOCK_BYTES = 1 << 22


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

    def join_samples(self, folders: Mapping[str, Path], copies: Collection[str]) -> None:
        """Copy the samples of each input, by its label, from its folder. They may not all fit in memory."""
        with self.file(SAMPLES_FILE) as path, path.open("wb") as joined:
            for number, (label, folder) in enumerate(folders.items()):
                with (folder / SAMPLES_FILE).open("rb") as source:
                    header, cell = source.readline(), csv_cell(label) + b","
                    joined.write(b"" if number else b"file," + header)
                    for rows in _whole_rows(source):
                        joined.write(_after_cell(cell, _excluded(header, rows) if label in copies else rows))

    def write_results(self, results: Iterable[TrialResult], summary: dict[str, Any]) -> None:
        with self.file("trials.jsonl") as path, path.open("wb") as file:
            file.writelines(to_json(result) + b"\n" for result in results)
        with self.file("summary.json") as path:
            path.write_bytes(msgspec.json.format(to_json(summary)) + b"\n")


def summary_of(analysis: Analysis, file: InputFile) -> dict[str, Any]:
    settings = msgspec.structs.asdict(analysis.settings)
    for name in ("model", "sr_model"):
        settings[name] = settings[name] and f"sha256:{digest(to_json(settings[name]))}"
    facts = {"file": file.path.name, "file_id": file.file_id, "content_id": file.content_id}
    methods = {"version": version("gazestream"), "screen": analysis.screen, "settings": settings}
    return msgspec.json.decode(to_json(analysis.summary | facts | methods), type=dict[str, Any])


def _whole_rows(source: BinaryIO) -> Iterator[bytes]:
    """A CSV file in blocks. A line that ends within quotes does not end a row."""
    while block := source.read(_BLOCK_BYTES) + source.readline():
        while block.count(b'"') % 2 and (line := source.readline()):
            block += line
        yield block


def _excluded(header: bytes, rows: bytes) -> bytes:
    return as_copy(pl.read_csv(header + rows, infer_schema=False)).write_csv(include_header=False).encode()


def _after_cell(cell: bytes, rows: bytes) -> bytes:
    """Put a cell before each row. Every other piece between quotes is within a cell."""
    pieces = rows.split(b'"')
    pieces[::2] = [piece.replace(b"\n", b"\n" + cell) for piece in pieces[::2]]
    return cell + b'"'.join(pieces).removesuffix(cell)
