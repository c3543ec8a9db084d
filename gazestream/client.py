"""The client for experiments. This one file needs only Python 3.8 and `websockets`, so it can be copied.

A read takes what has arrived on the socket at that moment, so it is fresh and never waits. Every call that
does wait has a timeout. Positions are screen pixels, origin top left, y down.
"""

from __future__ import annotations

import atexit
import itertools
import json
import logging
import math
import re
import select
import socket
import ssl
import threading
import time
import unicodedata
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import websockets.client
from websockets.exceptions import WebSocketException
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

if TYPE_CHECKING:
    Json = dict[str, Any]
    Point = tuple[float, float]

FRESH_S = 0.25  # gaze older than this reads as None
SILENT_S = 1.5  # a service that says nothing for this long counts as disconnected
TICK_S = 0.2  # between clock exchanges, and between attempts to reconnect
IDLE_S = 0.05  # when the experiment has not read for this long, a thread empties the socket
DRIFT = 1e-4  # how fast two computers' clocks may part
MAX_EVENTS = 10_000
MAX_UNANSWERED_BYTES = 256 * 2**20
EYE_TOPICS = ("fixation", "saccade", "blink")
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # in Japanese and Chinese, each character gets a box
RESTARTED = "the service was restarted, which ended any open trial; start a new one"

_CHUNK_BYTES = 2**16
_now = time.perf_counter
_encode = json.JSONEncoder(check_circular=False, allow_nan=False, default=lambda array: array.tolist()).encode
_decode_from = json.JSONDecoder().raw_decode
_log = logging.getLogger("gazestream")


class ClientError(Exception):
    """A request failed. `code` is the service's, or `unreachable`, `timeout`, `restarted` or `closed`."""

    def __init__(self, message: str, code: str = "bad_request") -> None:
        super().__init__(message)
        self.code = code


class Trial:
    """A trial that this client has started. Names may repeat, but its `id` is its own."""

    def __init__(self, name: str) -> None:
        self.name, self.id = name, uuid.uuid4().hex
        self._start_s, self._session = 0.0, ""
        self._end_s: float | None = None
        self._refusal: ClientError | None = None
        self._answered: Json | None = None
        self._pushed: _Message | None = None

    @property
    def result(self) -> Json | None:
        """None until the trial has ended. A `partial` result gives way to the final one when that comes."""
        if self._pushed and (self._answered is None or self._answered["partial"]):
            return self._pushed.decoded()
        return self._answered


class Watch:
    """A condition on gaze that the service tests on every sample. It fires once."""

    def __init__(self, client: Client, fields: Json) -> None:
        self.name: str = fields["name"]
        self._client, self._fields, self._trial = client, fields, client._trial
        self._trigger: Json | None = None
        self._refusal: ClientError | None = None
        self._accepted = False

    @property
    def fired(self) -> Json | None:
        """The `trigger` once it has come, and None until then. Raises if the service refused the watch."""
        self._client._live.poll()
        if self._refusal:
            raise self._refusal
        return self._trigger

    def wait(self, timeout_s: float) -> Json | None:
        """The `trigger` as soon as it comes, or None after `timeout_s`. The watch then stays in force."""
        self._client._live.wait_until(lambda: self.fired, timeout_s)
        return self._trigger

    def cancel(self) -> None:
        """Stop watching. This is harmless if the watch has fired, ended or been replaced."""
        watches = self._client._seen.watches
        if watches.get(self.name) is self:
            watches.pop(self.name, None)
            self._client._live.submit(self._client._stamped("watch.cancel", None, {"name": self.name}))

    def _send(self) -> None:
        self._accepted = False
        self._client._live.submit({"type": "watch", **self._fields}, self._take_answer)

    def _renew(self) -> None:
        """The service has lost the watch, or heard of it too late. It begins again now."""
        self._fields["t_s"] = self._client.clock()
        self._send()

    def _take_answer(self, request: _Request) -> None:
        is_current = self._client._seen.watches.get(self.name) is self
        was_delayed = _now() - request.made_s > SILENT_S
        if request.refusal and request.refusal.code == "bad_time" and was_delayed:
            if is_current:
                self._renew()
        else:
            self._refusal, self._accepted = request.refusal, not request.refusal


