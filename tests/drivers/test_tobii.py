"""The Tobii Pro driver on its stand-in."""

import math
import re
from types import SimpleNamespace

import numpy as np
import pytest

from gazestream.core.errors import DeviceError, InputError
from gazestream.core.samples import Screen
from gazestream_drivers.device import Unavailable
from gazestream_drivers.tobii import Tobii
from gazestream_simulators.standins import tobii as standin
from gazestream_simulators.standins.tobii import EyeTracker, TobiiResearch
from tests.drivers.rig import Reader, driving, playback_of, ramp, read
from tests.support import until

PIXELS = Screen((1280, 1024))


def tobii(playback, screen=PIXELS, rate_hz=None, licences=()):
    return Tobii(TobiiResearch(playback), None, screen, rate_hz, licences)


def test_a_stall_makes_samples_late_but_neither_lost_nor_bunched():
    playback = playback_of(ramp(150, 120), stall_ms=160)
    with driving(tobii(playback)) as (name, publisher):
        rows, stamps_s = Reader(name).first(150)
    np.testing.assert_allclose(rows[:, 0], np.arange(100, 250))
    np.testing.assert_allclose(np.diff(stamps_s), 1 / 120, atol=0.0003)
    assert publisher.gaps == 0


def test_rows_that_the_tracker_leaves_out_are_counted_as_gaps():
    playback = playback_of(ramp(200, 600), loss=0.05)
    with driving(tobii(playback)) as (name, publisher):
        reader = Reader(name)
        until(lambda: playback.finished)
    assert publisher.gaps == np.count_nonzero(np.diff(reader.all()[0][:, 0]) > 1.5) > 0


def test_the_flag_decides_what_is_lost_and_points_off_the_screen_stay(monkeypatch):
    real = standin.gaze_data
    left_invalid = {"left_gaze_point_validity": 0, "right_pupil_validity": 0}
    monkeypatch.setattr(standin, "gaze_data", lambda *arguments: real(*arguments) | left_invalid)
    samples = ramp(2)
    samples.gaze[0, 1, 0] = -128
    device = tobii(playback_of(samples), Screen())
    device.connect()
    rows, _ = read(device, 2)
    device.close()
    np.testing.assert_array_equal(rows[0, :6], [math.nan, math.nan, 3.5, -0.1, 400 / 1024, math.nan])
    assert rows[0, 7:].tolist() == [0, 1]
    assert (device.format.unit, device.format.screen) == (
        "normalized",
        Screen(size_mm=(338, 270)),
    )


def test_a_silent_loss_of_the_connection_is_mended_too(monkeypatch):
    monkeypatch.setattr("gazestream_drivers.tobii._SILENCE_S", 0.1)
    monkeypatch.setattr("gazestream_drivers.tobii.NEWS", {})
    with driving(tobii(playback_of(ramp(100), disconnect_s=0.1))) as (name, _):
        np.testing.assert_allclose(Reader(name).first(100)[0][:, 0], np.arange(100, 200))


def test_a_new_rate_reopens_the_stream_under_the_same_identity(monkeypatch):
    changed = "EYETRACKER_NOTIFICATION_GAZE_OUTPUT_FREQUENCY_CHANGED"
    monkeypatch.setattr(TobiiResearch, changed, changed.lower(), raising=False)
    playback = playback_of(ramp(20, 300), playing=False)
    device = tobii(playback)
    with driving(device) as (name, _):
        before = Reader(name)
        playback.rate_hz = 600
        device._tracker._send(changed.lower(), {})
        before.all()
        playback.play()
        after = Reader(name)
        assert after.first(20)[0][0, 0] == 100
    assert (before.description.rate_hz, after.description.rate_hz) == (300, 600)
    assert before.description.source_id == after.description.source_id


def test_a_refused_licence_is_named(monkeypatch, tmp_path):
    (licence := tmp_path / "key").write_bytes(b"expired")
    monkeypatch.setattr(EyeTracker, "apply_licenses", lambda self, key: (key,) if key == b"expired" else ())
    with pytest.raises(DeviceError, match=re.escape(f"refused the licence {licence}")):
        tobii(playback_of(ramp()), licences=[licence]).connect()


def test_a_missing_licence_is_not_waited_for(monkeypatch):
    def refuse(*_, **__):
        raise type("EyeTrackerLicenseError", (Exception,), {})

    monkeypatch.setattr(EyeTracker, "subscribe_to", refuse)
    with pytest.raises(DeviceError, match="--license") as refusal:
        tobii(playback_of(ramp())).connect()
    assert not isinstance(refusal.value, Unavailable)


def test_a_rate_that_the_tracker_lacks_is_refused_with_those_it_has():
    with pytest.raises(InputError, match="no rate of 60 Hz; it offers 50"):
        tobii(playback_of(ramp(5, 50)), rate_hz=60).connect()


@pytest.mark.parametrize(("addresses", "message"), [("", "tobii-tet"), ("ba", "--address: a, b")])
def test_it_never_guesses_a_tracker(monkeypatch, addresses, message):
    found = [SimpleNamespace(address=address) for address in addresses]
    monkeypatch.setattr(TobiiResearch, "find_all_eyetrackers", lambda self: found)
    with pytest.raises(DeviceError, match=message):
        tobii(playback_of(ramp())).connect()
