"""An ioHub eye tracker that is fed the benchmark's LSL stream, and is polled every millisecond."""

import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pylsl
from psychopy.iohub import launchHubServer
from psychopy.iohub.devices.eyetracker.hw import mouse

from benchmarks.frame_loop import STREAM


class EyeTracker(mouse.EyeTracker):
    """Runs in ioHub's process. It keeps only the newest position, so it does less than a real driver."""

    _inlet = None

    def _poll(self):
        if self._inlet is None:
            self._inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", STREAM)[0])
        while sample := self._inlet.pull_sample(0.0)[0]:
            self._latest_gaze_position = sample[:2]


@contextmanager
def fed_by_lsl(win):
    """ioHub finds a device as a plug-in, with its settings beside it. The mouse tracker's settings serve."""
    with tempfile.TemporaryDirectory() as name:
        package, about = Path(name, "lsl_tracker"), Path(name, "lsl_tracker-1.dist-info")
        shutil.copytree(Path(mouse.__file__).parent, package, ignore=shutil.ignore_patterns("*.py*"))
        for file in package.glob("*.yaml"):
            file.write_text(file.read_text().replace("eyetracker.hw.mouse", "eyetracker.lsl"))
        (package / "__init__.py").write_text(
            f"from {mouse.__name__} import *\nfrom {__name__} import EyeTracker as Fed\n"
            "class EyeTracker(Fed): pass\n"
        )
        about.mkdir()
        (about / "METADATA").write_text("Name: lsl_tracker\nVersion: 1\n")
        (about / "entry_points.txt").write_text("[psychopy.iohub.devices.eyetracker]\nlsl = lsl_tracker\n")
        os.environ["PYTHONPATH"] = os.pathsep.join([name, str(Path(__file__).parents[1])])
        sys.path.append(name)
        settings = {"name": "tracker", "device_timer": {"interval": 0.001}}
        hub = launchHubServer(window=win, **{"eyetracker.lsl.EyeTracker": settings})
        try:
            yield hub.getDevice("tracker")
        finally:
            hub.quit()