class Client:
    """An experiment's connection to the service. It connects at once, and later reconnects by itself."""

    def __init__(
        self,
        url: str = "ws://127.0.0.1:8765",
        *,
        stream: str | None = None,
        token: str | None = None,
        cafile: str | None = None,
        timeout_s: float = 30.0,
    ) -> None:
        self._trial: Trial | None = None
        self._timeout_s = timeout_s
        self._clock = _Clock()
        self._seen, self._analyses = _LiveState(self._clock), _AnalysisState()
        address = _Address(url, {"stream": stream, "token": token}, cafile)
        # An analysis can send megabytes at a time. It has its own socket, so that gaze is never behind it.
        self._live = _Connection(address, self._seen, self._clock, polled=True)
        self._bulk = _Connection(address, self._analyses, self._clock, polled=False)
        try:
            self._live.start(timeout_s)
            self._bulk.start(timeout_s)
        except BaseException:
            self.close()
            raise
        atexit.register(self.close)

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnect, once what was sent has arrived. An open trial stays open in the service."""
        atexit.unregister(self.close)
        try:
            self._live.finish(self._timeout_s)
        finally:
            self._live.close()
            self._bulk.close()

    @property
    def gaze(self) -> Point | None:
        """The newest position, or None if the eye is lost or the sample is not fresh."""
        self._live.poll()
        taken_s, point = self._seen.sample
        return point if _now() - taken_s < FRESH_S else None

    @property
    def age(self) -> float:
        """Seconds since the tracker took the newest sample; infinite before the first."""
        self._live.poll()
        return _now() - self._seen.sample[0]

    @property
    def fixation(self) -> Json | None:
        """The `fixation.start` of the fixation in progress, or None."""
        return self._seen.fixation if self.age < FRESH_S else None

    @property
    def saccade(self) -> Json | None:
        """The `saccade.start` of the saccade in progress, or None."""
        return self._seen.saccade if self.age < FRESH_S else None

    @property
    def sr(self) -> Json | None:
        """The open trial's latest `sr`, or None."""
        return self.latest("sr")

    @property
    def relevance(self) -> Json | None:
        """The open trial's latest `relevance`, or None."""
        return self.latest("relevance")

    def latest(self, analysis: str) -> Json | None:
        """The open trial's latest message from the analysis of that name, or None."""
        self._analyses.wanted.add(analysis)
        trial_id, messages = self._analyses.open_trial
        message, trial = messages.get(analysis), self._trial
        if message is None or not self._bulk.connected or (trial and trial.id != trial_id):
            return None
        return message.decoded()

    @property
    def status(self) -> Json:
        """The latest `status`. Its `state` is `live`, `stale`, `lost` or `disconnected`."""
        self._live.poll()
        if self._live.connected:
            return self._seen.status
        unknown = dict.fromkeys(self._seen.status)
        return {**unknown, "state": "disconnected", "screen": self._seen.status["screen"], "alarms": []}

    def events(self, topic: str = "eye") -> list[Json]:
        """Every message of a topic since the last call. A `gap` marks any that were lost.

        The topic `eye` is fixations, saccades and blinks. An analysis' messages are kept from the first call.
        """
        self._live.poll()
        if topic in EYE_TOPICS:
            raise ClientError(f"events() without a topic gives every {topic}")
        queue = self._seen.events[topic] if topic in self._seen.events else self._analyses.events[topic]
        events = [queue.popleft() for _ in range(len(queue))]
        return events if len(events) <= MAX_EVENTS else [{"type": "gap", "lost": None}, *events[1:]]

    def clock(self, moment_s: float | None = None, timer: Callable[[], float] | None = None) -> float:
        """The service's time now, or at a moment that was read from `timer`. It never waits."""
        if moment_s is None:
            return _now() + self._clock.offset_s
        if timer is None:
            raise ClientError("name the timer that the moment came from, as in clock(t, time.perf_counter)")
        return moment_s - timer() + self.clock()

    def start_trial(self, name: str | int, layout: Json, *, t_s: float | None = None, **fields: Any) -> Trial:
        """Open a trial, now or at `t_s`.

        `fields` are `participant`, `item`, `study`, `variables`, `practice` and `replace`.
        """
        trial = Trial(str(name))
        fields.update(trial=trial.name, trial_id=trial.id, layout=layout)
        request = self._live.submit(self._stamped("trial.start", t_s, fields))
        try:
            trial._start_s = self._live.wait(request, self._timeout_s)["t_s"]
        except BaseException:
            if not request.answered:  # It may yet open, and must not block the next.
                self._send_end(trial, None, {"discard": True})
            raise
        trial._session = request.session
        self._trial = trial
        return trial

    def update_layout(self, layout: Json, *, t_s: float | None = None) -> None:
        """Replace the layout without waiting. A refusal is raised once the trial has ended."""
        self._tell("layout.update", t_s, layout=layout, trial_id=self._open_trial().id)

    def marker(self, name: str, value: object = None, *, t_s: float | None = None) -> None:
        """Record that something happened, now or at `t_s`, without waiting."""
        self._tell("marker", t_s, name=str(name), value=_value(value))

    def end_trial(self, *, t_s: float | None = None, **fields: Any) -> Json:
        """End the trial and return its result.

        `fields` are `variables`, `reason`, `correct`, `discard` and `labels`.
        """
        if self._trial is None:
            if fields.get("discard"):  # Whoever left a trial open, this clears it.
                fields.setdefault("trial_id", self._analyses.open_trial[0])
            request = self._live.submit(self._stamped("trial.end", t_s, fields))
            return self._live.wait(request, self._timeout_s)
        trial = self._open_trial()
        if t_s is None:  # a finer clock offset must not put the end of a very short trial before its start
            t_s = trial._start_s if 0 < trial._start_s - self.clock() < 1 else self.clock()
        trial._end_s = t_s
        request = self._send_end(trial, t_s, fields)
        try:
            result = self._live.wait(request, self._timeout_s)
        except ClientError as error:
            if error.code == "no_trial" and trial._session != self._live.session:
                raise ClientError(RESTARTED, "restarted") from None
            if error is request.refusal and error.code != "no_trial":
                self._trial = trial
            raise
        if trial._refusal and not fields.get("discard"):
            raise trial._refusal
        return result

    def final_result(self, trial: Trial, timeout_s: float) -> Json | None:
        """The result of an ended trial once it is no longer `partial`, or None after `timeout_s`."""

        def final() -> Json | None:
            result = trial.result
            return None if result is None or result["partial"] else result

        self._live.wait_until(final, timeout_s)
        return final()

    @contextmanager
    def trial(self, name: str | int, layout: Json, **fields: Any) -> Iterator[Trial]:
        """A trial that ends with the block, unless `end_trial` came first. An exception discards it."""
        trial = self.start_trial(name, layout, **fields)
        try:
            yield trial
            if self._trial is trial:
                self.end_trial()
        finally:
            if self._trial is trial:  # If only the fields of its end were refused, the trial itself is whole.
                request = self._send_end(trial, trial._end_s, {"discard": trial._end_s is None})
                self._live.wait_until(lambda: request.answered or not self._live.connected, SILENT_S)

    def watch(self, name: str, on: str, *, t_s: float | None = None, **fields: Any) -> Watch:
        """Watch for gaze to `enter`, `leave` or `dwell` on a place, or for a `saccade`. It does not wait.

        `fields` are the place (`aoi`, `rect`, `ellipse` or `polygon`), and `duration_s` for `dwell`.
        """
        watch = Watch(self, self._stamped("watch", t_s, {"name": str(name), "on": on, **fields}))
        self._seen.watches[watch.name] = watch
        watch._send()
        return watch

    def wait_for(self, name: str, on: str, *, timeout_s: float, **fields: Any) -> Json | None:
        """Make a `watch` and wait for its `trigger`. After `timeout_s`, cancel it and return None."""
        watch = self.watch(name, on, **fields)
        try:
            return watch.wait(timeout_s)
        finally:
            watch.cancel()

    def cancel_watches(self) -> None:
        """Cancel every watch that this client has made."""
        for watch in list(self._seen.watches.values()):
            watch.cancel()

    def drift_check(self, x_px: float, y_px: float, *, duration_s: float = 0.5, **fields: Any) -> Json:
        """Measure for `duration_s` how far gaze is from a point. `fields` are `apply` and `participant`."""
        time.sleep(duration_s)
        return self._measure("drift.check", x_px=x_px, y_px=y_px, duration_s=duration_s, **fields)

    def validate(
        self, show: Callable[[float, float], object], points: Sequence[Point] | None = None, **fields: Any
    ) -> list[Json]:
        """Call `show(x_px, y_px)` for each point, and measure the gaze error, which enters `quality`."""
        if points is None:
            if not (size_px := self.status["screen"].get("size_px")):
                raise ClientError("the stream does not give its screen size; pass `points` to validate")
            shares = ((0.5, 0.5), (0.2, 0.2), (0.8, 0.2), (0.8, 0.8), (0.2, 0.8))
            points = [(x * size_px[0], y * size_px[1]) for x, y in shares]
        results: list[Json] = []
        for x_px, y_px in points:
            show(x_px, y_px)
            time.sleep(1.3)  # the service measures the last half second, by when the eye has settled
            point = {"x_px": x_px, "y_px": y_px, "first": not results}
            results.append(self._measure("validation.point", **point, **fields))
        return results

    def _stamped(self, kind: str, t_s: float | None, fields: Json) -> Json:
        """A request. It is stamped here, so that its time holds however late it arrives."""
        request = {"type": kind, "t_s": self.clock() if t_s is None else t_s, **fields}
        for key in ("participant", "item", "study", "aoi"):
            if request.get(key) is not None:
                request[key] = str(request[key])
        if "variables" in request:
            values = {str(name): _value(value) for name, value in (request["variables"] or {}).items()}
            request["variables"] = {name: value for name, value in values.items() if value is not None}
        return request

    def _measure(self, kind: str, **fields: Any) -> Json:
        return self._live.wait(self._live.submit(self._stamped(kind, None, fields)), self._timeout_s)

    def _tell(self, kind: str, t_s: float | None = None, **fields: Any) -> None:
        """Send a request without waiting. A refusal is logged, and kept for the end of the trial."""
        trial = self._trial

        def take_answer(request: _Request) -> None:
            if request.refusal and not (trial and trial._refusal):
                refusal = ClientError(f"{kind} was refused: {request.refusal}", request.refusal.code)
                _log.warning("gazestream: %s", refusal)
                if trial:
                    trial._refusal = refusal

        self._live.submit(self._stamped(kind, t_s, fields), take_answer)

    def _send_end(self, trial: Trial, t_s: float | None, fields: Json) -> _Request:
        """The trial is over for the experiment. The end is delivered however long that takes."""

        def take_answer(request: _Request) -> None:
            if not request.refusal:
                trial._answered = request.result
            if request.refusal or not request.result["partial"]:
                self._analyses.awaited.pop(trial.id, None)
                trial._pushed = None
            if not request.refusal:
                for watch in list(self._seen.watches.values()):
                    if watch._trial is trial:
                        self._seen.watches.pop(watch.name, None)

        self._analyses.awaited[trial.id] = trial
        end = self._stamped("trial.end", t_s, {**fields, "trial_id": trial.id})
        request = self._live.submit(end, take_answer)
        if self._trial is trial:
            self._trial = None
        return request

    def _open_trial(self) -> Trial:
        if (trial := self._trial) is None:
            raise ClientError("no trial is open; call start_trial first", "no_trial")
        if trial._session != self._live.session:
            self._trial = None
            raise ClientError(RESTARTED, "restarted")
        return trial


