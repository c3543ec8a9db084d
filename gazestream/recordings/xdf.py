"""Reads XDF: the service's own recordings by their log, and any other through the live channel mapping."""

import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np

from gazestream.core.errors import GazestreamError, InputError
from gazestream.core.inputs import End, Entry, Source
from gazestream.core.samples import Samples, Screen
from gazestream.core.settings import Settings
from gazestream.lsl import script
from gazestream.lsl.channels import map_channels
from gazestream.lsl.decoding import Decoder
from gazestream.lsl.description import Description
from gazestream.recordings import xdf_format as xdf
from gazestream.recordings.recording import Recording

_Chunks = list[tuple[int, int, int, int]]


def read_xdf(path: Path, screen: Screen = Screen(), channels: Mapping[str, str] | None = None) -> Recording:
    """In a file with several gaze streams, `channels["stream"]` names the one to read."""
    with path.open("rb") as file:
        if file.read(len(xdf.MAGIC)) != xdf.MAGIC:
            raise InputError(f"{path} is not an XDF file; if it is compressed, unpack it first")
        size = path.stat().st_size
        chunks = list(xdf.chunks(file, size))
        try:
            streams = {
                stream: Description.from_xml(_read(file, start + 4, length - 4).decode(errors="replace"))
                for tag, stream, start, length in chunks
                if tag == xdf.STREAM_HEADER
            }
            if any(stream.type == xdf.LOG for stream in streams.values()):
                recording = _own(file, chunks, streams, screen)
            else:
                recording = _foreign(path, streams, screen, dict(channels or {}))
        except GazestreamError as error:
            raise InputError(f"{path}: {error}") from None
        except (ValueError, KeyError, IndexError, struct.error, RecursionError) as error:
            raise InputError(f"{path} is damaged: {error}") from None
    if unread := size - sum(chunks[-1][2:]):
        recording.notes.append(f"the last {unread:,} bytes are cut off or damaged")
    return recording


def _read(file: BinaryIO, start: int, length: int) -> bytes:
    file.seek(start)
    return file.read(max(length, 0))


def _own(file: BinaryIO, chunks: _Chunks, streams: dict[int, Description], screen: Screen) -> Recording:
    facts = next(stream.facts for stream in streams.values() if stream.type == xdf.LOG)
    if int(facts["format"]) > xdf.FORMAT_VERSION:
        raise InputError(
            f"it has format version {facts['format']}, from a newer gazestream; upgrade to read it"
        )

    def of_type(kind: str) -> list[tuple[Description, tuple[int, int]]]:
        data = (
            (streams[stream], (start, length)) for tag, stream, start, length in chunks if tag == xdf.SAMPLES
        )
        return [chunk for chunk in data if chunk[0].type == kind]

    notes = [script.decode(text) for _, span in of_type(xdf.LOG) for text in xdf.texts_in(_read(file, *span))]
    inputs = [(xdf.row_type(np.float64, len(stream.channels)), *span) for stream, span in of_type(xdf.INPUT)]
    total = sum((length - xdf.SAMPLES_HEAD) // row.itemsize for row, _, length in inputs)
    eyes = max((row["values"].shape[0] // 3 for row, _, _ in inputs), default=1)
    samples = Samples(np.empty(total, np.int64), np.full((total, eyes, 3), np.nan))
    done = 0
    for row, start, length in inputs:
        rows = np.frombuffer(_read(file, start, length), row, offset=xdf.SAMPLES_HEAD)
        gaze = rows["values"].reshape(len(rows), -1, 3)
        samples.t_us[done : done + len(rows)] = np.rint(rows["t_s"] * 1e6)
        samples.gaze[done : done + len(rows), : gaze.shape[1]] = gaze
        done += len(rows)

    log = list(_merged(samples, [placed for placed in notes if placed.after <= total], screen))
    first_screen = next((entry.screen for entry in log if isinstance(entry, Source)), screen)
    closed = bool(notes) and isinstance(notes[-1].note, End)
    remarks = [] if closed else ["the recording was not closed: the service was killed or is still running"]
    return Recording(log, first_screen, remarks, msgspec.json.decode(facts["settings"], type=Settings))


def _merged(samples: Samples, notes: list[script.Placed], screen: Screen) -> Iterator[Entry]:
    done = 0
    for placed in notes:
        if placed.after > done:
            yield samples[done : placed.after]
            done = placed.after
        if isinstance(placed.note, Source):
            yield Source(placed.note.screen.overridden_by(screen))
        elif not isinstance(placed.note, End):
            yield placed.note
    if done < len(samples):
        yield samples[done:]


def _foreign(
    path: Path, streams: dict[int, Description], screen: Screen, user_map: dict[str, str]
) -> Recording:
    import pyxdf

    name = user_map.pop("stream", None)
    found = [key for key, stream in streams.items() if (stream.name == name if name else stream.is_gaze)]
    if len(found) != 1:
        listing = ", ".join(f"{stream.name!r} ({stream.type})" for stream in streams.values()) or "none"
        problem = "several gaze streams" if found else f"no stream {name!r}" if name else "no gaze stream"
        raise InputError(f"{problem}; its streams are {listing}. Choose one with --channels stream=NAME")
    channels = map_channels(streams[found[0]], screen, user_map)
    # Dejittering would spread the samples over their gaps.
    (stream,), _ = pyxdf.load_xdf(path, select_streams=found, dejitter_timestamps=False)
    raw = np.ascontiguousarray(stream["time_series"], np.float64)
    if not len(raw):
        raise InputError(f"stream {streams[found[0]].name!r} has no samples")
    return Recording([Decoder(channels).decode(raw, stream["time_stamps"])], channels.screen)
