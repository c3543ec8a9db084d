"""Analyses many files, on all cores when there is enough to do."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from gazestream.core.errors import GazestreamError, InputError
from gazestream.core.options import AnalysisOptions
from gazestream.offline.analysis import Analysis, analyse
from gazestream.offline.inputs import Inputs, find_files, reading_from
from gazestream.offline.selection import Selection
from gazestream.pipeline.configuration import choices_from, resolve
from gazestream.recordings.files import ReadOptions, read_recording, stem

T = TypeVar("T")

_BYTES_PER_WORKER = 50 * 2**20  # About the work that pays for starting a process.


def analyse_file(
    path: Path, reading: ReadOptions, choices: dict[str, Any], selection: Selection | None = None
) -> Analysis:
    recording = read_recording(path, reading)
    try:
        return analyse(recording, resolve(recording.settings, choices), selection, stem(path))
    except GazestreamError as error:
        raise InputError(f"{path}: {error}") from None


def analyse_files(
    paths: Sequence[Path], reading: ReadOptions = ReadOptions(), **options: Any
) -> Iterator[tuple[Path, Analysis]]:
    """Each file's analysis, in order. `options` are those of `configuration.choices_from`."""
    work = partial(analyse_file, reading=reading, choices=choices_from(**options))
    return zip(paths, map_files(work, paths), strict=True)


def analyse_inputs(inputs: Inputs, options: AnalysisOptions) -> Iterator[tuple[Path, Analysis]]:
    """The analysis of each file that the inputs name, in order."""
    paths, selection = find_files(inputs), Selection(options)
    work = partial(
        analyse_file, reading=reading_from(options), choices=choices_from(**options), selection=selection
    )
    used: set[str] = set()
    for path, analysis in zip(paths, map_files(work, paths), strict=True):
        used |= analysis.selected_by
        yield path, analysis
    selection.check_used(used)


def map_files(work: Callable[[Path], T], paths: Sequence[Path]) -> Iterator[T]:
    size = sum(path.stat().st_size * (8 if path.suffix == ".gz" else 1) for path in paths if path.is_file())
    workers = min(len(paths), os.cpu_count() or 1, size // _BYTES_PER_WORKER)
    if workers < 2:
        yield from map(work, paths)
        return
    # Spawned, since polars' threads do not survive a fork.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(work, paths)
