"""Origin, Host and token, on the websocket and on HTTP alike."""

import re
import socket
import ssl
import subprocess
from contextlib import contextmanager

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support import Socket, free_port, running, serving, until


@pytest.fixture(scope="module")
def service():
    with serving("--allow-origin", "https://lab.example") as service:
        yield service


@contextmanager
def websocket(port, host="127.0.0.1", query="", headers=None):
    """Always to our own port on loopback; `host` goes into the header only."""
    with socket.create_connection(("127.0.0.1", port)) as sock:
        with connect(f"ws://{host}:{port}/ws{query}", sock=sock, additional_headers=headers) as connection:
            yield Socket(connection)


def statuses(service, host="127.0.0.1", query="", **headers):
    http = service.http("/api/clock" + query, {}, headers | {"Host": f"{host}:{service.port}"})[0]
    try:
        with websocket(service.port, host, query, headers) as client:
            client.call("clock")
    except InvalidStatus as refusal:
        return http, refusal.response.status_code
    return http, 200


def test_foreign_pages_and_wrong_hosts_are_refused(service):
    own = f"127.0.0.1:{service.port}"
    for origin in (f"http://{own}", f"http://localhost:{service.port}", "https://lab.example"):
        assert statuses(service, Origin=origin) == (200, 200)
    for origin in (
        "https://other.example",
        "null",
        "http://127.0.0.1:1",
        f"http://{own}.other.example",
        f"https://{own}",
    ):
        assert statuses(service, Origin=origin) == (403, 403)
    assert statuses(service) == statuses(service, "localhost") == (200, 200)
    assert statuses(service, "other.example") == (403, 403)
    assert statuses(service, "other.example", Origin=f"http://other.example:{service.port}") == (403, 403)


def test_a_bind_beyond_loopback_makes_a_token_and_demands_it():
    with serving("--host", "0.0.0.0") as service:
        token = until(lambda: re.search(r"\?token=(\S+)", service.process.output()))[1]
        assert statuses(service) == statuses(service, query="?token=wr%C3%B6ng") == (401, 401)
        assert service.http("/health")[0] == service.http("/metrics")[0] == 401
        assert statuses(service, query=f"?token={token}") == (200, 200)
        assert statuses(service, Authorization=f"Bearer {token}") == (200, 200)
        assert statuses(service, "other.example", query=f"?token={token}") == (403, 403)


def test_tls(tmp_path):
    cert, key, port = tmp_path / "cert.pem", tmp_path / "key.pem", free_port()
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    with running("serve", "--port", port, "--no-record", "--tls-cert", cert, "--tls-key", key) as process:
        until(lambda: "https://" in process.output())
        with connect(
            f"wss://127.0.0.1:{port}/ws", ssl=ssl.create_default_context(cafile=cert), proxy=None
        ) as link:
            client = Socket(link)
            client.call("subscribe", topics=["status"])
            assert client.wait_for("status")["state"] == "lost"
            link.socket.shutdown(socket.SHUT_RDWR)
        process.interrupt()
        assert process.wait(30) == 0 and "Traceback" not in process.output()