def _value(value: Any) -> str | float | None:
    """What a variable or a marker can hold. None and NaN are missing, and a list or the like becomes text."""
    if hasattr(value, "tolist"):  # from numpy
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


# What the service has said. Each field is replaced whole, so the experiment reads it without a lock.


def _event_queue() -> deque[Json]:
    return deque(maxlen=MAX_EVENTS + 1)


class _LiveState:
    """What an experiment reads on every frame: gaze, the eye's events, triggers and the status."""

    topics = ("gaze", *EYE_TOPICS, "trigger", "marker", "status")

    def __init__(self, clock: _Clock) -> None:
        self._clock = clock
        self.sample: tuple[float, Point | None] = (-math.inf, None)
        self.fixation: Json | None = None
        self.saccade: Json | None = None
        self.status: Json = {"state": "lost", "screen": {}, "alarms": []}
        self.events = {topic: _event_queue() for topic in ("eye", "trigger", "marker")}
        self.watches: dict[str, Watch] = {}

    def restart(self) -> None:
        """The service is a new one. A watch on a shape can go on, but the trial's AOIs are gone."""
        self.fixation = self.saccade = None
        for watch in list(self.watches.values()):
            if watch._trial and watch._fields.get("aoi"):
                watch._refusal = ClientError(RESTARTED, "restarted")
                self.watches.pop(watch.name, None)
            watch._trial = None

    def resume(self, status: Json) -> None:
        """The connection is back and has caught up. Watches made outside a trial went with the old one."""
        self.status = {**self.status, **status}
        for watch in list(self.watches.values()):
            if watch._accepted and watch._trial is None:
                watch._renew()

    def take_gaze(self, text: bytes) -> None:
        gaze = _decode(text)
        x_px, y_px = gaze["x_px"][-1], gaze["y_px"][-1]
        taken_s = min(_now(), gaze["t_s"][-1] - self._clock.offset_s)
        self.sample = (taken_s, None if x_px is None else (x_px, y_px))

    def take(self, kind: str, text: bytes) -> None:
        message = _decode(text)
        if kind == "status":
            self.status = message
        elif kind == "gap":
            if message["lost"]:
                self.fixation = self.saccade = None
                for queue in self.events.values():
                    queue.append(message)
        elif kind in self.events:
            self.events[kind].append(message)
            if kind == "trigger":
                self._fire(message)
        elif kind.partition(".")[0] in EYE_TOPICS:
            self.events["eye"].append(message)
            if kind in ("fixation.start", "fixation.end"):
                self.fixation = message if kind == "fixation.start" else None
            if kind != "fixation.end" and not message.get("resting"):
                self.saccade = message if kind == "saccade.start" else None

    def _fire(self, trigger: Json) -> None:
        watch = self.watches.get(trigger["name"])
        # An earlier trigger is that of an earlier watch with the same name.
        if watch and trigger["on"] == watch._fields["on"] and trigger["t_s"] > watch._fields["t_s"] - 1e-6:
            watch._trigger = trigger
            self.watches.pop(watch.name, None)


