"""Answers requests, the same way on the websocket and over HTTP."""

from concurrent.futures import Future
from typing import Any, cast

import msgspec
from msgspec import Raw
from pylsl import local_clock

from gazestream.core.errors import GazestreamError, InputError, TrialError
from gazestream.core.events import Gaze, to_json
from gazestream.core.inputs import LayoutUpdate, Target, TrialEnd, TrialStart
from gazestream.core.samples import to_s, to_us
from gazestream.pipeline.agenda import HISTORY_US
from gazestream_service.delivery.broadcast import SESSION, Message
from gazestream_service.protocol import (
    Clock,
    EndTrial,
    Error,
    Get,
    Polled,
    Reply,
    Request,
    RequestId,
    StartTrial,
    Subscribe,
    Subscribed,
    UpdateLayout,
    ValidatePoint,
)
from gazestream_service.stations.station import Station

MAX_REQUEST_BYTES = 4 * 2**20
CATCH_UP_S = 0.5
"""How long past its time a trial's end waits for the samples."""


class _Envelope(msgspec.Struct):
    id: RequestId = None


def parse(data: str | bytes, decoder: msgspec.json.Decoder[Any]) -> Request:
    if len(data) > MAX_REQUEST_BYTES:
        raise InputError(f"the request is over the limit of {MAX_REQUEST_BYTES >> 20} MB", "limit")
    try:
        return cast(Request, decoder.decode(data))
    except RecursionError:
        raise InputError("the request is nested too deeply", "limit") from None
    except ValueError as error:
        raise InputError(str(error)[:500], "bad_request") from None


def failure(data: str | bytes, error: GazestreamError) -> bytes:
    """The `error` for a request, with its `id` if that much can be read."""
    try:
        request_id = msgspec.json.decode(data, type=_Envelope).id
    except (ValueError, RecursionError):
        request_id = None
    return to_json(Error(request_id, error.code, str(error)))


def reply(station: Station, request: Request, result: Any) -> bytes:
    return to_json(
        Reply(request.id, Raw(result) if isinstance(result, bytes) else result, station.age_s(local_clock()))
    )


def answer(station: Station, request: Request) -> Any:
    """The result, or a future of its JSON. The caller holds the station's lock."""
    now_s = local_clock()
    if isinstance(request, Get):
        return _get(station, request.topic, now_s)
    if isinstance(request, Clock):
        return {"t_s": to_s(station.now_us(now_s))}
    if isinstance(request, Subscribe):
        head, missed = subscription(station, request)
        return Polled(**msgspec.structs.asdict(head), messages=[Raw(message.body) for message in missed])
    if isinstance(request, StartTrial):
        return _start(station, request, now_s)
    if isinstance(request, EndTrial):
        return _end(station, request, now_s)
    t_us, until_s = _time(station, request.t_s, now_s)
    if isinstance(request, UpdateLayout):
        _require_trial(station)
        station.command(LayoutUpdate(t_us, request.layout))
        return {"t_s": to_s(t_us)}
    assert isinstance(request, ValidatePoint)
    target = Target(t_us, t_us - to_us(request.duration_s), request.x_px, request.y_px, request.first)
    return _waiting(station, station.command(target, until_s))


def subscription(station: Station, request: Subscribe) -> tuple[Subscribed, list[Message]]:
    broadcast = station.broadcast
    since = request.since if request.session in (None, SESSION) else None
    head = Subscribed(station.name, SESSION, broadcast.seq, request.topics)
    return head, broadcast.catch_up(request.topics, since)


def _time(station: Station, t_s: float | None, now_s: float) -> tuple[int, float]:
    """When a command applies, and when it stops waiting for samples."""
    now_us = station.now_us(now_s)
    t_us = now_us if t_s is None else to_us(t_s)
    if abs(t_us - now_us) > HISTORY_US:
        raise TrialError(
            f"t_s is {to_s(t_us - now_us):+.3f} s from now, and the limit is {to_s(HISTORY_US):.0f} s "
            "either way; t_s is in seconds, on the clock that `clock` gives",
            "bad_time",
        )
    return t_us, now_s + max(to_s(t_us - now_us), 0) + (CATCH_UP_S if station.source else 0)


def _waiting(station: Station, future: Future[bytes]) -> Future[bytes]:
    if station.session:
        station.session.expire(local_clock())
    return future


def _require_trial(station: Station) -> TrialStart:
    if (trial := station.open_trial) is None:
        raise TrialError("no trial is open; send trial.start first", "no_trial")
    return trial


def _start(station: Station, request: StartTrial, now_s: float) -> dict[str, Any]:
    facts = request.trial, request.layout, request.participant, request.item, request.practice
    running = station.open_trial
    if running and running is station.client_trial:
        t_us = running.t_us if request.t_s is None else to_us(request.t_s)
        if TrialStart(t_us, *facts) == running:
            return {"trial": running.trial, "t_s": to_s(t_us)}
    ours, theirs = station.screen.size_px, request.screen and request.screen.size_px
    # Browsers round sizes when they scale them by the pixel ratio.
    if ours and theirs and max(abs(a - b) for a, b in zip(ours, theirs, strict=True)) > 2:
        raise TrialError(
            "the client's screen is {:g}x{:g} px but the stream's is {:g}x{:g}; correct the "
            "tracker's setting or --screen-px, and check the display's scaling".format(*theirs, *ours),
            "screen_mismatch",
        )
    t_us, until_s = _time(station, request.t_s, now_s)
    if running and station.client_trial is None:  # The client takes over from a replay's script.
        station.command(TrialEnd(max(t_us, running.t_us), discard=True), until_s)
    station.command(TrialStart(t_us, *facts))
    return {"trial": request.trial, "t_s": to_s(t_us)}


def _end(station: Station, request: EndTrial, now_s: float) -> Future[bytes] | bytes:
    running = station.open_trial
    if running is None or request.trial not in (None, running.trial):
        if station.last_end:
            name, asked, result = station.last_end
            if request.trial == name or (request.id is not None and request == asked):
                return result
        if earlier := next((body for name, body in reversed(station.results) if name == request.trial), None):
            return earlier
        if running:
            raise TrialError(f"the open trial is {running.trial!r}, not {request.trial!r}", "no_trial")
    running = _require_trial(station)
    t_us, until_s = _time(station, request.t_s, now_s)
    if request.t_s is None and station.session:
        t_us = max(t_us, station.session.pipeline.agenda.start_us)
    result = station.command(
        TrialEnd(t_us, request.reason, request.correct, request.discard, request.labels), until_s
    )
    station.last_end = running.trial, request, result
    return _waiting(station, result)


def _get(station: Station, topic: str, now_s: float) -> bytes:
    pipeline = station.session.pipeline if station.session else None
    latest = station.broadcast.latest.get(topic)
    body = latest.body if latest else b"{}"
    if topic == "status":
        return to_json(station.status(now_s))
    if topic == "gaze" and pipeline and pipeline.history.count:
        t_us, x_px, y_px = pipeline.history.latest(1)
        body = to_json(Gaze((t_us / 1e6).tolist(), x_px.tolist(), y_px.tolist()))
    elif topic in ("sr", "relevance") and (latest is None or latest.seq < station.broadcast.trial_seq):
        trial = pipeline and pipeline.trial  # Nothing is pushed yet, and the last trial's would mislead.
        body = to_json((trial and (trial.sr() if topic == "sr" else trial.relevance())) or {})
    return b'%b%b"age_s":%b}' % (body[:-1], b"," * (len(body) > 2), to_json(station.age_s(now_s)))
