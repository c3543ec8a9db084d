"""Collects an EyeLink file's blocks, samples and messages, and makes a recording of them."""

import re
import statistics
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gazestream.core.errors import InputError
from gazestream.core.inputs import Break
from gazestream.core.samples import Floats, Ints, Samples, Screen, X, Y
from gazestream.recordings.assembly import Span, assemble
from gazestream.recordings.eyelink.trials import Message, find_trials
from gazestream.recordings.recording import Recording
from gazestream.recordings.repairs import blank_sentinels, restore_half_milliseconds

LEFT, RIGHT = range(2)
TOPICS = re.compile(rb"TRIALID|TRIAL_RESULT|IAREA|_COORDS|TRIAL_VAR\s+(?i:item)\s")
"""Found in every message that matters here."""

_OFFSET = re.compile(r"([+-]?\d{1,9}(?:\.\d+)?)\s+")
_COORDS = re.compile(r"(GAZE|DISPLAY)_COORDS[\s=]+" + r"[\s,]+".join([r"(-?\d{1,5}(?:\.\d*)?)"] * 4))


@dataclass
class Block:
    """The samples from START to END, of which `first` is the first's row in the file."""

    first: int
    eyes: tuple[int, ...]
    prescaler: float = 1
    px_per_deg: float | None = None


@dataclass(frozen=True)
class _Frame:
    """The coordinates of the screen's edges, from `row` on."""

    row: int
    left: float
    top: float
    right: float
    bottom: float

    @property
    def size_px(self) -> tuple[float, float]:
        """SR's software names the last pixel (1279) and PyGaze the size (1280); screens' sizes are even."""
        width, height = round(abs(self.right - self.left)), round(abs(self.bottom - self.top))
        return float(width + width % 2), float(height + height % 2)


class Contents:
    """`columns` is how many values a sample of the open block has, and 0 between blocks."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: list[str] = []
        self.blocks: list[Block] = []
        self.columns = 0
        self.count = 0
        self.rate_hz: float | None = None
        self._messages: list[Message] = []
        self._frames: dict[str, list[_Frame]] = {"GAZE": [], "DISPLAY": []}
        self._unended = 0
        # A bytearray grows in place, where joining arrays would need the memory twice.
        self._t_us = bytearray()
        self._values = bytearray()

    def begin(self, eyes: tuple[int, ...]) -> None:
        if self.columns and self.blocks[-1].first == self.count:
            self.blocks[-1].eyes = eyes
        else:
            self.interrupt()
            self.blocks.append(Block(self.count, eyes))
        self.columns = 3 * len(eyes)

    def interrupt(self) -> None:
        self._unended += self.columns > 0
        self.columns = 0

    def end(self, px_per_deg: float | None) -> None:
        if self.columns and px_per_deg is not None and 1 < px_per_deg < 1000:
            self.blocks[-1].px_per_deg = px_per_deg
        self.columns = 0

    def add_samples(self, t_us: Ints, values: Floats) -> None:
        self._t_us += t_us.data
        self._values += values.data
        self.count += len(t_us)

    def add_message(self, t_ms: float, raw: bytes, row: int) -> None:
        """A leading number says how long before its stamp the event was, as Data Viewer reads it."""
        text = raw.decode(errors="replace").strip()
        if offset := _OFFSET.match(text):
            t_ms -= float(offset[1])
            text = text[offset.end() :]
        if coords := _COORDS.match(text):
            frame = _Frame(row, *map(float, coords.groups()[1:]))
            if all(frame.size_px):
                self._frames[coords[1]].append(frame)
        else:
            self._messages.append(Message(round(t_ms * 1000), text, row))

    def recording(self) -> Recording:
        if not self.count:
            raise InputError(
                f"{self.path} has no EyeLink samples in its {len(self.blocks)} recording blocks; "
                "if it was converted with events only, convert the EDF file again with samples"
            )
        self.interrupt()
        if self._unended:
            self.notes.append(f"recording blocks without an END: {self._unended}")
        stops = [block.first for block in self.blocks[1:]] + [self.count]
        extents = [
            (block, stop) for block, stop in zip(self.blocks, stops, strict=True) if stop > block.first
        ]
        samples = Samples(np.frombuffer(self._t_us, np.int64), self._gaze(extents))
        blank_sentinels(samples.gaze)
        sizes = [self._mend(block, samples[block.first : stop]) for block, stop in extents]
        if len(set(sizes)) > 1:
            self.notes.append("the screen's size changes within the file; the first is reported")
        scales = [block.px_per_deg for block, _ in extents if block.px_per_deg]
        screen = Screen(sizes[0], measured_px_per_deg=statistics.median(scales) if scales else None)

        restarts = (np.flatnonzero(samples.t_us[1:] < samples.t_us[:-1]) + 1).tolist()
        if restarts:
            self.notes.append(f"steps back in time were read as new clocks: {len(restarts)}")
        firsts = [block.first for block, _ in extents]
        spans = find_trials(self._messages, samples.t_us, firsts, restarts, self.path, self.notes)
        breaks = {stop: Break() for _, stop in extents}
        breaks |= dict.fromkeys([*restarts, *_pauses_within(spans, firsts)], Break(new_clock=True))
        log = assemble(self.count, lambda first, stop: [samples[first:stop]], spans, breaks)
        return Recording(log, screen, self.notes, stated_rate_hz=self.rate_hz)

    def _gaze(self, extents: list[tuple[Block, int]]) -> Floats:
        """One eye, whichever it is, unless some block has both."""
        values: Floats = np.frombuffer(self._values).reshape(-1, 3)
        if len({len(block.eyes) for block, _ in extents}) == 1:
            return values.reshape(self.count, -1, 3)
        gaze = np.full((self.count, 2, 3), np.nan)
        for block, stop in extents:
            size = (stop - block.first) * len(block.eyes)
            gaze[block.first : stop, block.eyes] = values[:size].reshape(-1, len(block.eyes), 3)
            values = values[size:]
        return gaze

    def _mend(self, block: Block, samples: Samples) -> tuple[float, float] | None:
        """Bring a block to half milliseconds and to pixels from the top left. Returns its screen's size."""
        restore_half_milliseconds(samples.t_us)
        if block.prescaler != 1:
            samples.gaze[:, :, (X, Y)] /= block.prescaler
        frames = self._frames["GAZE"] or self._frames["DISPLAY"]
        if not frames:
            return None
        frame = frames[max(bisect_right(frames, block.first, key=lambda frame: frame.row) - 1, 0)]
        for axis, near, far in ((X, frame.left, frame.right), (Y, frame.top, frame.bottom)):
            if near or far < near:
                samples.gaze[:, :, axis] = (samples.gaze[:, :, axis] - near) * np.sign(far - near)
        return frame.size_px


def _pauses_within(spans: list[Span], firsts: list[int]) -> list[int]:
    """Where recording resumed within a trial, or in a file that may become one. That gap is not lost gaze."""
    if not spans:
        return firsts[1:]
    return [row for s in spans for row in firsts[bisect_right(firsts, s.first) : bisect_left(firsts, s.stop)]]