class _AnalysisState:
    """The open trial's messages from each analysis, and the results that correct partial ones."""

    topics = ("trial", "analyses")

    def __init__(self) -> None:
        self.open_trial: tuple[str | None, dict[str, _Message]] = (None, {})
        self.wanted: set[str] = set()
        self.events: dict[str, deque[Json]] = defaultdict(_event_queue)
        self.awaited: dict[str, Trial] = {}

    def restart(self) -> None:
        self.open_trial = (None, {})

    def take(self, kind: str, text: bytes) -> None:
        topic, message = kind.partition(".")[0], _Message(text)
        if kind == "trial.start":
            after_layout = text[text.rindex(b'"trial_id":') :]
            self.open_trial = (_decode(b"{" + after_layout)["trial_id"], {})
        elif kind == "trial.end":
            if self.open_trial[0] is None or _encode(self.open_trial[0]).encode() in text:
                self.restart()
            for trial in list(self.awaited.values()):
                if trial.id.encode() in text:
                    trial._pushed = message
                    if trial._answered and not message.decoded()["partial"]:
                        self.awaited.pop(trial.id, None)
        elif topic not in ("trial", "layout", "gap", "status"):
            if topic in self.wanted:
                message.decoded()  # here, and not in the experiment's frame
            if topic in self.events:
                self.events[topic].append(message.decoded())
            self.open_trial[1][topic] = message


class _Message:
    """A message that may be large, and so is decoded only if someone asks for it."""

    def __init__(self, text: bytes) -> None:
        self._text = text
        self._decoded: Json | None = None

    def decoded(self) -> Json:
        if self._decoded is None:
            is_large_sr = len(self._text) > _CHUNK_BYTES and self._text.startswith(b'{"type":"sr"')
            self._decoded = _decode_by_rows(self._text) if is_large_sr else _decode(self._text)
        return self._decoded


def _decode(text: bytes) -> Json:
    message: Json = _decode_from(text.decode())[0]
    return message


def _decode_by_rows(text: bytes) -> Json:
    """Decoding a large matrix in one call would stop the experiment for several frames.

    Most of its rows are all zeros, so equal rows are decoded once and share a list.
    """
    start = text.index(b'"matrix":[[') + len(b'"matrix":[')
    rows: dict[bytes, list[float]] = {}
    matrix = []
    while True:
        stop = text.index(b"]", start) + 1
        row = text[start:stop]
        if row not in rows:
            rows[row] = json.loads(row)
            if len(rows) % 16 == 0:
                time.sleep(0.001)  # lets the experiment's thread run
        matrix.append(rows[row])
        if text[stop : stop + 1] == b"]":
            return {
                **_decode(text[: text.index(b'"matrix":[[')] + b'"matrix":[' + text[stop:]),
                "matrix": matrix,
            }
        start = stop + 1


