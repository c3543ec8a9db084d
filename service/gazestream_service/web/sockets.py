"""One websocket client, from its handshake to its leaving."""

import asyncio
from collections.abc import Collection
from concurrent.futures import Future
from time import monotonic

import msgspec
from fastapi import WebSocket

from gazestream.core.errors import GazestreamError, InputError
from gazestream_service.delivery.link import frame
from gazestream_service.delivery.outbox import Outbox
from gazestream_service.protocol import Request, Subscribe
from gazestream_service.stations.hub import Hub
from gazestream_service.stations.station import Station
from gazestream_service.web import requests

MAX_CLIENTS = 256
REQUESTS_PER_S = 20_000
_BYTES_PER_REQUEST = 1000  # A long request counts as several,
_COST_OF_ERROR = 100  # and so does a bad one.
_COST_OF_COMMAND = 20
_PAUSE_S = 0.05
_DECODER = msgspec.json.Decoder(Request)


class Client:
    """A client stays with the station that it first got, unless that one has no stream to come back."""

    def __init__(self, websocket: WebSocket, hub: Hub) -> None:
        self._websocket, self._hub = websocket, hub
        self._name = websocket.query_params.get("stream") or None
        self._outbox = Outbox(websocket.state.link)
        self._station: Station | None = None
        self._topics: Collection[str] = ()
        self._allowance, self._counted_s = float(REQUESTS_PER_S), monotonic()

    async def serve(self) -> None:
        try:
            while (message := await self._websocket.receive())["type"] == "websocket.receive":
                data = message.get("text") or message.get("bytes") or b""
                now_s = monotonic()
                refill = (now_s - self._counted_s) * REQUESTS_PER_S
                self._allowance, self._counted_s = min(self._allowance + refill, REQUESTS_PER_S), now_s
                if self._allowance > 0:
                    self._allowance -= len(data) / _BYTES_PER_REQUEST + self._handle(data)
                else:
                    self._refuse(
                        data, InputError("too many requests, or too many bad ones; slow down", "rate_limit")
                    )
                    self._allowance -= _PAUSE_S * REQUESTS_PER_S / 2
                    await asyncio.sleep(_PAUSE_S)
                await self._outbox.replies_taken()
        finally:
            self._move(None)

    def follow(self) -> None:
        """A stream has appeared. Called from the discovery thread, before the stream is connected."""
        station = self._station
        if self._name is None and station and not (station.real or station.source or station.open_trial):
            try:
                self._move(self._hub.station(None))
            except GazestreamError as error:
                self._move(None)
                self._refuse(b"", error)

    def _move(self, target: Station | None) -> None:
        if target is not self._station:
            seq = self._station.broadcast.seq if self._station else 0
            for station, topics in ((self._station, ()), (target, self._topics)):
                if station:
                    with station.lock:
                        station.broadcast.seq = max(station.broadcast.seq, seq)  # The client's keep rising.
                        station.broadcast.subscribe(self._outbox, topics)
            self._station = target

    def _handle(self, data: str | bytes) -> int:
        """Answer a request, and return what it counts as."""
        outbox = self._outbox
        try:
            request = requests.parse(data, _DECODER)
            station = self._station = self._station or self._hub.station(self._name)
            with station.lock:
                if isinstance(request, Subscribe):
                    head, missed = requests.subscription(station, request)
                    outbox.reply(requests.reply(station, request, head))
                    for message in missed:
                        outbox.push(message.topic, message.seq, frame(message.body))
                    self._topics = request.topics
                    station.broadcast.subscribe(outbox, request.topics)
                    return _COST_OF_COMMAND + len(missed)
                result = requests.answer(station, request)
                if isinstance(result, Future):
                    result.add_done_callback(
                        lambda done: outbox.reply(requests.reply(station, request, done.result()))
                    )
                    return _COST_OF_COMMAND
                outbox.reply(requests.reply(station, request, result))
        except GazestreamError as error:
            self._refuse(data, error)
            return _COST_OF_ERROR
        return 1

    def _refuse(self, data: str | bytes, error: GazestreamError) -> None:
        self._outbox.reply(requests.failure(data, error))
