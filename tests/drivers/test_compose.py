"""The Compose file as Compose reads it, and its commands run directly. No container is started."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.drivers.rig import Reader
from tests.support import Service, free_port, running, until

ROOT = Path(__file__).parents[2]
TRACKERS = {"eyelink": "EyeLink", "tobii": "Tobii", "tobii-tet": "Tobii-1750"}


def configuration(*options):
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(compose[0]) or subprocess.run([*compose, "version"], capture_output=True).returncode:
        pytest.skip("needs Docker Compose 2 or later")
    environment = os.environ | {"SCREEN_PX": "1280x1024", "EYELINK_ADDRESS": "127.0.0.1"}
    command = [*compose, *options, "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=environment))["services"]


def option(service, name):
    return service["command"][service["command"].index(name) + 1]


def volume_at(service, target):
    (volume,) = (volume for volume in service["volumes"] if volume["target"] == target)
    assert volume["type"] == "volume"
    return volume["source"]


def test_by_default_nothing_is_reachable_from_the_network():
    services = configuration()
    assert set(services) == {"service", "simulator"}
    assert [port["host_ip"] for port in services["service"]["ports"]] == ["127.0.0.1"]
    assert "network_mode" not in services["service"]
    assert services["simulator"]["network_mode"] == "service:service"
    assert re.search(r"^USER [1-9]", (ROOT / "Dockerfile").read_text("utf-8"), re.MULTILINE)


@pytest.mark.parametrize("tracker", TRACKERS)
def test_a_tracker_shares_nothing_with_the_simulator(tracker):
    services = configuration("--profile", tracker)
    (name,) = services[tracker]["depends_on"]
    real, simulated = services[name], services["service"]
    assert real["network_mode"] == services[tracker]["network_mode"] == "host"
    assert (option(real, "--host"), option(real, "--stream")) == ("127.0.0.1", TRACKERS[tracker])
    assert option(real, "--port") != option(simulated, "--port")
    assert volume_at(real, option(real, "--record")) != volume_at(simulated, option(simulated, "--record"))
    for service in services.values():
        assert service["cap_drop"] == ["ALL"]
        assert "--lab" not in service["command"]


@pytest.mark.parametrize("tracker", TRACKERS)
def test_a_drivers_command_runs_on_its_stand_in(tracker, tmp_path):
    (file := tmp_path / "gaze.csv").write_text(
        "t_ms,x_px,y_px\n" + "".join(f"{20 * i},{i},9\n" for i in range(1, 31))
    )
    command = configuration("--profile", tracker)[tracker]["command"]
    command = [word.replace("/tet/libtet.so", str(file)) for word in command]
    with running(*command, "--simulate", file, "--screen-px", "1280x1024"):
        rows, _ = Reader(f"{TRACKERS[tracker]}-simulated").first(30)
    assert rows[:, 3].round().tolist() == list(range(1, 31))


def test_the_service_and_the_simulator_run_together_behind_a_token(tmp_path):
    services, port = configuration(), free_port()
    # Outside a container, the test must not listen on every interface.
    places = {"0.0.0.0": "127.0.0.1", "8765": port, "/recordings": tmp_path}
    serve = [places.get(word, word) for word in services["service"]["command"]]
    assert "GAZESTREAM_TOKEN" in services["service"]["environment"]
    with (
        running(*serve, env=os.environ | {"GAZESTREAM_TOKEN": "token-for-this-test"}) as process,
        running(*services["simulator"]["command"]),
    ):
        service = Service(process, port)
        until(service.ready, "the service")
        assert service.http("/api/clock")[0] == 401
        with service.socket("relevance", query="?token=token-for-this-test") as client:
            assert client.wait_for("relevance")["sentences"]
    assert list(tmp_path.rglob("*.xdf"))
