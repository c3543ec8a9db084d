"""What `doctor` finds out about the LSL streams in reach. It needs no numba, like the drivers."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pylsl

from gazestream.commands.findings import Finding
from gazestream.core.errors import GazestreamError
from gazestream.core.samples import Floats, Screen
from gazestream.lsl.channels import map_channels
from gazestream.lsl.config import SCOPE_HINTS, configure, own_configuration
from gazestream.lsl.description import Description
from gazestream.lsl.inlet import Inlet, describe

_SEARCH_S = 1.5
_LISTEN_S = 1.0
_RATE_TOLERANCE = 0.1
_OLDEST_S, _EARLIEST_S = 1.0, -0.01


def examine_lsl(lab: bool, screen: Screen, channels: dict[str, str]) -> Iterator[Finding]:
    if (file := own_configuration()) and (mistake := _mistake_in(file)):
        yield Finding(
            "mend", f"{file}, {mistake}, so LSL ignores the file and would search the whole network"
        )
        return
    hint = SCOPE_HINTS[configure(lab)]
    found = sorted(pylsl.resolve_streams(_SEARCH_S), key=lambda info: (info.name(), info.hostname()))
    yield Finding("ok", f"{hint} It is in {file}." if file else hint)
    with ThreadPoolExecutor(16) as pool:
        for findings in pool.map(lambda info: list(_examine_stream(info, screen, channels)), found):
            yield from findings
    names = Counter(info.name() for info in found if _is_gaze(info))
    if not names:
        yield Finding("note", "No gaze stream found. Start 'gazestream driver' or 'gazestream simulate'.")
    elif len(names) > 1:
        yield Finding("note", "There are several gaze streams; choose with 'serve --stream NAME'.")
    for name, count in names.items():
        if count > 1:
            yield Finding("mend", f"{count} gaze streams are named {name!r}; stop or rename all but one")


def _mistake_in(file: Path) -> str | None:
    """liblsl's reader knows only [sections], key = value and comments that start with ';'."""
    section, keys = "", set()
    for number, line in enumerate(file.read_text(errors="replace").splitlines(), 1):
        if not line.strip() or line.startswith(";"):
            continue
        if heading := re.match(r"\s*\[(.*)\]", line):
            section = heading[1]
            continue
        key, _, value = (part.strip() for part in line.partition("="))
        if not key or not value:
            return f"line {number}, is not key = value (comments start with ';' in the first column)"
        if (section, key) in keys:
            return f"line {number}, repeats {key}"
        keys.add((section, key))
    return None


def _is_gaze(info: pylsl.StreamInfo) -> bool:
    return bool(info.type().lower() == "gaze")


def _examine_stream(info: pylsl.StreamInfo, screen: Screen, channels: dict[str, str]) -> Iterator[Finding]:
    rate = f"{info.nominal_srate():g} Hz" if info.nominal_srate() else "irregular"
    title = f"{info.name()!r} on {info.hostname()}: {info.type()}, {rate}, channels: {info.channel_count()}"
    yield Finding("ok", title)
    if not _is_gaze(info):
        return
    try:
        description = describe(info)
        yield from _examine_description(description, screen, channels)
        if "replay" in description.facts:
            yield Finding("note", "a replay; not listened to, since that would start it", 1)
        else:
            yield from _examine_timing(description, *_listen(info))
    except GazestreamError as error:
        yield Finding("mend", f"{error}; check the firewall (TCP and UDP from port 16572 up)", 1)


def _examine_description(
    description: Description, screen: Screen, channels: dict[str, str]
) -> Iterator[Finding]:
    if "simulated" in description.facts:
        yield Finding("note", "simulated: this is not a participant's gaze", 1)
    try:
        found = map_channels(description, screen, channels)
    except GazestreamError as error:
        yield Finding("mend", str(error), 1)
        return
    size = "{:g}x{:g} pixels".format(*found.screen.size_px) if found.screen.size_px else "unknown size"
    eyes = "one eye" if len(found.eyes) == 1 else "two eyes"
    yield Finding("ok", f"{eyes}, found by {found.how}; a screen of {size}", 1)
    if found.screen.px_per_deg is None:
        yield Finding("note", "no degrees: give --screen-px, --screen-mm and --distance-mm to have them", 1)
    else:
        yield Finding("ok", f"{found.screen.px_per_deg:.1f} pixels a degree", 1)


def _listen(info: pylsl.StreamInfo) -> tuple[Floats, float, float]:
    """A second's stamps, the stream's clock offset, and the age of the sample that came soonest."""
    inlet = Inlet(info, 10_000)
    offset_s = inlet.clock_offset_s()
    inlet.open()
    stamps_s: list[float] = []
    age_s = np.inf
    end_s = time.monotonic() + _LISTEN_S
    while time.monotonic() < end_s:
        if chunk := inlet.pull(0.1):
            stamps_s += chunk[1].tolist()
            age_s = min(age_s, pylsl.local_clock() - offset_s - stamps_s[-1])
    return np.array(stamps_s), offset_s, age_s


def _examine_timing(
    description: Description, stamps_s: Floats, offset_s: float, age_s: float
) -> Iterator[Finding]:
    if len(stamps_s) < 2:
        if "pauses" in description.facts:
            yield Finding("note", "no samples, as is usual between trials; try again while it records", 1)
        else:
            yield Finding("mend", "no samples; check that the tracker is connected and tracking", 1)
        return
    steps_s = np.diff(stamps_s)
    steps_s = steps_s[(steps_s >= 0) & (steps_s < 0.2)]  # without pauses and jumps
    rate_hz = len(steps_s) / steps_s.sum() if steps_s.any() else 0.0
    yield Finding("ok", f"measured {rate_hz:.0f} Hz; clock offset {offset_s:+.3f} s", 1)
    if description.rate_hz and abs(rate_hz / description.rate_hz - 1) > _RATE_TOLERANCE:
        yield Finding(
            "note", f"it claims {description.rate_hz:g} Hz: it drops samples or misstates its rate", 1
        )
    if _EARLIEST_S < age_s < _OLDEST_S:
        yield Finding("ok", f"samples arrive {age_s * 1e3:.1f} ms after their stamps at best", 1)
    else:
        yield Finding(
            "mend",
            f"its stamps are {abs(age_s):.2f} s {'behind' if age_s > 0 else 'ahead of'} its LSL clock, "
            "so they cannot be aligned with other streams; have its publisher stamp with local_clock()",
            1,
        )
