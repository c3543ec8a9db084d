"""The client in real PsychoPy on a virtual screen. Set PSYCHOPY_PYTHON to PsychoPy's interpreter."""

import json
import os
import subprocess
import time

import pytest
from matplotlib.image import imread

from gazestream.client import Client
from tests.clients.rig import ROOT, code_blocks, virtual_screen
from tests.support import running, serving, until

GRAB = "import sys; from PIL import ImageGrab; ImageGrab.grab().save(sys.argv[1])"


@pytest.fixture
def desktop(tmp_path):
    print(f"\nscreenshots are in {tmp_path}")
    with virtual_screen() as env:
        yield {"env": {**env, "PYTHONPATH": str(ROOT), "HOME": str(tmp_path)}, "cwd": tmp_path}


def psychopy(*args):
    return [os.environ["PSYCHOPY_PYTHON"], *map(str, args)]


def test_boxes_match_the_rendered_pixels(service, desktop, tmp_path):
    subprocess.run(psychopy(ROOT / "checks/psychopy_boxes.py", service.url, tmp_path), check=True, **desktop)


def test_the_manual_runs(service, desktop):
    (code,) = [block for block in code_blocks("python-client.md", "python") if "psychopy" in block]
    code = code.replace("127.0.0.1:8765", f"127.0.0.1:{service.port}")
    subprocess.run(psychopy("-c", code), check=True, **desktop)
    assert service.http("/api/trials")[1]["result"][-1]["trial"] == "moons"


def test_the_raven_example_reports_where_the_mouse_rested(desktop, tmp_path):
    def xdotool(*args):
        subprocess.run(["xdotool", *map(str, args)], check=True, **desktop)

    def press_space_until(condition):
        until(lambda: condition() or xdotool("key", "space") or time.sleep(0.5))

    def screenshot(name):
        subprocess.run(psychopy("-c", GRAB, name), check=True, **desktop)
        return imread(tmp_path / name)

    def rest_on(x_px, y_px, aoi):
        xdotool("mousemove", x_px, y_px)
        until(lambda: (fixation := watcher.fixation) and fixation["aoi"] == aoi, f"a fixation on {aoi}")

    with (
        running("simulate", "mouse", "--name", "pilot", env=desktop["env"]),
        serving("--stream", "pilot") as service,
        Client(service.url) as watcher,
    ):
        command = psychopy(ROOT / "examples/psychopy_raven.py", "p01", "--url", service.url, "--problems", 1)
        experiment = subprocess.Popen(command, **desktop)
        try:
            until(lambda: screenshot("welcome.png")[:, :, 0].std() > 0.02, "the instructions")
            time.sleep(2)
            xdotool("mousemove", 640, 512, "key", "space")
            until(lambda: watcher.status.get("trial") == "1", "the first problem")
            for x_px, y_px, aoi in ((435, 154, "1"), (640, 358, "5"), (845, 563, "9"), (300, 860, "10")):
                rest_on(x_px, y_px, aoi)
            screenshot("problem.png")
            press_space_until(lambda: service.http("/api/trials")[1]["result"])
            xdotool("mousemove", 435, 154, "sleep", 0.5)  # the response phase is not in the scanpath
            screenshot("response.png")
            xdotool("mousemove", 410, 860, "mousedown", 1)
            assert experiment.wait(30) == 0
        finally:
            experiment.kill()
    result = json.loads((tmp_path / "raven.jsonl").read_text())
    assert result["scanpath"] == ["1", "5", "9", "10"]
    assert len(result["sr"]["aois"]) == 10
    assert result["quality"]["accuracy_px"] == pytest.approx(0.8 * 492, abs=5)  # it stayed at the centre