class _Clock:
    """The offset from this computer's timer to the service's clock."""

    def __init__(self) -> None:
        self.offset_s = 0.0
        self._bounds = (-math.inf, math.inf, 0.0)
        self._quickest_s = math.inf

    def synchronise(self, asked_s: float, t_s: float) -> None:
        """Each exchange bounds the offset. Keep the tightest bounds, or start afresh if the clock jumped."""
        now_s = _now()
        low_s, high_s, then_s = self._bounds
        slack_s = DRIFT * abs(now_s - then_s)
        low_s, high_s = max(low_s - slack_s, t_s - now_s), min(high_s + slack_s, t_s - asked_s)
        if low_s > high_s:
            low_s, high_s = t_s - now_s, t_s - asked_s
        self._bounds, self._quickest_s = (low_s, high_s, now_s), min(self._quickest_s, now_s - asked_s)
        # A busy experiment delays the reading of answers but not the asking, so `high_s` is the surer bound.
        self.offset_s = high_s - min(high_s - low_s, self._quickest_s) / 2


# The connection


class _Address:
    """Where the service is, and how to open a websocket to it. A web proxy is never used."""

    def __init__(self, url: str, query: Json, cafile: str | None) -> None:
        parts = urlsplit(url if "://" in url else f"ws://{url}")
        secure = parts.scheme in ("wss", "https")
        self.name = f"{'wss' if secure else 'ws'}://{parts.netloc}"
        given = {key: value for key, value in query.items() if value}
        self._url = f"{self.name}/ws?{urlencode({**dict(parse_qsl(parts.query)), **given})}"
        self._tls = ssl.create_default_context(cafile=cafile) if secure else None

    def open(self) -> _Websocket:
        uri = parse_uri(self._url)
        wire = socket.create_connection((uri.host, uri.port), timeout=2 * SILENT_S)
        try:
            wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            tls = _Tls(self._tls, wire, uri.host) if self._tls else None
            library: Any = websockets.client  # The class got its present name in websockets 11.
            handshake = (getattr(library, "ClientProtocol", None) or library.ClientConnection)(uri)
            handshake.send_request(handshake.connect())
            request = b"".join(handshake.data_to_send())
            wire.sendall(tls.encrypt(request) if tls else request)
            while not handshake.events_received() and not handshake.handshake_exc:
                data = _receive_some(wire)
                handshake.receive_data(tls.decrypt(data) if tls else data)
            if handshake.handshake_exc:
                raise ConnectionError(str(handshake.handshake_exc))
        except BaseException:
            wire.close()
            raise
        wire.setblocking(False)
        return _Websocket(wire, tls)


def _receive_some(wire: socket.socket) -> bytes:
    if not (data := wire.recv(_CHUNK_BYTES)):
        raise ConnectionError("the service closed the connection")
    return data


class _Tls:
    """TLS in memory. An SSLSocket makes two system calls for each sample, which slows a read by half."""

    def __init__(self, context: ssl.SSLContext, wire: socket.socket, host: str) -> None:
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._session = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        while True:
            with suppress(ssl.SSLWantReadError):
                self._session.do_handshake()
                return  # Its last words go out with the first that are encrypted.
            wire.sendall(self._outgoing.read())
            self._incoming.write(_receive_some(wire))

    def encrypt(self, data: bytes) -> bytes:
        self._session.write(data)
        return self._outgoing.read()

    def decrypt(self, data: bytes) -> bytes:
        self._incoming.write(data)
        records = []
        with suppress(ssl.SSLWantReadError):
            while self._incoming.pending and (record := self._session.read(2**14)):  # the largest there is
                records.append(record)
        return b"".join(records)


class _Websocket:
    """An open websocket that never waits. Its frames (RFC 6455, section 5.2) are split here.

    The library takes longer over the samples of one screen refresh than a whole read may.
    """

    def __init__(self, wire: socket.socket, tls: _Tls | None = None) -> None:
        self.wire, self._tls = wire, tls
        self.unsent = bytearray()
        self._received: list[bytes] = []
        self._missing = 0
        self._fragments = b""

    def queue(self, data: bytes, opcode: Opcode = Opcode.TEXT) -> None:
        frame = Frame(opcode, data).serialize(mask=True)
        self.unsent += self._tls.encrypt(frame) if self._tls else frame

    def flush(self) -> None:
        with suppress(BlockingIOError):
            while self.unsent:
                del self.unsent[: self.wire.send(self.unsent[:_CHUNK_BYTES])]

    def receive(self) -> list[bytes]:
        """The messages that have arrived whole.

        It reads until nothing is left, since TCP may hold the newest samples back until older ones are read.
        """
        messages: list[bytes] = []
        for _ in range(256):  # so that a fast sender cannot keep the reader here
            try:
                data = _receive_some(self.wire)
            except OSError as error:
                if messages or isinstance(error, BlockingIOError):  # A failure will be met again next time.
                    break
                raise
            plain = self._tls.decrypt(data) if self._tls else data
            self._received.append(plain)
            self._missing -= len(plain)
            if self._missing <= 0:
                messages += self._split(b"".join(self._received))
        return messages

    def _split(self, data: bytes) -> list[bytes]:
        messages, at, size = [], 0, len(data)
        self._missing = 0
        while at + 2 <= size:
            start, length = at + 2, data[at + 1]
            if length >= 126:
                start += 2 if length == 126 else 8
                if start > size:
                    break
                length = int.from_bytes(data[at + 2 : start], "big")
            stop = start + length
            if stop > size:
                self._missing = stop - size
                break
            if data[at] == 0x81:  # a whole text message
                messages.append(data[start:stop])
            else:
                messages += self._take_rare(data[at], data[start:stop])
            at = stop
        self._received = [data[at:]] if at < size else []
        return messages

    def _take_rare(self, head: int, payload: bytes) -> list[bytes]:
        """A relay between here and the service may ping, or cut a message into fragments."""
        is_last, opcode = head & 0x80, head & 0x0F
        if opcode == Opcode.PING:
            self.queue(payload, Opcode.PONG)
        elif opcode == Opcode.CLOSE:
            raise ConnectionError("the service closed the connection")
        elif opcode in (Opcode.TEXT, Opcode.CONT):
            self._fragments += payload
            if is_last:
                message, self._fragments = self._fragments, b""
                return [message]
        return []


