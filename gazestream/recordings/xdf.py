"""Reads XDF: the service's own recordings by their log, and any other through the live channel mapping."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from gazestream.core.errors import InputError
from gazestream.core.samples import Screen
from gazestream.lsl.channels import map_channels
from gazestream.lsl.decoding import Decoder
from gazestream.lsl.description import Description
from gazestream.recordings import xdf_format as xdf
from gazestream.recordings.recording import Recording
from gazestream.recordings.xdf_own import read_own, reading


def read_xdf(path: Path, screen: Screen = Screen(), channels: Mapping[str, str] | None = None) -> Recording:
    """In a file with several gaze streams, `channels["stream"]` names the one to read."""
    with reading(path) as file:
        if file.read(len(xdf.MAGIC)) != xdf.MAGIC:
            raise InputError("it is not an XDF file; if it is compressed, unpack it first")
        size = path.stat().st_size
        chunks = list(xdf.chunks(file, size))
        streams = {
            chunk.stream: Description.from_xml(chunk.read(file)[4:].decode(errors="replace"))
            for chunk in chunks
            if chunk.tag == xdf.STREAM_HEADER
        }
        if any(stream.type == xdf.LOG for stream in streams.values()):
            recording = read_own(path, file, chunks, streams, screen)
        else:
            recording = _foreign(path, streams, screen, dict(channels or {}))
    if unread := size - chunks[-1].end:
        recording.notes.append(f"the last {unread:,} bytes are cut off or damaged")
    return recording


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
