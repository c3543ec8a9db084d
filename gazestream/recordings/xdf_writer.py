"""Records a session to XDF. The live path only appends to buffers; a thread of its own does the rest."""

import itertools
import os
import re
import threading
from collections import deque
from collections.abc import Callable
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
from numpy.typing import NDArray

from gazestream.core.inputs import Note
from gazestream.core.samples import Floats, Samples
from gazestream.core.settings import Settings
from gazestream.lsl import script
from gazestream.lsl.description import Description
from gazestream.lsl.outlets import eye_channels
from gazestream.recordings import xdf_format as xdf
from gazestream.recordings.xdf_disk import check_folder as check_folder

SYNC_S = 0.4
MAX_UNWRITTEN_BYTES = 512 * 2**20
_VERSION = version("gazestream")


class _Stream:
    """A stream of the file, and what it has gathered since the last write."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.stamps, self.values = bytearray(), bytearray()
        self.texts: list[tuple[float, bytes]] = []
        self.stamps_in_us = False
        self.value_type: Any = np.float64
        self.count = 0
        self.span_s = (0.0, 0.0)

    def take(self) -> bytes:
        if self.texts:
            stamps_s = np.array([t_s for t_s, _ in self.texts])
            chunk = xdf.text_samples(self.number, self.texts)
        elif self.stamps:
            stamps_s = (
                np.frombuffer(self.stamps, np.int64) / 1e6
                if self.stamps_in_us
                else np.frombuffer(self.stamps)
            )
            values = np.frombuffer(self.values, self.value_type).reshape(len(stamps_s), -1)
            chunk = xdf.numeric_samples(self.number, stamps_s, values)
        else:
            return b""
        self.span_s = self.span_s[0] if self.count else float(stamps_s[0]), float(stamps_s[-1])
        self.count += len(stamps_s)
        self.stamps, self.values, self.texts = bytearray(), bytearray(), []
        return chunk

    def footer(self) -> bytes:
        fields = {
            "first_timestamp": self.span_s[0],
            "last_timestamp": self.span_s[1],
            "sample_count": self.count,
        }
        return xdf.stream_xml(xdf.STREAM_FOOTER, self.number, xdf.to_xml(fields))


class Recorder:
    """The caller holds `lock` around every call, so that each write ends between log entries.

    While the disk refuses, `problem` says why, and the data wait in memory for it to take them again.
    """

    def __init__(
        self, folder: Path, name: Callable[[], str | None], settings: Settings, lock: threading.RLock
    ) -> None:
        self.path: Path | None = None
        self.problem: str | None = None
        self._folder, self._name, self._lock = folder, name, lock
        self._began = datetime.now().astimezone()
        self._file: BinaryIO | None = None
        self._abandoned = False
        self._samples = self._notes = 0
        self._streams: list[_Stream] = []
        self._ready = [xdf.file_header(xdf.to_xml({"version": "1.0", "datetime": self._began.isoformat()}))]
        self._unwritten = bytearray()
        self._lines: deque[tuple[str, bytes]] = deque()
        facts = {
            "format": 1,
            "version": _VERSION,
            "settings": msgspec.json.encode(settings).decode(),
        }
        # The log comes first in each write, so that no sample is on disk without the notes before it.
        self._log = self._own_stream(xdf.LOG, "string", 1, {"gazestream": facts})
        self._events = self._own_stream(xdf.EVENTS, "string", 1, {})
        self._raw = self._input = _Stream(0)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def connect(self, description: Description, eyes: int) -> None:
        """Each connection has streams of its own, as its channels and rate may differ from the last one's."""
        self._raw = self._add_stream(description.xml)
        listing = {"channels": {"channel": [channel._asdict() for channel in eye_channels(eyes)]}}
        self._input = self._own_stream(xdf.INPUT, "double64", 3 * eyes, listing)
        self._input.stamps_in_us = True

    def clock_offset(self, t_s: float, offset_s: float) -> None:
        self._ready.append(xdf.clock_offset(self._raw.number, t_s - offset_s, offset_s))

    def raw(self, values: NDArray[Any], stamps_s: Floats) -> None:
        stream = self._raw
        stream.value_type = values.dtype
        stream.values += values.tobytes()
        stream.stamps += stamps_s.tobytes()

    def samples(self, samples: Samples) -> None:
        stream = self._input
        stream.values += samples.gaze.tobytes()
        stream.stamps += samples.t_us.tobytes()
        self._samples += len(samples.t_us)

    def note(self, t_s: float, note: Note) -> None:
        self._log.texts.append((t_s, script.encode(script.Placed(self._samples, self._notes, note))))
        self._notes += 1

    def event(self, t_s: float, message: bytes) -> None:
        self._events.texts.append((t_s, message))

    def beside(self, suffix: str, line: bytes) -> None:
        """Add a line to a file that has the recording's name and another suffix."""
        self._lines.append((suffix, line))

    def close(self) -> threading.Thread:
        """Returns the thread that finishes the file. Join it without holding the lock."""
        self._closing.set()
        return self._thread

    def _add_stream(self, xml: str) -> _Stream:
        stream = _Stream(len(self._streams) + 1)
        self._streams.append(stream)
        self._ready.append(xdf.stream_xml(xdf.STREAM_HEADER, stream.number, xml))
        return stream

    def _own_stream(self, kind: str, value_format: str, channels: int, desc: dict[str, Any]) -> _Stream:
        info = {"name": kind, "type": kind, "channel_count": channels, "nominal_srate": 0}
        stream = self._add_stream(xdf.to_xml(info | {"channel_format": value_format, "desc": desc}))
        self._ready.append(xdf.clock_offset(stream.number, 0, 0))  # They are on the service's clock already.
        return stream

    def _run(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(SYNC_S)
            with self._lock:
                chunks = [*self._ready, *(stream.take() for stream in self._streams)]
                self._ready = []
            if closing:
                chunks += (stream.footer() for stream in self._streams)
            if any(chunks) and not self._abandoned:
                self._unwritten += b"".join((*chunks, xdf.boundary()))
            if self._unwritten:
                self._write()
        if self._file:
            self._file.close()

    def _write(self) -> None:
        try:
            file = self._file = self._file or self._create()
            whole = file.tell()
            try:
                written = 0
                while written < len(self._unwritten):
                    written += file.write(self._unwritten[written:])
                os.fsync(file.fileno())
            except OSError:
                file.seek(whole)
                file.truncate()
                raise
            self._unwritten = bytearray()
            while self._lines and self.path:
                with self.path.with_suffix(self._lines[0][0]).open("ab") as lines:
                    lines.write(self._lines[0][1] + b"\n")
                self._lines.popleft()
        except OSError as error:
            self._abandoned = len(self._unwritten) > MAX_UNWRITTEN_BYTES
            outlook = (
                "the recording has stopped" if self._abandoned else "data wait in memory until you make room"
            )
            self.problem = f"cannot write to {self.path or self._folder} ({error.strerror}); {outlook}"
            if self._abandoned:
                self._unwritten = bytearray()
        else:
            self.problem = None

    def _create(self) -> BinaryIO:
        name = re.sub(r"[^\w-]+", "_", self._name() or "").strip("_")[:40] or "gaze"
        self._folder.mkdir(parents=True, exist_ok=True)
        for attempt in itertools.count(1):
            suffix = f"_{attempt}" if attempt > 1 else ""
            path = self._folder / f"{self._began:%Y-%m-%d_%H%M%S}_{name}{suffix}.xdf"
            try:
                file = path.open("xb", buffering=0)
            except FileExistsError:
                continue
            self.path = path
            return file
        raise AssertionError
