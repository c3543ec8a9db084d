"""Drains an EyeLink's link queue, in order and without loss."""

import math
import time
from dataclasses import replace
from typing import Any

from gazestream.core.samples import Screen
from gazestream.lsl.outlets import DEVICE_TIME, eye_channels
from gazestream_drivers.clock import ProbedClock
from gazestream_drivers.device import LOST_EYE, Batch, Format, Unavailable, log
from gazestream_drivers.eyelink_setup import Setup

_HALF_MS_FLAG = 0x0002
_WRAP_MS = 2**32
_LARGEST_VALUE = 1e7
_POLL_S, _IDLE_POLL_S = 0.0003, 0.002
_PAUSE_S = 0.02
_ASK_EVERY_S = 1.0
_CHANNELS = (*eye_channels(2), DEVICE_TIME)


class LinkQueue:
    """One connection's data. Both eyes are always published, as the tracked eye may change with each block.

    With `may_ask` it keeps asking the tracker for its set-up, which a calibration may change.
    """

    def __init__(self, sdk: Any, tracker: Any, source: str, screen: Screen, may_ask: bool) -> None:
        self._sdk, self._tracker = sdk, tracker
        self._may_ask = may_ask
        self._setup = Setup(tracker, screen)
        self._clock = ProbedClock(lambda: tracker.trackerTimeUsec() / 1e6)
        self._px_per_deg: float | None = None
        self._last_s = -math.inf
        self._next_block: Any = None
        self._busy_s = self._asked_s = time.monotonic()
        self.format = Format(source, 0, screen, _CHANNELS, pauses=True, messages=True)
        self._describe(self._setup.rate_hz or self._block_rate_hz())

    @property
    def idle_s(self) -> float:
        return time.monotonic() - self._busy_s

    def read(self) -> Batch:
        batch = Batch()
        connected = self._tracker.isConnected()  # asked first, so what came before a drop is still read
        if connected:
            self._clock.probe()
        try:
            self._drain(batch)
        except RuntimeError:  # a lasting failure shows again at the next read
            if not batch.rows:
                raise
        if batch.gaps:
            log.warning("The EyeLink link lost data.")
        if batch.rows:
            self._busy_s = time.monotonic()
        if batch.rows or batch.messages or batch.gaps:
            return batch
        if not connected:
            raise Unavailable("the link to the EyeLink closed")
        if self.idle_s < _PAUSE_S:
            time.sleep(_POLL_S)
        elif self._may_ask and time.monotonic() - max(self._asked_s, self._busy_s) > _ASK_EVERY_S:
            self._asked_s, rate_hz = time.monotonic(), self._setup.rate_hz
            self._setup.refresh()
            self._describe(self._setup.rate_hz if self._setup.rate_hz != rate_hz else 0)
        else:
            time.sleep(_IDLE_POLL_S)
        return batch

    def _drain(self, batch: Batch) -> None:
        """A batch holds one block, since the next may have another format."""
        sdk, tracker = self._sdk, self._tracker
        if self._next_block is not None:
            sample, self._next_block = self._next_block, None
            self._add(sample, batch)
        while self._next_block is None and (kind := tracker.getNextData()):
            if kind == sdk.SAMPLE_TYPE and (sample := tracker.getFloatData()) is not None:
                self._add(sample, batch)
            elif kind == sdk.MESSAGEEVENT and (message := tracker.getFloatData()) is not None:
                stamp_s = self._clock.to_lsl(self._unwrapped_s(message.getTime()))
                batch.messages.append((message.getText(), stamp_s))
            elif kind == sdk.LOSTDATAEVENT:
                batch.gaps += 1

    def _add(self, sample: Any, batch: Batch) -> None:
        t_ms = sample.getTime()
        # At 2000 Hz twins share a millisecond, unless pylink has added the half. The flag marks the later
        # one even if the earlier was lost.
        if t_ms % 1 == 0 and hasattr(sample, "getFlags") and sample.getFlags() & _HALF_MS_FLAG:
            t_ms += 0.5
        device_s = self._unwrapped_s(t_ms)
        if device_s == self._last_s:
            device_s += 0.0005
        if abs(device_s - self._last_s) > max(_PAUSE_S, 2 / (self.format.rate_hz or math.inf)):
            if batch.rows:
                self._next_block = sample
                return
            self._begin_block()
        self._last_s = device_s
        if self.format.screen.px_per_deg is None:
            self._measure_scale(sample)
        batch.rows.append((*self._eye(sample.getLeftEye()), *self._eye(sample.getRightEye()), device_s))
        batch.stamps_s.append(self._clock.to_lsl(device_s))

    def _unwrapped_s(self, t_ms: float) -> float:
        """Items carry 32 bits of milliseconds, which run out after 49.7 days."""
        return (t_ms + _WRAP_MS * round((self._clock.device_s * 1e3 - t_ms) / _WRAP_MS)) / 1e3

    def _eye(self, eye: Any) -> tuple[float, float, float]:
        if eye is None:
            return LOST_EYE
        (x, y), pupil = eye.getGaze(), eye.getPupilSize()
        if not 0 < pupil < _LARGEST_VALUE:
            pupil = math.nan
            if x == y == 0:
                return LOST_EYE
        if self._sdk.MISSING_DATA in (x, y) or not abs(x) + abs(y) < _LARGEST_VALUE:
            return math.nan, math.nan, pupil
        (left, x_scale), (top, y_scale) = self._setup.x_px, self._setup.y_px
        return (x - left) * x_scale, (y - top) * y_scale, pupil

    def _begin_block(self) -> None:
        if self._may_ask and self._tracker.isConnected():
            self._setup.refresh()
        self._describe(self._block_rate_hz())

    def _block_rate_hz(self) -> float:
        """0 outside a block."""
        return float(max(self._tracker.getSampleRate(), 0))

    def _measure_scale(self, sample: Any) -> None:
        """Stands in for a geometry that the tracker did not tell. Done once, as it reopens the outlet."""
        x_scale, y_scale = sample.getPPD()
        if 1 < x_scale < 1000 and 1 < y_scale < 1000:
            self._px_per_deg = (x_scale * abs(self._setup.x_px[1]) + y_scale * abs(self._setup.y_px[1])) / 2
            self._describe(0)

    def _describe(self, rate_hz: float) -> None:
        """A rate of 0 keeps the one known."""
        screen = Screen(measured_px_per_deg=self._px_per_deg).overridden_by(self._setup.screen)
        self.format = replace(self.format, rate_hz=rate_hz or self.format.rate_hz, screen=screen)
