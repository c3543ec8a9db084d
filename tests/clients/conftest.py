import pytest

from gazestream.client import Client
from tests.clients.rig import cable_to, tracking
from tests.support import serving, until


@pytest.fixture(scope="package")
def rig():
    with tracking("client-eye") as eye, serving("--stream", "client-eye") as service:
        service.wait_until_live()
        yield eye, service


@pytest.fixture
def eye(rig):
    rig[0].at, rig[0].is_stalled = (640, 512), False
    return rig[0]


@pytest.fixture
def service(rig, eye):
    yield rig[1]
    rig[1].http("/api/trial.end", {"discard": True})


@pytest.fixture
def cable(service):
    with cable_to(service.port) as cable:
        yield cable


@pytest.fixture
def client(cable):
    with Client(cable.url) as client:
        until(lambda: client.gaze and client.status["state"] == "live", "gaze")
        yield client
