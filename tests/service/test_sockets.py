"""What the service relies on in uvicorn, the event loop and the system's table of file types."""

import asyncio
import mimetypes
import socket
import threading
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection

import uvicorn
from starlette.websockets import WebSocket
from websockets.sync.client import connect

from gazestream_service.delivery.outbox import Outbox
from gazestream_service.delivery.sockets import SharingProtocol, frame
from gazestream_service.options import StationOptions, WebOptions
from gazestream_service.stations.hub import Hub
from gazestream_service.web import listener
from gazestream_service.web.app import create_app
from tests.support import PATIENCE_S, until


@contextmanager
def hosting(app):
    server = uvicorn.Server(uvicorn.Config(app, ws=SharingProtocol, lifespan="off", log_config=None))
    loop = asyncio.SelectorEventLoop()
    with listener.listen("127.0.0.1", 0) as listening:
        port = listening.getsockname()[1]
        thread = threading.Thread(target=loop.run_until_complete, args=[server.serve([listening])])
        thread.start()
        try:
            until(lambda: server.started)
            yield port
        finally:
            server.should_exit = True
            thread.join()
            loop.close()


def fetch(port, path):
    connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)
    try:
        connection.request("GET", path)
        return connection.getresponse().getheader("content-type")
    except ConnectionError:
        return None
    finally:
        connection.close()


def test_another_threads_frames_arrive_whole_and_in_order_among_uvicorns_own():
    bodies = [b"%d" % number * size for number, size in enumerate([1, 200, 70_000, 600_000, 1] * 4)]

    async def app(scope, receive, send):
        websocket = WebSocket(scope, receive, send)
        await websocket.accept()
        outbox = Outbox(websocket.state.socket)
        await asyncio.to_thread(lambda: [outbox.push("trial", 0, frame(body)) for body in bodies])
        await websocket.receive()

    with hosting(app) as port, connect(f"ws://127.0.0.1:{port}", max_size=None, proxy=None) as client:
        pongs = []
        for body in bodies:
            pongs.append(client.ping())
            assert client.recv(PATIENCE_S, decode=False) == body
        assert all(pong.wait(PATIENCE_S) for pong in pongs)


def test_scripts_keep_their_type_and_connections_past_the_limit_are_closed(monkeypatch):
    mimetypes.add_type("text/plain", ".js")  # As the registry of many a Windows machine has it.
    monkeypatch.setattr(listener, "MAX_CONNECTIONS", 3)
    hub = Hub([], StationOptions(), "")
    with hosting(create_app(hub, WebOptions())) as port:
        with ExitStack() as stack:
            *_, extra = (stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(4))
            assert extra.recv(1) == b""
        for path in ("/static/dashboard.js", "/gazestream.js"):
            assert until(lambda path=path: fetch(port, path)).startswith("text/javascript")
    assert hub.close() == []
