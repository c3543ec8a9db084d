"""`simulate mouse` on a virtual screen."""

import os
import subprocess
import sys

import pytest

from gazestream.client import Client
from tests.clients.rig import virtual_screen
from tests.support import only_on, run, running, serving, until

MOVE = "import tkinter; t = tkinter.Tk(); t.geometry('+0+0'); t.update(); {}; t.update()"


@only_on("linux", reason="needs a virtual screen")
def test_the_pointer_becomes_fixations():
    with (
        virtual_screen() as env,
        running("simulate", "mouse", "--name", "pointer", env=env),
        serving("--stream", "pointer") as service,
        Client(service.url) as client,
    ):
        for x_px, y_px in ((50, 60), (900, 700)):
            warp = f"t.event_generate('<Motion>', warp=True, x={x_px}, y={y_px})"
            subprocess.run([sys.executable, "-c", MOVE.format(warp)], env=env, check=True)
            near = pytest.approx((x_px, y_px), abs=3)
            until(lambda near=near: (now := client.fixation) and (now["x_px"], now["y_px"]) == near)
        assert until(lambda: client.status["screen"].get("size_px")) == [1280, 1024]


@only_on("linux", reason="other systems always have a desktop")
def test_without_a_desktop_it_says_so():
    outcome = run("simulate", "mouse", env={**os.environ, "DISPLAY": ""})
    assert outcome.returncode == 1
    assert "needs a desktop" in outcome.stderr
