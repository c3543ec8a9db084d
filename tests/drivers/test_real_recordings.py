"""Each driver's command, on its stand-in, over real LSL, with drift, stalls and a disconnection."""

from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest

from gazestream.core.gaze import blank_lost
from gazestream.core.samples import Samples
from gazestream.lsl.channels import map_channels
from gazestream.recordings.files import read_recording
from gazestream_simulators.standins.playback import Faults
from tests.drivers.rig import Reader, unique_name
from tests.support import PATIENCE_S, running

FAULTS = "drift_ppm=100,stall_ms=150,disconnect_s=2.5"
RUNS = {
    "eyelink": ("eyelinker/bino1000.asc.gz", 1000, "eyelink"),
    "eyelink --own": ("eyelinker/mono250.asc.gz", 250, "eyelink", "--own"),
    "tobii": ("tobii2150/p9GZD.txt", 50, "tobii", "--screen-px", "1280x1024"),
    "tobii-tet": ("tobii2150/p9GZD.txt", 50, "tobii-tet", "--screen-px", "1280x1024"),
}


@pytest.fixture(scope="module")
def runs(data):
    """All at once, since they play in real time."""
    with ExitStack() as stack:
        runs = {}
        for key, (file, rate_hz, *command) in RUNS.items():
            name, path = unique_name(), data / "recordings" / file
            recording = read_recording(path)  # first, so that the drivers find its kernels compiled
            options = ("--simulate", path, "--faults", FAULTS, "--name", name)
            process = stack.enter_context(running("driver", *command, *options))
            runs[key] = SimpleNamespace(name=name, recording=recording, rate_hz=rate_hz, process=process)
        for run in runs.values():
            run.reader = Reader(run.name)
        for run in runs.values():
            run.rows, run.stamps_s = run.reader.all()
            run.status, run.output = run.process.wait(PATIENCE_S), run.process.output()
    return runs


@pytest.mark.parametrize("key", RUNS)
def test_every_sample_arrives_in_order_with_its_true_time(runs, key):
    run = runs[key]
    recording = run.recording
    blocks = [entry for entry in recording.log if isinstance(entry, Samples)]
    gaze = np.concatenate([block.gaze for block in blocks])
    blank_lost(gaze, recording.screen)
    steps_s = np.minimum(np.diff(np.concatenate([block.t_us for block in blocks])) / 1e6, 1)

    published = run.rows[:, :6].reshape(-1, 2, 3)
    np.testing.assert_allclose(published[:, -gaze.shape[1] :, :2], gaze[:, :, :2], atol=1e-3)
    device_s = run.rows[:, 6]
    assert np.count_nonzero(abs(np.diff(device_s) - steps_s) > 1e-6) == 1  # at the disconnection
    assert (np.diff(run.stamps_s) > 0).all()
    error_s = abs(run.stamps_s - Faults(drift_ppm=100).local_s(device_s)).max()
    print(f"{key}: {len(gaze)} samples, stamps at most {error_s * 1e3:.3f} ms from the truth")
    assert error_s < 0.001

    assert run.status == 0
    assert f"Published {len(gaze)} samples" in run.output
    assert "lost" in run.output or "Waiting" in run.output
    description = run.reader.description
    assert description.rate_hz == run.rate_hz
    assert description.facts["simulated"] == "true"
    found = map_channels(description)
    assert (found.unit, len(found.eyes)) == ("pixels", 2)
    assert found.screen.size_px == (recording.screen.size_px or (1280, 1024))
