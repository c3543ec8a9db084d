"""With default settings, every outlet is visible on this machine and closed to any other.

The two machines are network namespaces with a cable between them, so nothing reaches a real network.
"""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from tests.support import GAZESTREAM, only_on, started, until

pytestmark = only_on("linux", reason="needs network namespaces")

BOOTH_ADDRESS = "10.213.0.1"
OUTLETS = ["EyeLink-simulated", "EyeLink-simulated events", "EyeLink-simulated messages"]
LIST_STREAMS = """
import json, pylsl
found = pylsl.resolve_streams(1.5)
for stream in found:
    pylsl.StreamInlet(stream).open_stream(30)
print(json.dumps({"version": pylsl.library_version(), "names": sorted(stream.name() for stream in found)}))
"""
TRY_PORTS = """
import json, socket, sys
host, answering = sys.argv[1], []
with socket.socket(type=socket.SOCK_DGRAM) as asker:
    for port in map(int, sys.argv[2:]):
        asker.sendto(b"LSL:timedata\\r\\n1 0\\r\\n", (host, port))
        with socket.socket() as data:
            if data.connect_ex((host, port)) == 0:
                answering.append("tcp")
    asker.settimeout(0.5)
    try:
        while asker.recv(1000):
            answering.append("udp")
    except TimeoutError:
        print(json.dumps(answering))
"""


class Machine:
    """A network namespace in which LSL has no configuration."""

    def __init__(self, stack, home):
        self._stack = stack
        self._options = {"cwd": home, "env": {**os.environ, "HOME": str(home)}}
        del self._options["env"]["LSLAPICFG"]
        holder = stack.enter_context(started(["unshare", "--net", "sh", "-c", "echo ready; exec sleep 600"]))
        until(lambda: "ready" in holder.output() or holder.poll() is not None)
        if holder.poll() is not None:
            pytest.skip("needs the right to make network namespaces")
        self.pid = holder.pid
        self._enter = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
        self.run("ip", "link", "set", "lo", "up")

    def run(self, *command):
        command = [*self._enter, *map(str, command)]
        return subprocess.run(
            command, check=True, capture_output=True, encoding="utf-8", **self._options
        ).stdout

    def start(self, *args):
        self._stack.enter_context(started([*self._enter, *GAZESTREAM, *args], **self._options))

    def outlet_ports(self):
        return sorted(map(int, re.findall(r"0\.0\.0\.0(?:%lo)?:(16[5-8]\d\d)\b", self.run("ss", "-Hltn"))))

    def answering(self, host, ports):
        return json.loads(self.run(sys.executable, "-c", TRY_PORTS, host, *ports))

    def streams(self, pylsl_folder=""):
        return json.loads(self.run("env", f"PYTHONPATH={pylsl_folder}", sys.executable, "-c", LIST_STREAMS))


@contextmanager
def two_machines(home):
    with ExitStack() as stack:
        booth, other = Machine(stack, home), Machine(stack, home)
        booth.run("ip", "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", other.pid)
        for machine, address in ((booth, BOOTH_ADDRESS), (other, "10.213.0.2")):
            machine.run("ip", "address", "add", f"{address}/24", "dev", "cable")
            machine.run("ip", "link", "set", "cable", "up")
            machine.run("ip", "route", "add", "default", "dev", "cable")
        yield booth, other


def driver(folder):
    """The EyeLink driver, on a stand-in with gaze for five minutes."""
    path = folder / "gaze.csv"
    rows = "".join(f"{t_ms},400,300\n" for t_ms in range(0, 300_000, 20))
    path.write_text("t_ms,x_px,y_px\n" + rows, encoding="utf-8")
    return "driver", "eyelink", "--simulate", path, "--screen-px", "800x600"


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with two_machines(home) as (booth, other):
        booth.start(*driver(home))
        booth.start("serve", "--markers", "--no-record")
        until(lambda: len(booth.outlet_ports()) == len(OUTLETS), "the outlets")
        until(lambda: booth.streams()["names"] == OUTLETS, "the streams")
        yield booth, other


def test_another_machine_neither_finds_nor_reaches_an_outlet(rig):
    booth, other = rig
    ports = booth.outlet_ports()
    until(lambda: set(booth.answering("127.0.0.1", ports)) == {"tcp", "udp"}, "answers on loopback")
    assert other.answering(BOOTH_ADDRESS, range(16571, ports[-1] + 5)) == []
    assert other.streams()["names"] == []


@pytest.mark.parametrize("multicast", ["off", "on"])
def test_an_older_program_on_this_machine_finds_every_outlet(rig, multicast):
    if not (folder := os.environ.get("GAZESTREAM_OLD_PYLSL")):
        pytest.skip("set GAZESTREAM_OLD_PYLSL to a folder with pylsl 1.18.2")
    booth, _ = rig
    booth.run("ip", "link", "set", "lo", "multicast", multicast)
    until(lambda: booth.streams(folder) == {"version": 117, "names": OUTLETS}, "all three streams")


def test_lab_opens_the_outlets(tmp_path):
    with two_machines(tmp_path) as (booth, other):
        booth.start(*driver(tmp_path), "--lab")
        until(lambda: OUTLETS[0] in other.streams()["names"], "the stream")
        until(lambda: set(other.answering(BOOTH_ADDRESS, booth.outlet_ports())) == {"tcp", "udp"}, "answers")
