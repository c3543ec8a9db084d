"""`doctor --targets` in a real window, on drivers whose stand-ins have planted faults."""

import getpass
import json
import os
import re
import socket
import subprocess
from contextlib import ExitStack

import numpy as np
import pytest

from gazestream.commands.doctor.geometry import judge_geometry, measure_geometry
from gazestream.commands.doctor.listening import Heard
from gazestream.commands.doctor.targets import Target
from gazestream.core.samples import Screen
from gazestream.lsl.channels import ABSENT, ChannelMap, Eye
from gazestream_drivers.eyelink import Listener
from gazestream_drivers.tobii import Tobii
from gazestream_simulators.standins.eyelink import Pylink
from gazestream_simulators.standins.tobii import TobiiResearch
from tests.drivers.rig import SCREEN, driving, playback_of, ramp
from tests.support import GAZESTREAM, only_on, virtual_screen

PLANTED = {
    "": {},
    "flipped_y": {"flip_y": True},
    "wrong_screen": {},
    "delay": {"delay_ms": 30},
    "dropped_samples": {"loss": 0.03},
}


def device_with(fault, playback):
    if fault == "flipped_y":
        return Listener(Pylink(playback), "127.0.0.1", Screen())
    screen = Screen((1920, 1080)) if fault == "wrong_screen" else SCREEN
    return Tobii(TobiiResearch(playback), None, screen, None, ())


@only_on("linux", reason="the window goes on a virtual screen")
def test_each_planted_fault_is_named_and_a_sound_tracker_passes(tmp_path):
    playbacks = {fault: playback_of(ramp(120 * 150, 120), **faults) for fault, faults in PLANTED.items()}
    random = np.random.default_rng(0)
    with ExitStack() as stack:
        environment = os.environ | {"DISPLAY": stack.enter_context(virtual_screen(1280, 1024))}
        names = {
            fault: stack.enter_context(driving(device_with(fault, playback)))[0]
            for fault, playback in playbacks.items()
        }
        command = [*GAZESTREAM, "doctor", "--targets", *(f"--stream={name}" for name in names.values())]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
        printed = ""
        with subprocess.Popen(command, cwd=tmp_path, env=environment, **pipes) as doctor:
            for line in doctor.stdout:
                printed += line
                if target := re.search(r"target \d of 9, at (\d+), (\d+)", line):
                    for playback in playbacks.values():  # the eyes go there, a little off
                        ahead = playback._gaze[playback._next :, :, :2]
                        ahead[:] = random.normal(list(map(int, target.groups())), 8)
    print(printed)
    assert doctor.returncode == 1
    for words in (
        "y is upside down",
        "fits one of about 19",
        "a delay of 3",
        "it drops samples",
        "4 to mend",
    ):
        assert words in printed

    text = (tmp_path / "doctor-report.json").read_text("utf-8")
    streams = dict(zip(sorted(names, key=names.get), json.loads(text)["streams"], strict=True))
    assert {fault: "".join(stream["findings"]) for fault, stream in streams.items()} == {f: f for f in names}
    assert streams[""]["timing"]["rate_hz"] == pytest.approx(120, abs=0.5)
    assert 0.1 < streams[""]["geometry"]["error_deg"] < 0.6
    for private in (*names.values(), socket.gethostname(), getpass.getuser(), str(tmp_path)):
        assert not re.search(rf"\b{re.escape(private)}\b", text)


def missing_one(gaze_px):
    gaze_px[4] = gaze_px[3]
    return gaze_px


@pytest.mark.parametrize(
    ("distort", "codes"),
    [
        (lambda gaze: gaze + 5, []),
        (lambda gaze: gaze[:, ::-1], ["swapped"]),
        (lambda gaze: gaze * (-1, 1) + (1280, 0), ["flipped_x"]),
        (lambda gaze: gaze / 1.25, ["wrong_screen"]),
        (lambda gaze: (gaze - (639, 511)) * (1, -1), ["flipped_y", "wrong_origin"]),
        (lambda gaze: gaze + 60, ["inaccurate"]),
        (missing_one, []),
        (lambda gaze: gaze * 0 + 300, ["not_following"]),
        (lambda gaze: np.random.default_rng(0).uniform(0, 1000, gaze.shape), ["not_following"]),
        (lambda gaze: gaze * np.nan, ["no_gaze"]),
    ],
)
def test_a_distortion_is_told_from_the_others(distort, codes):
    places = np.array([(x, y) for x in (128, 640, 1152) for y in (102, 512, 921)], float)
    targets = [Target(x, y, 2 * number, 2 * number + 2) for number, (x, y) in enumerate(places)]
    times_s = np.arange(900) / 50
    heard = Heard(np.repeat(distort(places), 100, axis=0).copy(), times_s, times_s, 0)
    channels = ChannelMap((Eye(0, 1, ABSENT, ABSENT),), "pixels", SCREEN, "a test")
    findings = judge_geometry(measure_geometry(heard, channels, targets, (1280, 1024)), SCREEN)
    assert [finding.code for finding in findings if finding.level == "mend"] == codes