class _Request:
    """A request, and its `result` or `refusal` once it is `answered`."""

    def __init__(self, text: bytes, on_answer: Callable[[_Request], None] | None) -> None:
        self.text, self.on_answer, self.made_s = text, on_answer, _now()
        self.answered, self.session = False, ""
        self.result: Json = {}
        self.refusal: ClientError | None = None

    def settle(self, answer: Json, session: str = "") -> None:
        if "code" in answer:
            self.refusal = ClientError(answer["message"], answer["code"])
        self.result, self.session = answer.get("result") or {}, session
        if self.on_answer:
            self.on_answer(self)
        self.answered = True


class _Connection:
    """One subscription, kept up by a thread. A request is sent on each new socket until it is answered.

    If it is `polled`, the experiment's own reads empty the socket, and the thread does so only while
    there are none. A thread that did all the reading would stand still for as long as the experiment draws.
    """

    def __init__(self, address: _Address, state: Any, clock: _Clock, polled: bool) -> None:
        self._address, self._state, self._clock, self._polled = address, state, clock, polled
        self._lock = threading.RLock()
        self._websocket: _Websocket | None = None
        self.session, self._seq, self._subscribed = "", 0, False
        self._heard_s = self._read_s = self._asked_s = -math.inf
        self._fault: Exception = TimeoutError("it is silent")
        self._numbers = itertools.count(1)
        self._unanswered: dict[int, _Request] = {}
        self._unanswered_bytes = 0
        self._greeting = _Request(b"", None)
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_connected, name="gazestream", daemon=True)

    @property
    def connected(self) -> bool:
        return self._subscribed and _now() - self._heard_s < SILENT_S

    def start(self, timeout_s: float) -> None:
        self._thread.start()
        self.wait(self._greeting, timeout_s)

    def poll(self) -> None:
        """Send what can be sent, and take what has arrived."""
        if self._lock.acquire(timeout=0.002):  # Its holder never waits, but the system may have paused it.
            try:
                self._read_s = _now()
                if self._websocket:
                    self._exchange(self._websocket)
            except (OSError, ValueError) as error:
                self._drop(error)
            except BaseException:  # Ctrl-C may have fallen between a message's arrival and its use.
                self._drop(InterruptedError("a read was interrupted"))
                raise
            finally:
                self._lock.release()

    def submit(self, fields: Json, on_answer: Callable[[_Request], None] | None = None) -> _Request:
        if self._closed.is_set():
            raise ClientError("the client is closed", "closed")
        kind, number = fields["type"], next(self._numbers)
        try:
            request = _Request(_encode({**fields, "id": number}).encode(), on_answer)
        except (AttributeError, TypeError, ValueError) as error:
            raise ClientError(f"{kind} takes only text, finite numbers, lists and dicts: {error}") from None
        if kind == "layout.update" and self._unanswered_bytes > MAX_UNANSWERED_BYTES:
            request.settle({"code": "limit", "message": "too many layouts wait for the service"})
            return request
        with self._lock:
            self._unanswered[number] = request
            self._unanswered_bytes += len(request.text)
            if self._websocket and self._subscribed:
                self._websocket.queue(request.text)
                with suppress(OSError):  # The next read meets the same error.
                    self._websocket.flush()
        return request

    def wait(self, request: _Request, timeout_s: float) -> Json:
        """The request's result. If this times out, the request is still delivered when it can be."""
        self.wait_until(lambda: request.answered, timeout_s)
        if not request.answered:
            raise ClientError(
                f"no answer from {self._address.name} in {timeout_s} s: {self._fault}", "timeout"
            )
        if request.refusal:
            raise request.refusal
        return request.result

    def wait_until(self, condition: Callable[[], object], timeout_s: float) -> None:
        deadline_s = _now() + timeout_s
        while not condition() and (left_s := deadline_s - _now()) > 0:
            self._await_traffic(min(left_s, 0.01))
            self.poll()

    def finish(self, timeout_s: float) -> None:
        """Wait for the answers that are due, unless there is no service any more."""

        def is_done() -> bool:
            return not self._unanswered or (
                not self._websocket and isinstance(self._fault, ConnectionRefusedError)
            )

        if not self._closed.is_set():
            self.wait_until(is_done, timeout_s)
            if self._unanswered:
                _log.warning("gazestream: %d requests were never answered", len(self._unanswered))

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            self._drop(ConnectionError("the client is closed"))

    def _await_traffic(self, timeout_s: float) -> None:
        websocket = self._websocket
        if websocket:
            with suppress(OSError, ValueError):  # another thread has just closed it
                select.select([websocket.wire], [websocket.wire] if websocket.unsent else [], [], timeout_s)
                return
        time.sleep(timeout_s)

    def _keep_connected(self) -> None:
        while not self._closed.is_set():
            try:
                self._subscribe(self._address.open())
                self._attend()
            except (OSError, ValueError, WebSocketException) as error:
                self._fault = error
            if not self._greeting.answered:
                hint = "Is `gazestream serve` running there, and are the token and stream right?"
                self._greeting.settle(
                    {"code": "unreachable", "message": f"{self._address.name}: {self._fault}. {hint}"}
                )
            self._closed.wait(TICK_S)

    def _subscribe(self, websocket: _Websocket) -> None:
        with self._lock:
            if self._closed.is_set():
                websocket.wire.close()
                return
            self._websocket, self._heard_s = websocket, _now()
            self._fault = TimeoutError("it is silent")
            self._ask_the_time(websocket)
            since = {"since": self._seq, "session": self.session}
            self._ask(websocket, "subscribe", "subscribe", topics=self._state.topics, **since)

    def _attend(self) -> None:
        """Until the socket is dropped: compare clocks, read if nobody else does, and notice silence."""
        while websocket := self._websocket:
            if self._polled and self._greeting.answered and self._subscribed and not websocket.unsent:
                self._closed.wait(IDLE_S)
                if _now() - self._read_s < IDLE_S and self.connected and _now() - self._asked_s < 2 * TICK_S:
                    continue
            else:
                self._await_traffic(TICK_S)
            with self._lock:
                self.poll()
                if websocket is not self._websocket:
                    return
                if _now() - self._heard_s > 2 * SILENT_S:
                    self._drop(TimeoutError("it is silent"))
                elif _now() - self._asked_s >= TICK_S:
                    self._ask_the_time(websocket)

    def _drop(self, fault: Exception) -> None:
        if self._websocket:
            self._websocket.wire.close()
        self._websocket, self._subscribed, self._fault = None, False, fault

    def _ask_the_time(self, websocket: _Websocket) -> None:
        self._asked_s = _now()
        self._ask(websocket, "clock", self._asked_s)  # the id brings the time of asking back

    def _ask(self, websocket: _Websocket, kind: str, key: object, **fields: Any) -> None:
        websocket.queue(_encode({"type": kind, "id": key, **fields}).encode())
        with suppress(OSError):
            websocket.flush()

    def _exchange(self, websocket: _Websocket) -> None:
        if websocket.unsent:
            websocket.flush()
        if not (messages := websocket.receive()):
            return
        self._heard_s, gaze = self._read_s, None
        for text in messages:
            if text.startswith(b'{"type":"gaze"'):
                gaze = text  # Only the newest is decoded.
            elif text.startswith((b'{"type":"reply"', b'{"type":"error"')):
                self._take_answer(websocket, _decode(text))
            else:
                if seq := re.search(rb'"seq":(\d+)}$', text[-32:]):
                    self._seq = max(self._seq, int(seq[1]))
                self._state.take(text[len(b'{"type":"') : 300].partition(b'"')[0].decode(), text)
        if gaze:
            self._state.take_gaze(gaze)

    def _take_answer(self, websocket: _Websocket, answer: Json) -> None:
        key, result = answer["id"], answer.get("result")
        if isinstance(key, int) and (request := self._unanswered.pop(key, None)):
            self._unanswered_bytes -= len(request.text)
            request.settle(answer, self.session)
        elif isinstance(key, float) and result:
            self._clock.synchronise(key, result["t_s"])
        elif key == "subscribe" and result:
            if result["session"] != self.session:
                self.session, self._seq = result["session"], result["seq"]
                self._state.restart()
            self._subscribed = True
            for request in self._unanswered.values():
                websocket.queue(request.text)
            self._ask_the_time(websocket)
            self._ask(websocket, "get", "caught up", topic="status")  # answered after what was missed
        elif key == "caught up" and result:
            if self._polled:
                self._state.resume(result)
            self._greeting.settle(answer)
        elif key in ("subscribe", "caught up"):
            self._greeting.settle(answer)
            raise ConnectionError(answer["message"])


