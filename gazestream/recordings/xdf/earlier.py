"""What a running service needs from recordings that have ended, without reading their samples."""

import os
from pathlib import Path
from typing import BinaryIO

from gazestream.core.inputs import Note, TrialStart
from gazestream.recordings.xdf import disk as xdf_disk
from gazestream.recordings.xdf import format as xdf
from gazestream.recordings.xdf.log import Record, Validated, decode_record
from gazestream.recordings.xdf.recorder import Recorder


def is_closed(path: Path) -> bool:
    with path.open("rb") as file:
        return any(chunk.tag == xdf.STREAM_FOOTER for chunk in _chunks(file))


def last_validation(path: Path) -> Validated | None:
    record = _last_record(path, b'{"validated":')
    return record.validated if record else None


def last_start(path: Path) -> tuple[TrialStart, Validated] | None:
    """The last trial that a client started, less a large layout, and the validation at that time."""
    record = _last_record(path, b'{"validated":', b'"type":"trial.start"')
    if record and record.validated:
        for logged in reversed(record.notes):
            if isinstance(logged.note, TrialStart):
                return logged.note, record.validated
    return None


def add_note(path: Path, note: Note, now_s: float) -> None:
    """After the last whole chunk, since a crash may have left half of one."""
    recorder = Recorder()
    recorder.note(note)
    with path.open("rb+", buffering=0) as file:
        file.truncate(_chunks(file)[-1].end)
        xdf_disk.append(file, recorder.cut(now_s).data)


def _chunks(file: BinaryIO) -> list[xdf.Chunk]:
    return list(xdf.chunks(file, file.seek(0, os.SEEK_END)))


def _last_record(path: Path, *having: bytes) -> Record | None:
    with path.open("rb") as file:
        for chunk in reversed(_chunks(file)):
            if (chunk.tag, chunk.stream) == (xdf.SAMPLES, xdf.LOG_STREAM):
                content = chunk.read(file)
                if all(text in content for text in having):
                    return decode_record(next(iter(xdf.texts_in(content))))
    return None
