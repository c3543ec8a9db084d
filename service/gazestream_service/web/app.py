"""The routes."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response, WebSocket
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from pylsl import local_clock

import gazestream
from gazestream.core.errors import GazestreamError, InputError
from gazestream.core.events import to_json
from gazestream_service import protocol
from gazestream_service.options import WebOptions
from gazestream_service.stations.hub import Hub
from gazestream_service.web import metrics, requests, schema
from gazestream_service.web.access import Guard
from gazestream_service.web.sockets import MAX_CLIENTS, Client

_STATIC = Path(__file__).parent / "static"
_VIEWS = Path(gazestream.__file__).parent / "offline" / "report" / "assets"
_PAGES = {"/": "index.html", "/docs": "protocol.html", "/gazestream.js": "gazestream.js"}
_PAGE_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'self'"
    ),
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}
_STATUS = {"trial_open": 409, "no_trial": 409, "ambiguous_stream": 409, "no_stream": 404, "limit": 413}


def _json(body: bytes, status: int = 200) -> Response:
    headers = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
    return Response(body, status, headers, "application/json")


def _refusal(data: bytes, error: GazestreamError) -> Response:
    return _json(requests.failure(data, error), _STATUS.get(error.code, 400))


async def _body(http: Request) -> bytes:
    """The request's JSON: its body, read no further than the limit, or for GET its query."""
    if http.method == "GET":
        return to_json(
            {key: value for key, value in http.query_params.items() if key not in ("stream", "token")}
        )
    body = bytearray()
    async for part in http.stream():
        body += part
        if len(body) > requests.MAX_REQUEST_BYTES:
            break
    return bytes(body) or b"{}"


def _twin(hub: Hub, kind: Any) -> Callable[[Request], Awaitable[Response]]:
    decoder = msgspec.json.Decoder(kind)

    async def twin(http: Request) -> Response:
        data = await _body(http)
        try:
            request = requests.parse(data, decoder)
            station = hub.station(http.query_params.get("stream") or None)
            with station.lock:
                result = requests.answer(station, request)
        except GazestreamError as error:
            return _refusal(data, error)
        if isinstance(result, Future):
            result = await asyncio.wrap_future(result)
        return _json(requests.reply(station, request, result))

    return twin


def _page(name: str) -> Callable[[Request], Awaitable[Response]]:
    async def page(_: Request) -> Response:
        return FileResponse(_STATIC / name, headers=_PAGE_HEADERS)

    return page


def create_app(hub: Hub, options: WebOptions) -> FastAPI:
    app = FastAPI(openapi_url=None)
    clients: set[Client] = set()

    def follow() -> None:
        for client in list(clients):
            client.follow()

    hub.on_change = follow

    @app.websocket("/ws")
    async def websocket(websocket: WebSocket) -> None:
        if len(clients) >= MAX_CLIENTS:
            error = InputError(f"the service already has {MAX_CLIENTS} clients, its limit", "limit")
            await websocket.send_denial_response(_json(requests.failure(b"", error), 503))
            return
        client = Client(websocket, hub)
        clients.add(client)
        try:
            await websocket.accept()
            await client.serve()
        finally:
            clients.discard(client)

    for tag, kind in schema.REQUESTS.items():
        app.add_route(
            f"/api/{tag}", _twin(hub, kind), ["GET", "POST"] if tag in ("get", "clock") else ["POST"]
        )

    @app.get("/api/trials")
    async def trials(stream: str | None = None) -> Response:
        try:
            station = hub.station(stream or None)
        except GazestreamError as error:
            return _refusal(b"", error)
        with station.lock:
            results = [msgspec.Raw(body) for _, body in station.results]
        return _json(requests.reply(station, protocol.Clock(), results))

    @app.get("/health")
    async def health() -> Response:
        streams = [protocol.StreamState(s.name or "", s.state(local_clock())) for s in hub.stations()]
        return _json(to_json(protocol.Health(streams)))

    @app.get("/metrics")
    async def prometheus() -> Response:
        return Response(metrics.render(hub, clients), media_type="text/plain; version=0.0.4")

    @app.get("/schema.json")
    async def json_schema() -> Response:
        return _json(to_json(schema.json_schema()))

    @app.get("/openapi.json")
    async def openapi() -> Response:
        return _json(to_json(schema.openapi()))

    for path, name in _PAGES.items():
        app.add_route(path, _page(name))
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.mount("/views", StaticFiles(directory=_VIEWS))
    if options.experiment:
        app.mount("/experiment", StaticFiles(directory=options.experiment, html=True))

    app.add_middleware(Guard, options=options)
    app.add_middleware(
        CORSMiddleware, allow_origins=options.origins, allow_methods=["*"], allow_headers=["*"]
    )
    return app
