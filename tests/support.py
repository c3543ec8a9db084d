"""Real processes, sockets and LSL streams for the tests."""

import json
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest
from websockets.sync.client import connect

GAZESTREAM = [sys.executable, "-m", "gazestream"]
PATIENCE_S = 90
WINDOWS = sys.platform == "win32"


def only_on(*systems, reason):
    """Marks a test that only "linux", "darwin" or "win32" can run. Elsewhere it is left out, not skipped."""
    return pytest.mark.only_on(*systems, reason=reason)


def until(condition, what="the condition", timeout=PATIENCE_S):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def run(*args, **options):
    """Run a gazestream command to its end."""
    return subprocess.run([*GAZESTREAM, *map(str, args)], capture_output=True, encoding="utf-8", **options)


@contextmanager
def started(command, **options):
    """A program in the background. `process.output()` is what it has printed so far.

    `process.interrupt()` is Ctrl-C. At the end of the block it is interrupted, and must then end.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        log = Path(folder, "output")
        if WINDOWS:  # Ctrl-C goes to a whole console, so each program has its own.
            options["creationflags"] = subprocess.CREATE_NO_WINDOW
        with log.open("ab") as sink:
            process = subprocess.Popen(list(map(str, command)), stdout=sink, stderr=sink, **options)
        process.output = lambda: log.read_text("utf-8", "replace")
        process.interrupt = lambda: _interrupt(process)
        try:
            yield process
        finally:
            try:
                if WINDOWS:
                    _interrupt(process)
                else:
                    process.terminate()
                process.wait(30)
            finally:
                process.kill()
                print(process.output()[-4000:])


def running(*args, **options):
    """A gazestream command in the background, as with `started`."""
    return started([*GAZESTREAM, *args], **options)


_PRESS_CTRL_C = """
import ctypes, sys
kernel = ctypes.windll.kernel32
kernel.FreeConsole()
if kernel.AttachConsole(int(sys.argv[1])):
    kernel.SetConsoleCtrlHandler(None, True)
    kernel.GenerateConsoleCtrlEvent(0, 0)
"""


def _interrupt(process):
    if process.poll() is not None:
        return
    if WINDOWS:
        subprocess.run([sys.executable, "-c", _PRESS_CTRL_C, str(process.pid)], check=True)
    else:
        process.send_signal(signal.SIGINT)


@contextmanager
def virtual_screen(width_px, height_px):
    """An X server with no window manager. Gives the value for DISPLAY."""
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    pytest.importorskip("tkinter")
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", f"{width_px}x{height_px}x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


class Socket:
    """A bare websocket client that keeps what is pushed to it in `pushed`."""

    def __init__(self, connection):
        self.connection = connection
        self.pushed = []
        self._ids = count(1)

    def receive(self):
        message = json.loads(self.connection.recv(PATIENCE_S))
        if message["type"] not in ("reply", "error"):
            self.pushed.append(message)
        return message

    def answer(self):
        while (message := self.receive())["type"] not in ("reply", "error"):
            pass
        return message

    def ask(self, kind, **fields):
        """Send a request, and return the whole `reply` or `error`."""
        self.connection.send(json.dumps({"type": kind, "id": next(self._ids), **fields}))
        return self.answer()

    def call(self, kind, **fields):
        """Send a request that must succeed, and return its result."""
        answer = self.ask(kind, **fields)
        assert answer["type"] == "reply", answer
        return answer["result"]

    def of(self, kind):
        return [message for message in self.pushed if message["type"] == kind]

    def wait_for(self, kind, where=lambda message: True):
        """The next message of a type that passes a test."""
        deadline = time.monotonic() + PATIENCE_S
        while (message := self.receive())["type"] != kind or not where(message):
            assert time.monotonic() < deadline, f"timed out waiting for {kind}"
        return message


class Service:
    def __init__(self, process, port):
        self.process, self.port = process, port
        self.url = f"http://127.0.0.1:{port}"
        self.ws_url = f"ws://127.0.0.1:{port}/ws"

    def http(self, path, body=None, headers=None):
        """GET, or POST a body. Returns the status and the JSON answer."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers or {})
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, json.load(response)

    def ready(self):
        assert self.process.poll() is None, self.process.output()
        try:
            return self.http("/health")[0] in (200, 401)
        except OSError:
            return False

    def wait_until_live(self, streams=1):
        def live():
            return sum(stream["state"] == "live" for stream in self.http("/health")[1]["streams"])

        until(lambda: live() >= streams, "live streams")

    @contextmanager
    def socket(self, *topics, query="", **options):
        with connect(self.ws_url + query, max_size=None, max_queue=None, proxy=None, **options) as connection:
            client = Socket(connection)
            if topics:
                client.call("subscribe", topics=topics)
            yield client


@contextmanager
def serving(*args, command="serve", port=None, **options):
    """`gazestream serve` on a free port, ready. It records only if `args` has `--record`."""
    port = port or free_port()
    if command == "serve" and "--record" not in args:
        args = (*args, "--no-record")
    with running(command, "--port", port, *args, **options) as process:
        service = Service(process, port)
        until(service.ready, "the service")
        yield service
