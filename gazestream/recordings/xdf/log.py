"""The records of a recording's log, which turn the tracker's own stream into the pipeline's input.

A record refers only to the chunk of samples just before it, so a stretch of one file can go on in another.
"""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gazestream.core.inputs import Calibration, Entry, LayoutUpdate, Note, TrialStart
from gazestream.core.samples import Floats, Ints, Samples
from gazestream.lsl.channels import ABSENT, ChannelMap
from gazestream.recordings.xdf import format as xdf
from gazestream.recordings.xdf.layouts import LayoutPacker


class Mapping(msgspec.Struct, frozen=True):
    """How the tracker's channels give gaze. Each eye has the channels of x, y, pupil and validity, or -1."""

    eyes: tuple[tuple[int, int, int, int], ...]
    scale: tuple[float, float]
    valid: tuple[float, float]

    @classmethod
    def of(cls, channels: ChannelMap) -> "Mapping":
        low, high = channels.valid_range
        return cls(channels.eyes, channels.scale, (low, min(high, 1e308)))  # JSON has no infinity.

    def gaze(self, raw: NDArray[Any]) -> Floats:
        """This rule is a part of the format, so it stays as it is whatever the live decoder comes to do."""
        gaze = np.full((len(raw), len(self.eyes), 3), np.nan)
        for eye, (x, y, pupil, valid) in enumerate(self.eyes):
            gaze[:, eye, 0], gaze[:, eye, 1] = raw[:, x], raw[:, y]
            if pupil != ABSENT:
                gaze[:, eye, 2] = raw[:, pupil]
            if valid != ABSENT:
                gaze[~((self.valid[0] <= raw[:, valid]) & (raw[:, valid] <= self.valid[1])), eye] = np.nan
        with np.errstate(all="ignore"):
            gaze[:, :, :2] *= self.scale
        return gaze


class Input(msgspec.Struct, omit_defaults=True):
    """The samples that the pipeline took: the rows of the chunk before by `mapping`, or else `gaze` itself.

    `times` are each sample's microseconds less those of its row's stamp, as differences from the last one's.
    """

    eyes: int
    times: bytes
    row: tuple[str, int] | None = None
    mapping: Mapping | None = None
    gaze: bytes | None = None


class Logged(msgspec.Struct, omit_defaults=True):
    """A note that comes `after` so many of its record's samples. With `fault`, it made the pipeline fail."""

    after: int
    note: Note
    layout: bytes | None = None
    fault: bool = False


class Validated(msgspec.Struct, frozen=True):
    """The validation in force on a stream, for a restart. A new one has no `participant` yet."""

    stream: str | None
    simulated: bool
    participant: str | None
    calibration: Calibration


class Record(msgspec.Struct, omit_defaults=True):
    """What happened in a fraction of a second."""

    validated: Validated | None = None
    input: Input | None = None
    notes: list[Logged] = []


decode_record = msgspec.json.Decoder(Record).decode


def pack_samples(samples: Samples, raw: NDArray[Any], stamps_s: Floats, mapping: Mapping | None) -> Input:
    """Gaze is stored again only where the tracker's rows do not give it exactly."""
    eyes = samples.gaze.shape[1]
    if mapping and len(raw) and np.array_equal(mapping.gaze(raw), samples.gaze, equal_nan=True):
        times = _deflate(np.diff(samples.t_us - _microseconds(stamps_s), prepend=0))
        return Input(eyes, times, (raw.dtype.name, raw.shape[1]), mapping)
    return Input(eyes, _deflate(np.diff(samples.t_us, prepend=0)), gaze=_deflate(samples.gaze))


def _unpack_samples(packed: Input, chunk: bytes) -> Samples:
    t_us = np.frombuffer(zlib.decompress(packed.times), np.int64).cumsum()
    if packed.mapping and packed.row:
        rows = np.frombuffer(chunk, xdf.row_type(*packed.row), offset=xdf.SAMPLES_HEAD)
        return Samples(t_us + _microseconds(rows["t_s"]), packed.mapping.gaze(rows["values"]))
    gaze = np.frombuffer(zlib.decompress(packed.gaze or b"")).reshape(len(t_us), packed.eyes, 3)
    return Samples(t_us, gaze.copy())


def _microseconds(stamps_s: Floats) -> Ints:
    t_us: Ints = np.rint(np.where(np.abs(stamps_s) < 1e12, stamps_s, 0) * 1e6).astype(np.int64)
    return t_us


def _deflate(values: NDArray[Any]) -> bytes:
    return zlib.compress(values.tobytes(), 1)


def records(file: BinaryIO, chunks: Iterable[xdf.Chunk]) -> Iterator[tuple[Record, Samples | None]]:
    """Each record of the log, with its samples."""
    rows = b""
    for chunk in chunks:
        if chunk.tag != xdf.SAMPLES or chunk.stream == xdf.EVENTS_STREAM:
            continue
        if chunk.stream != xdf.LOG_STREAM:
            rows = chunk.read(file)
            continue
        for record in map(decode_record, xdf.texts_in(chunk.read(file))):
            yield record, _unpack_samples(record.input, rows) if record.input else None


def entries(log: Iterable[tuple[Record, Samples | None]]) -> Iterator[Entry]:
    """The pipeline's input in its order, less the notes that made it fail."""
    packer = LayoutPacker()
    for record, samples in log:
        done = 0
        for logged in record.notes:
            if samples and logged.after > done:
                yield samples[done : logged.after]
                done = logged.after
            note = logged.note
            if isinstance(note, TrialStart):
                packer = LayoutPacker()
            if logged.layout and isinstance(note, TrialStart | LayoutUpdate):
                note = replace(note, layout=packer.unpack(logged.layout))
            if not logged.fault:
                yield note
        if samples and done < len(samples):
            yield samples[done:]
