"""The peers: relays from LSL to a websocket that analyse nothing and record nothing.

    python -m benchmarks.live.relays bare|fastapi|ezmsg PORT STREAMS

All use our JSON library and no compression, so only their structure differs from the service's.
"""

import asyncio
import sys
import threading
from collections import defaultdict

import msgspec
import pylsl

encode = msgspec.json.Encoder().encode


def inlet_for(name: str) -> pylsl.StreamInlet:
    inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", name)[0])
    inlet.open_stream()
    return inlet


def message(rows: list[list[float]]) -> bytes:
    x_px, y_px, t_s = zip(*rows, strict=True)
    return encode({"type": "gaze", "t_s": t_s, "x_px": x_px, "y_px": y_px})


def stream_of(path: str) -> str:
    return path.rpartition("=")[2]


def bare(port: int, _: int) -> None:
    """The floor: one thread that blocks on the inlet and writes to the socket."""
    from websockets.sync.server import serve

    def relay(connection) -> None:
        inlet = inlet_for(stream_of(connection.request.path))
        while True:
            connection.send(message([inlet.pull_sample()[0]]), text=True)

    serve(relay, "127.0.0.1", port, compression=None).serve_forever()


def fastapi(port: int, _: int) -> None:
    """An inlet thread that hands samples to FastAPI's loop."""
    import uvicorn
    from fastapi import FastAPI, WebSocket

    app = FastAPI()

    @app.websocket("/ws")
    async def relay(websocket: WebSocket, stream: str) -> None:
        loop, queue = asyncio.get_running_loop(), asyncio.Queue()

        def pull() -> None:
            inlet = inlet_for(stream)
            while True:
                loop.call_soon_threadsafe(queue.put_nowait, inlet.pull_sample()[0])

        await websocket.accept()
        threading.Thread(target=pull, daemon=True).start()
        while True:
            await websocket.send_text(message([await queue.get()]).decode())

    uvicorn.run(app, port=port, log_level="critical", ws_per_message_deflate=False)


def ezmsg(port: int, streams: int) -> None:
    """ezmsg-lsl's inlet unit with its default settings, into a unit that broadcasts, in one process."""
    from concurrent.futures import ThreadPoolExecutor

    import ezmsg.core as ez
    from ezmsg.lsl.inlet import LSLInfo, LSLInletSettings, LSLInletUnit
    from websockets.asyncio.server import broadcast, serve

    clients = defaultdict(set)

    class Sink(ez.Unit):
        INPUT = ez.InputStream(object)

        @ez.task
        async def listen(self) -> None:
            async def keep(connection) -> None:
                clients[stream_of(connection.request.path)].add(connection)
                await connection.wait_closed()

            # Each inlet blocks a worker thread, and by default there are too few for many streams.
            asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(streams + 4))
            await (await serve(keep, "127.0.0.1", port, compression=None)).serve_forever()

        @ez.subscriber(INPUT)
        async def relay(self, chunk) -> None:
            if chunk is not None and len(chunk.data):
                broadcast(clients[chunk.key], message(chunk.data.tolist()).decode())

    sink = Sink()
    inlets = {
        f"bench{i}": LSLInletUnit(LSLInletSettings(info=LSLInfo(name=f"bench{i}"))) for i in range(streams)
    }
    connections = [(inlet.OUTPUT_SIGNAL, sink.INPUT) for inlet in inlets.values()]
    ez.run({"sink": sink, **inlets}, connections=connections, force_single_process=True)


if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]), int(sys.argv[3]))
