"""Finds streams, gives each a station, and tells clients which station is theirs."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence

import pylsl
from pylsl import local_clock

from gazestream.core.errors import StreamError
from gazestream_service.options import StationOptions
from gazestream_service.stations.crowd import Crowd
from gazestream_service.stations.journal import Journal
from gazestream_service.stations.reader import Found, Reader
from gazestream_service.stations.station import Station

log = logging.getLogger("gazestream")

MAX_STATIONS = 128
_LOOK_S = 0.1
_FORGET_S = 3.0
_SETTLE_S = 0.25  # Streams that were there all along are found within this of each other.
_HINT_AFTER_S = 3.0


class Hub:
    """With `names` it serves those streams only; without, every stream of type Gaze.

    `on_change` is called, from the discovery thread, when clients that named no stream may need to move.
    """

    def __init__(self, names: Sequence[str], options: StationOptions, scope_hint: str) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self._names, self._options, self._scope_hint = names, options, scope_hint
        self._journal = Journal(options.record)
        self._crowd = Crowd()
        self._lock = threading.RLock()
        self._readers: dict[str | None, Reader] = {}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._discover, name="discovery", daemon=True)
        self._latest = [self._reader(name) for name in names] or [self._reader(None)]

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """Close every trial and file."""
        self._closing.set()
        with self._lock:
            readers = list(self._readers.values())
        for reader in readers:
            reader.stop()
        for reader in readers:
            reader.join()

    def stations(self) -> list[Station]:
        """Those whose stream has been seen or was named by the operator."""
        with self._lock:
            return [reader.station for reader in self._readers.values() if reader.seen or self._names]

    def station(self, name: str | None) -> Station:
        """The station that a client asks for, even if its stream does not exist yet."""
        with self._lock:
            if name is None:
                return self._only()
            if self._names and name not in self._names:
                raise StreamError(
                    f"there is no stream {name!r}; this service has {self._listing(self._latest)}",
                    "no_stream",
                )
            return self._reader(name).station

    def _only(self) -> Station:
        readers = self._readers.values()
        choices = [
            reader
            for reader in readers
            if self._names or (reader.seen and (not reader.vacant or reader.wanted(reader.found)))
        ] or self._latest
        if len(choices) > 1:
            raise StreamError(
                f"there are several streams ({self._listing(choices)}); name one, with ?stream=NAME",
                "ambiguous_stream",
            )
        return choices[0].station

    @staticmethod
    def _listing(readers: Sequence[Reader]) -> str:
        return ", ".join(repr(reader.station.name) for reader in readers)

    def _reader(self, name: str | None) -> Reader:
        if name not in self._readers:
            if len(self._readers) >= MAX_STATIONS:
                raise StreamError(f"the service already has {MAX_STATIONS} streams, its limit", "limit")
            self._readers[name] = Reader(Station(name, self._options, self._journal), self._crowd)
        return self._readers[name]

    def _discover(self) -> None:
        resolver = pylsl.ContinuousResolver(forget_after=_FORGET_S)
        hint_s: float | None = local_clock() + _HINT_AFTER_S
        while not self._closing.wait(_LOOK_S):
            found = self._look(resolver)
            if found and None in self._readers:
                self._closing.wait(_SETTLE_S)
                found = self._look(resolver)
            self._assign(found)
            if hint_s and (found or local_clock() > hint_s):
                hint_s = None
                if not found:
                    wanted = ", ".join(map(repr, self._names)) or "of type Gaze"
                    log.warning("No stream %s found yet; still looking. %s", wanted, self._scope_hint)

    def _look(self, resolver: pylsl.ContinuousResolver) -> dict[str, list[Found]]:
        found = defaultdict(list)
        for info in resolver.results():
            try:
                name = info.name()
                if name in self._names if self._names else info.type().lower() == "gaze":
                    found[name].append(
                        Found(info.uid(), (info.hostname(), info.source_id()), info.created_at(), info)
                    )
            except UnicodeDecodeError:
                continue  # Some other program's stream, which no client could name.
        return found

    def _assign(self, found: dict[str, list[Found]]) -> None:
        with self._lock:
            if self._closing.is_set():
                return
            if None in self._readers and len(found) == 1 and (name := next(iter(found))) not in self._readers:
                self._readers[name] = self._readers.pop(None)
                self._readers[name].station.name = name
            arrivals = []
            for name, streams in found.items():
                if name in self._readers or len(self._readers) < MAX_STATIONS:
                    reader = self._reader(name)
                    if {stream.uid for stream in streams} - {stream.uid for stream in reader.found}:
                        arrivals.append(reader)
                        reader.seen = True
            if arrivals and not self._names:
                self._latest = arrivals
            for key, reader in self._readers.items():
                reader.offer(found.get(key or "", []))
            if arrivals:
                self.on_change()
