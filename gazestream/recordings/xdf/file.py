"""One recording on disk. Its own thread writes it, so that no disk can hold up the gaze."""

import logging
import math
import os
import shutil
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, NamedTuple

from gazestream.core.settings import Settings
from gazestream.recordings.xdf import disk
from gazestream.recordings.xdf.recorder import Block, Span, footers, opening

log = logging.getLogger("gazestream")

MAX_UNWRITTEN_BYTES = 512 * 2**20
_LOOK_S = 0.2
_PATIENCE_S = 120.0
_MOVE_S = 300.0
"""A file that is deleted within this long of being read has been moved to another disk."""


class Position(NamedTuple):
    """A place between two blocks of a file, and what the file holds up to there."""

    size: int
    spans: dict[int, Span]


class Handover(NamedTuple):
    """A file ends at `keep`. From `given` on, its blocks are in `successor`.

    Those between belong to neither participant, and get a file of their own that starts with `first`.
    The blocks in `staying`, by where they lie, are the last participant's all the same.
    """

    keep: Position
    given: Position
    first: Block
    staying: dict[int, Block]
    successor: "RecordingFile"


class RecordingFile:
    """Takes blocks from one thread. While the disk refuses, `problem` says why, and they wait in memory.

    Once the file is `gone` from its place, nothing more is written to it.
    """

    def __init__(self, folder: Path, label: str, settings: Settings) -> None:
        self.label = label
        """Follows the time in the file's name. It may change until there are lines beside the file."""
        self.path: Path | None = None
        self.problem: str | None = None
        self.gone = False
        self.free_bytes: int | None = None
        self.written = self.synced = self.lost = 0
        self._folder, self._settings = folder, settings
        self._began = datetime.now().astimezone()
        self._opening = opening(settings, self._began)
        self.position = Position(len(self._opening), {})
        self._unwritten = deque([self._opening])
        self._lines: deque[tuple[str, bytes]] = deque()
        self._file: BinaryIO | None = None
        self._named: str | None = None
        self._accessed_ns = self._read_size = 0
        self._read_s = -math.inf
        self._deleted = False
        self._syncer = ThreadPoolExecutor(1, "recorder sync")
        self._syncing: Future[None] | None = None
        self._handover: Handover | None = None
        self._awaited = 0
        self._again: Sequence[Block] = ()
        self._substitute: RecordingFile | None = None
        self._has_lines = self._closing = self._last_try = self._saved = False
        self._wake, self._progress = threading.Event(), threading.Condition()
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def append(self, *blocks: Block) -> None:
        for block in blocks:
            self._queue(block)
        self._wake.set()

    def _queue(self, block: Block) -> None:
        data, spans = block.data, dict(self.position.spans)
        if self.lost or self.position.size - self.written > MAX_UNWRITTEN_BYTES:
            self.lost += len(data)
            return
        if block.connection and block.connection.stream not in spans:
            data = block.connection.header + data
            spans[block.connection.stream] = Span(0, 0.0, 0.0)
        for stream, span in block.spans.items():
            before = spans.get(stream)
            if before and before.samples:
                span = Span(before.samples + span.samples, before.first_s, span.last_s)
            spans[stream] = span
        self.position = Position(self.position.size + len(data), spans)
        self._unwritten.append(data)
        self._lines.extend(block.lines)

    @property
    def copied(self) -> int:
        """The most that a copy can have: what was there when the file was read, if that was just now."""
        return self._read_size if time.monotonic() - self._read_s < _MOVE_S else self.written

    @property
    def saved(self) -> int:
        """How much need not be recorded again. A file that is deleted without being read is being erased."""
        return self.copied if self._deleted else self.written

    def wait_until_written(self, timeout_s: float) -> None:
        """Return when the system has all blocks, so that they survive a kill, or when it cannot take them."""
        with self._progress:
            self._progress.wait_for(lambda: self.problem or self.gone or not self._waiting, timeout_s)

    def close(self, again: Sequence[Block] = (), handover: Handover | None = None) -> None:
        """Finish in the background. If the file is gone before all is written, `again` makes a new one."""
        self._again, self._handover = again, handover
        self._awaited = handover.successor.position.size if handover else 0
        self._closing = True
        self._wake.set()

    @property
    def done(self) -> bool:
        """Whether the file is closed, and nothing was lost."""
        return self._saved and not self.lost and (self._substitute is None or self._substitute.done)

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def finish(self) -> str | None:
        """Wait for a closing file. What its folder refuses goes to another. Returns what was lost, if any."""
        self._last_try = True
        self._wake.set()
        self._thread.join(_PATIENCE_S)
        if self._substitute:
            return self._substitute.finish()
        if self.done:
            return None
        lost = self.lost + (0 if self._saved else self.position.size - self.written)
        results = 0 if self._saved else len(self._lines)
        return (
            f"{lost / 1e6:.2f} MB of the recording {self.path or self._stem}, with {results} of its trials' "
            f"results, could not be written anywhere ({self.problem or 'the disk does not answer'})"
        )

    # The file's own thread

    @property
    def _waiting(self) -> bool:
        return bool(self._unwritten or self._lines)

    @property
    def _stem(self) -> str:
        return f"{self._began:%Y-%m-%d_%H%M%S}_{self.label}"

    def _run(self) -> None:
        while not self._saved:
            self._wake.wait(_LOOK_S)
            self._wake.clear()
            closing, last_try = self._closing, self._last_try
            try:
                self._step(closing, last_try)
                self.problem = (
                    "the disk was full for too long, and recording has stopped" if self.lost else None
                )
            except Exception as error:  # The thread must live to tell of it, whatever it is.
                cause = error.strerror if isinstance(error, OSError) else repr(error)
                self.problem = f"cannot write to {self._folder} ({cause})"
                if last_try:
                    self._rescue()
                    break
            finally:
                self._tell()
        self._syncer.shutdown()
        if self._file:
            with suppress(OSError):
                self._file.close()

    def _tell(self) -> None:
        with self._progress:
            self._progress.notify_all()

    def _step(self, closing: bool, last_try: bool) -> None:
        if self._file is None or self.path is None:
            self._named = self._stem
            self.path, self._file = disk.create(self._folder, self._named)
            self._accessed_ns = os.fstat(self._file.fileno()).st_atime_ns
        file = self._file
        if not self.gone:
            self._look(file, self.path)
        if self.gone:
            if closing:
                self._begin_again()
            return
        lines = len(self._lines)  # Counted first, since the label is final before a line comes.
        if self._named != (stem := self._stem) and not self._has_lines:
            with suppress(PermissionError):  # On Windows, another program has it open.
                self.path, self._named = self.path.rename(next(disk.free_paths(self._folder, stem))), stem
        self._write(file)
        self._write_lines(self.path, lines)
        self._tell()
        if closing:
            self._end(file, self.path, last_try)
            return
        if self._syncing is None or self._syncing.done():
            last, self._syncing = self._syncing, None
            if last:
                last.result()
            if self.synced < self.written:
                self._syncing = self._syncer.submit(self._sync, file)
        self.free_bytes = shutil.disk_usage(self._folder).free

    def _look(self, file: BinaryIO, path: Path) -> None:
        """Notice when another program reads the file, and when it goes."""
        there, status = disk.is_at(file, path), os.fstat(file.fileno())
        if status.st_atime_ns != self._accessed_ns:
            self._accessed_ns = status.st_atime_ns
            self._read_size, self._read_s = self.written, time.monotonic()
        self._deleted = not there and not status.st_nlink
        self.gone = not there

    def _write(self, file: BinaryIO) -> None:
        while self._unwritten:
            disk.append(file, self._unwritten[0])
            self.written += len(self._unwritten.popleft())

    def _write_lines(self, path: Path, count: int) -> None:
        for _ in range(count):
            suffix, line = self._lines[0]
            with path.with_suffix(suffix).open("ab", buffering=0) as beside:
                disk.append(beside, line + b"\n")
            self._lines.popleft()
            self._has_lines = True

    def _sync(self, file: BinaryIO) -> None:
        size = self.written
        disk.sync(file)
        self.synced = size

    def _end(self, file: BinaryIO, path: Path, last_try: bool) -> None:
        """Blocks leave this file only when they are safe in the next."""
        if handover := self._handover:
            successor = handover.successor
            if successor.synced >= self._awaited or successor.gone or successor.done:
                if handover.given.size > handover.keep.size:
                    self._save_between(file, handover)
                file.truncate(handover.keep.size)
                self.position, self.written = handover.keep, handover.keep.size
                for block in handover.staying.values():
                    self.append(Block(block.data, block.spans))
            elif not last_try:
                return
            self._handover = None
            self._write(file)
        disk.append(file, footers(self.position.spans))
        self._syncer.submit(self._sync, file).result()
        self._saved = True

    def _save_between(self, file: BinaryIO, handover: Handover) -> None:
        keep, given, first, staying, _ = handover
        skipped = {start: block for start, block in staying.items() if start < given.size}
        spans = {}
        for stream, span in given.spans.items():
            before = keep.spans.get(stream, Span(0, span.first_s, span.first_s))
            own = sum(block.spans[stream].samples for block in skipped.values() if stream in block.spans)
            if samples := span.samples - before.samples - own + (stream in first.spans):
                spans[stream] = Span(samples, before.last_s, span.last_s)
        known = first.connection and first.connection.stream in keep.spans
        header = first.connection.header if first.connection and known else b""
        stem = f"{datetime.now():%Y-%m-%d_%H%M%S}_between-participants"
        with _new_file(self._folder, stem) as (_, target):
            disk.append(target, self._opening + header + first.data)
            done = keep.size
            for start, block in skipped.items():
                disk.copy(file, done, start, target)
                done = start + len(block.data)
            disk.copy(file, done, given.size, target)
            disk.append(target, footers(spans))

    def _begin_again(self) -> None:
        needed = self._handover.keep if self._handover else self.position
        if self._again and self.saved < needed.size:
            self._substitute = RecordingFile(self._folder, self.label, self._settings)
            self._substitute.append(*self._again)
            self._substitute.close()
        self._saved = True

    def _rescue(self) -> None:
        """Save the whole recording, with the lines beside it, in the first other folder that takes it."""
        for find_folder in (Path.home, tempfile.gettempdir):
            with suppress(OSError, RuntimeError):
                folder = Path(find_folder(), "gazestream-rescued")
                folder.mkdir(0o700, exist_ok=True)  # The folder for temporary files is everybody's.
                with _new_file(folder, self._stem) as (path, target):
                    if self._file:
                        disk.copy(self._file, 0, self.written, target)
                    for data in (*self._unwritten, footers(self.position.spans)):
                        disk.append(target, data)
                    self._rescue_lines(path)
                log.warning("%s. The whole recording is saved as %s instead.", self.problem, path)
                self._saved = True
                return

    def _rescue_lines(self, path: Path) -> None:
        for beside in self._folder.glob(f"{self.path.stem}.*.jsonl") if self.path else ():
            shutil.copyfile(beside, path.with_suffix("".join(beside.suffixes)))
        for suffix, line in self._lines:
            with path.with_suffix(suffix).open("ab") as lines:
                lines.write(line + b"\n")


@contextmanager
def _new_file(folder: Path, stem: str) -> Iterator[tuple[Path, BinaryIO]]:
    """A file that ends up whole on disk, or not at all."""
    path, file = disk.create(folder, stem)
    try:
        with file:
            yield path, file
            disk.sync(file)
    except OSError:
        path.unlink(missing_ok=True)
        raise