# Layouts


def grid(rect: Sequence[float], rows: int, columns: int, names: Sequence[str] | None = None) -> list[Json]:
    """AOIs that tile `rect` (left, top, width, height), row by row, named "1", "2" and so on by default."""
    names = [str(n + 1) for n in range(rows * columns)] if names is None else names
    if min(rows, columns) < 1 or len(names) != rows * columns:
        raise ClientError(f"a grid of {rows} by {columns} cannot take {len(names)} names")
    left, top, width, height = rect[0], rect[1], rect[2] / columns, rect[3] / rows
    return [
        {"name": name, "rect": [left + n % columns * width, top + n // columns * height, width, height]}
        for n, name in enumerate(names)
    ]


class PsychoPyView:
    """Converts between a PsychoPy window (origin at its centre, y up, any units) and the tracker's screen."""

    def __init__(self, win: Any, client: Client) -> None:
        self._win, self._client = win, client
        self._vector = import_module("psychopy.layout").Vector
        self._flip = (math.nan, math.nan)

    def flip(self) -> float:
        """Flip the window, and return the time of the flip on the service's clock."""
        self._win.flip()
        return self.last_flip()

    def last_flip(self) -> float:
        """The time of the window's latest flip on the service's clock. One flip always has one time."""
        if self._flip[0] != (flipped_s := self._win._frameTime):
            timer = import_module("psychopy.logging").defaultClock.getTime
            self._flip = flipped_s, self._client.clock(flipped_s, timer)
        return self._flip[1]

    def mark_flip(self, name: str, value: object = None) -> None:
        """Record a marker at the time of the window's next flip, whoever makes that flip."""
        self._win.callOnFlip(lambda: self._client.marker(name, value, t_s=self.last_flip()))

    def to_screen(self, pos: Sequence[float], units: str | None = None) -> Point:
        x, y = self._vector(tuple(pos), units or self._win.units, self._win).pix
        centre_x, centre_y, scale = self._frame()
        return float((centre_x + x) * scale), float((centre_y - y) * scale)

    def from_screen(self, point: Point, units: str | None = None) -> Point:
        centre_x, centre_y, scale = self._frame()
        pos = self._vector((point[0] / scale - centre_x, centre_y - point[1] / scale), "pix", self._win)
        x, y = getattr(pos, units or self._win.units)
        return float(x), float(y)

    def aoi(self, name: str, stimulus: Any) -> Json:
        """The upright rectangle around a shape, an image, a text box or a centred TextStim."""
        if hasattr(stimulus, "alignText"):  # A TextStim's vertices say nothing of its text.
            if stimulus.ori or {stimulus.alignText, stimulus.anchorHoriz, stimulus.anchorVert} != {"center"}:
                raise ClientError(f"{name!r} is a TextStim that is not upright and centred; use a TextBox2")
            (x, y), (width, height) = stimulus.posPix, stimulus.boundingBox
            xs, ys = (x - width / 2, x + width / 2), (y - height / 2, y + height / 2)
            return {"name": name, "rect": _rect(self._frame(), xs, ys)}
        corners = stimulus.verticesPix
        if hasattr(stimulus, "box"):  # A TextBox2 places its box only when its own vertices are asked for.
            corners = stimulus.box.verticesPix
        return {"name": name, "rect": _rect(self._frame(), corners[:, 0], corners[:, 1])}

    def words(self, box: Any) -> list[Json]:
        """The words of an upright TextBox2 in reading order, as wide as their ink and as high as the font."""
        if box.ori or box.flipHoriz or box.flipVert:
            raise ClientError("words cannot be measured in a rotated or flipped TextBox2")
        text, font, glyphs = box.visibleText, box.glFont, list(box.verticesPix.reshape(-1, 4, 2))
        if not text.strip():
            return []
        for hyphen in reversed(box._renderChars):  # drawn where a long word is broken, but not in the text
            del glyphs[hyphen["i"]]
        baselines = [glyph[0, 1] - font[char].offset[1] for char, glyph in zip(text, glyphs)]
        lines = [round((baselines[0] - baseline) / font.height) for baseline in baselines]
        leftwards, frame, found = box.languageStyle.lower() != "ltr", self._frame(), []
        for match in re.finditer(f"[{UNSPACED}]|[^\\s{UNSPACED}]+", text):
            for line, part in itertools.groupby(range(*match.span()), lines.__getitem__):
                chars = list(part)
                xs, baseline = [x for n in chars for x in glyphs[n][:, 0]], baselines[lines.index(line)]
                rect = _rect(frame, xs, (baseline + font.ascender, baseline + font.descender))
                word = text[chars[0] : chars[-1] + 1]
                if leftwards:  # PsychoPy keeps such text in the order in which it is drawn
                    word = import_module("bidi.algorithm").get_display(word)
                found.append(((line, -xs[0] if leftwards else xs[0]), {"text": word, "rect": rect}))
        return [word for _, word in sorted(found, key=lambda pair: pair[0])]

    def sentences(self, box: Any, texts: Mapping[str, str]) -> list[Json]:
        """Share the words of a TextBox2 among named sentences, which together make up its text."""
        words, sentences = deque(self.words(box)), []
        for name, text in texts.items():
            left, own = len(_letters(text)), []
            while words and left > 0:
                own.append(words.popleft())
                left -= len(_letters(own[-1]["text"]))
            sentences.append({"name": name, "words": own})
            if left or (words and len(sentences) == len(texts)):
                raise ClientError(f"sentence {name!r} differs from the box's text; give it without markup")
        return sentences

    def _frame(self) -> tuple[float, float, float]:
        """The window's centre on its screen in PsychoPy's `pix`, and the tracker's pixels to one `pix`."""
        win = self._win
        if win.viewOri or win.viewScale is not None or win.viewPos is not None:
            raise ClientError("a window with viewPos, viewScale or viewOri cannot be mapped to the screen")
        (width, height), left, top = win.clientSize, 0, 0
        size = (width, height)
        if not win._isFullScr:
            screen, (left, top) = win.winHandle.screen, win.winHandle.get_location()
            size, left, top = (screen.width, screen.height), left - screen.x, top - screen.y
        tracked = self._client.status["screen"].get("size_px")
        for scale in (win.getContentScaleFactor(), 1.0):  # on Retina, trackers count pixels or points
            if not tracked or math.dist(tracked, (size[0] * scale, size[1] * scale)) < 2:
                return left + width / 2, top + height / 2, scale
        sizes = f"PsychoPy's screen is {size[0]}x{size[1]} but the tracker's is {tracked[0]:g}x{tracked[1]:g}"
        raise ClientError(f"{sizes}; use the same resolution on both", "screen_mismatch")


def _rect(frame: tuple[float, float, float], xs: Sequence[float], ys: Sequence[float]) -> list[float]:
    left, top, scale = frame[0] + min(xs), frame[1] - max(ys), frame[2]
    return [float(value * scale) for value in (left, top, max(xs) - min(xs), max(ys) - min(ys))]


def _letters(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).split())
