"""A station's thread: connects to its stream, blocks on it, and drives the watchdog."""

import logging
import threading
from typing import NamedTuple

import pylsl
from pylsl import local_clock

from gazestream.core.errors import GazestreamError
from gazestream.core.inputs import End
from gazestream.detection import make_detector
from gazestream.lsl.inlet import StreamLostError, describe
from gazestream.pipeline.configuration import resolve
from gazestream_service.protocol import Alarm
from gazestream_service.stations.crowd import Crowd
from gazestream_service.stations.sources import LiveSource, ReplaySource
from gazestream_service.stations.station import Station

log = logging.getLogger("gazestream")

_TICK_S = 0.09
_SYNC_S = 5.0
_RETRY_S = 2.0
_UNREACHABLE_S = 2.0


class Found(NamedTuple):
    """A stream that discovery sees. `uid` is new with each outlet; `device` stays when a driver restarts."""

    uid: str
    device: tuple[str, str]
    created_s: float
    info: pylsl.StreamInfo


class Reader:
    """Discovery sets `found` to the streams that have the station's name."""

    def __init__(self, station: Station, crowd: Crowd) -> None:
        self.station = station
        self.found: list[Found] = []
        self._crowd = crowd
        self._stepping = threading.Lock()
        self._ticked_s, self._samples = 0.0, 0
        self._flowing = False
        self.seen = False
        self._current: Found | None = None
        self._not_before_s: dict[str, float] = {}
        self._rivals: set[str] = set()
        self._synced_s = 0.0
        self._closing = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, name="station", daemon=True)
        self._thread.start()

    @property
    def vacant(self) -> bool:
        """Whether clients that named no stream would be better off at the next stream to appear."""
        station = self.station
        return not (station.real or station.source or station.open_trial or self._current)

    def wanted(self, found: list[Found]) -> list[Found]:
        now_s = local_clock()
        return [stream for stream in found if self._not_before_s.get(stream.uid, 0) <= now_s]

    def offer(self, found: list[Found]) -> None:
        self.seen = self.seen or bool(found)
        self.found = found
        if found and not self._current:
            self._wake.set()

    def wake(self) -> None:
        self._wake.set()

    def visit(self) -> None:
        if self._stepping.acquire(blocking=False):
            try:
                if self.station.source and self.station.real:
                    self._step(wait=False)
            finally:
                self._stepping.release()

    def stop(self) -> None:
        self._closing = True
        self.wake()

    def join(self) -> None:
        self._thread.join()
        for thread in self.station.closing:
            thread.join()

    def _run(self) -> None:
        station = self.station
        while not self._closing:
            if station.source is None or self in self._crowd.members:
                self._wake.wait(_TICK_S)
                self._wake.clear()
            if self not in self._crowd.members:
                with self._stepping:
                    self._step(wait=True)
        with self._stepping:
            if station.source and station.real:
                self._step(wait=False)  # What had come when the service was told to stop.
            with station.lock:
                station.end_session()
                station.source = None

    def _step(self, wait: bool) -> None:
        """Read or connect, and tick when it is time. No failure leaves this method."""
        station = self.station
        try:
            if station.source is None:
                self._connect()
            elif not self._pump(station.source, wait):
                return
        except StreamLostError as error:
            self._leave(_RETRY_S, f"The stream is lost: {error}." if station.source else None)
        except GazestreamError as error:
            self._leave(float("inf"), f"The stream cannot be used: {error}.")
        except Exception as error:
            self._fault(error)
        self._ticked_s, self._samples = local_clock(), 0
        try:
            with station.lock:
                station.tick(self._ticked_s)
        except Exception as error:
            self._fault(error)

    def _pump(self, source: LiveSource, wait: bool) -> bool:
        """The live path. Returns whether a tick is due, which is just after a sample if samples come."""
        station, crowd = self.station, self._crowd
        lock, read, take = station.lock, source.read, station.take
        while True:
            chunk, entries = read(wait)
            with lock:
                take(chunk, entries)
            if entries and isinstance(entries[-1], End):
                log.info("%s: the replay has ended", station)
                self._leave(float("inf"), None)
                return True
            if chunk:
                self._samples += len(chunk[1])
                if not self._flowing:  # Until the rate is measured, the stream's claim will do.
                    self._ticked_s = source.arrived_s
                    self._report(source.description.rate_hz or 1)
            if (elapsed_s := (source.arrived_s if chunk else local_clock()) - self._ticked_s) >= _TICK_S:
                self._report(self._samples / elapsed_s)
                self._look_around(source)
                return True
            if not wait or (crowd.members and self in crowd.members):
                return False

    def _report(self, rate_hz: float) -> None:
        self._flowing = rate_hz > 0
        self._crowd.report(self, rate_hz if self.station.real else 0)  # A fast replay batches by itself.

    def _look_around(self, source: LiveSource) -> None:
        assert self._current
        now_s, current = local_clock(), self._current
        silent = now_s - source.arrived_s > _UNREACHABLE_S
        for other in self.found:
            if other.device != current.device and not silent:
                self._rivals.add(other.uid)
        if silent and all(other.uid != current.uid for other in self.found):
            raise StreamLostError("it has gone from the network")
        restarted = any(
            other.device == current.device and other.created_s > current.created_s for other in self.found
        )
        if restarted and self.station.real and self.station.state(now_s) == "stale":
            self._leave(float("inf"), None)
        elif now_s - self._synced_s > _SYNC_S:
            self._record_offset(source.sync())

    def _record_offset(self, offset_s: float) -> None:
        station = self.station
        self._synced_s = local_clock()
        with station.lock:
            if station.session and station.session.recorder:
                station.session.recorder.clock_offset(self._synced_s, offset_s)

    def _connect(self) -> None:
        station, options = self.station, self.station.options
        uids = {stream.uid for stream in self.found}
        self._rivals &= uids
        self._not_before_s = {uid: t_s for uid, t_s in self._not_before_s.items() if uid in uids}
        candidates = self.wanted(self.found)
        if not candidates:
            return
        if len(candidates) > 1 or candidates[0].uid in self._rivals:
            hosts = ", ".join(sorted({stream.device[0] for stream in candidates}))
            self._tell(
                f"Several sources have this name (on {hosts}): rename the others, or restart the right one."
            )
            return
        self._current = candidates[0]
        description = describe(self._current.info)
        kind = ReplaySource if "replay" in description.facts else LiveSource
        source = kind(self._current.info, description, options.screen, options.channels)
        make_detector(resolve(None, options.choices).detector, source.channels.screen.px_per_deg)
        offset_s = source.sync()
        with station.lock:
            station.connect(source)
        self._record_offset(offset_s)
        source.open()  # Last, so that from the first sample on a trial's end knows to wait for the stream.
        eyes = "one eye" if len(source.channels.eyes) == 1 else "two eyes"
        log.info("%s: connected; %s, found by %s", station, eyes, source.channels.how)

    def _leave(self, for_s: float, message: str | None) -> None:
        self._report(0)
        if self._current:
            self._not_before_s[self._current.uid] = local_clock() + for_s
        with self.station.lock:
            self._current = None
            self.station.disconnect()
            if message:
                self._tell(message)

    def _tell(self, message: str) -> None:
        with self.station.lock:
            self.station.problems["stream"] = Alarm("stream", message)

    def _fault(self, error: Exception) -> None:
        """A bug of ours. The samples are still recorded, and the other stations know nothing of it."""
        with self.station.lock:
            if "fault" not in self.station.problems:
                log.exception("%s: internal fault", self.station)
                message = f"An internal fault ({error!r}) makes live results unreliable; recording goes on."
                self.station.problems["fault"] = Alarm("fault", message)
        if not self.station.source:
            self._leave(_RETRY_S, None)
