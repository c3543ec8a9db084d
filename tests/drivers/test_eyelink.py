"""The EyeLink driver on its stand-in."""

import math
import threading
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from gazestream.core.errors import DeviceError, InputError
from gazestream.core.inputs import TrialEnd, TrialStart
from gazestream.core.samples import Samples, Screen
from gazestream_drivers.device import Unavailable
from gazestream_drivers.eyelink import Listener, Owner, publish_from
from gazestream_simulators.standins.eyelink import EyeLinkListener, Pylink, Sample
from tests.drivers.rig import SCREEN, Reader, driving, playback_of, ramp, read, unique_name
from tests.support import until

STARTED, STOPPED = "RECORDING_STARTED", "RECORDING_STOPPED"
HOST = "127.0.0.1"


def listening(playback, screen=None):
    device = Listener(Pylink(playback), HOST, screen or Screen())
    device.connect()
    return device


def answer(monkeypatch, **replies):
    """Change what the tracker says of its variables. The mapping returned stays live."""
    ask = EyeLinkListener.readRequest

    def request(self, name):
        ask(self, name)
        self._reply = replies.get(name, self._reply)

    monkeypatch.setattr(EyeLinkListener, "readRequest", request)
    return replies


def forbid(monkeypatch, *methods):
    for method in methods:
        monkeypatch.setattr(
            EyeLinkListener, method, lambda *_, name=method: pytest.fail(f"{name} was called")
        )


@pytest.mark.parametrize("rate_hz", [250, 500, 1000, 2000])
def test_the_queue_is_drained_in_order_at_the_trackers_rate(rate_hz):
    device = listening(playback_of(ramp(60, rate_hz)))
    rows, stamps_s = read(device, 60)
    assert rows[:, 0].tolist() == rows[:, 3].tolist() == list(range(100, 160))
    np.testing.assert_allclose(np.diff(stamps_s), 1 / rate_hz, atol=0.0003)
    assert (device.format.rate_hz, device.format.screen) == (rate_hz, SCREEN)


@pytest.mark.parametrize("twins", ["flagged", "already apart", "unflagged"])
def test_twins_at_2000_hz_are_half_a_millisecond_apart(monkeypatch, twins):
    if twins == "already apart":
        monkeypatch.setattr(Sample, "getTime", lambda self: self._t_ms + self._flags / 4)
    elif twins == "unflagged":
        monkeypatch.delattr(Sample, "getFlags")
    rows, _ = read(listening(playback_of(ramp(100, 2000))), 100)
    np.testing.assert_allclose(np.diff(rows[:, 6]), 0.0005, atol=1e-7)


def test_time_runs_on_where_the_millisecond_counter_wraps(monkeypatch):
    playback = playback_of(ramp(200))
    ahead_s = 2**32 / 1e3 - (playback.device_s - playback.faults.device_s(0)) - 0.2
    monkeypatch.setattr("gazestream_simulators.standins.playback._CLOCK_AHEAD_S", ahead_s)
    rows, stamps_s = read(listening(playback), 200)
    assert rows[-1, 6] > 2**32 / 1e3
    np.testing.assert_allclose(stamps_s, playback.faults.local_s(rows[:, 6]), rtol=0, atol=0.001)


def test_the_trackers_marks_of_loss_and_an_untracked_eye_become_nan():
    playback = playback_of(ramp(6, eyes=1))
    playback._gaze[:5, 0] = [[-32768, -32768, 0], [1e8, 1e8, 1e8], [0, 0, 0], [5, -32768, 9], [-20, 7, 0]]
    rows, _ = read(listening(playback), 6)
    nan = math.nan
    assert np.isnan(rows[:, :3]).all()
    expected = [[nan] * 3, [nan] * 3, [0, 0, nan], [nan, nan, 9], [-20, 7, nan], [105, 400, 3.5]]
    np.testing.assert_array_equal(rows[:, 3:6], expected)


@pytest.mark.parametrize(
    ("frame", "gaze_px"),
    [
        ("0 0 1280 1024", [100, 400]),
        ("-640.0, 512.0, 640.0, -512.0", [740, 112]),
        ("0,0,639,511", [200, 800]),
    ],
)
def test_gaze_is_taken_from_the_experiments_frame_to_screen_pixels(monkeypatch, frame, gaze_px):
    answer(monkeypatch, screen_pixel_coords=frame)
    rows, _ = read(listening(playback_of(ramp(2)), Screen((1280, 1024))), 2)
    assert rows[0, :2].tolist() == gaze_px


def test_an_empty_sample_is_not_shifted_to_the_centre_of_a_centred_frame(monkeypatch):
    answer(monkeypatch, screen_pixel_coords="-640 512 640 -512")
    playback = playback_of(ramp(2))
    playback._gaze[:, 0] = [[0, 0, 0], [0, 0, 900]]
    assert read(listening(playback), 2)[0][:, :2].tolist() == [[0, 0], [640, 512]]


def test_distances_to_the_edges_give_that_to_the_centre(monkeypatch):
    answer(monkeypatch, screen_distance="615 615")
    assert listening(playback_of(ramp(2))).format.screen.distance_mm == 600


def test_samples_tell_rate_and_scale_if_the_tracker_does_not(monkeypatch):
    answer(monkeypatch, sample_rate=None, screen_phys_coords="Error 1", screen_distance="")
    with driving(Listener(Pylink(playback_of(ramp(50))), HOST, Screen())) as (name, _):
        reader = Reader(name)
        assert reader.first(50)[0][:, 0].tolist() == list(range(100, 150))
    assert reader.description.rate_hz == 500
    assert reader.description.screen.px_per_deg == pytest.approx(SCREEN.px_per_deg)


def test_a_new_block_may_bring_another_rate_and_screen(monkeypatch):
    first, second = ramp(10), ramp(10, 1000)
    playback = playback_of(first, Samples(second.t_us + 900_000, second.gaze))
    replies = answer(monkeypatch)
    device = listening(playback)
    monkeypatch.setattr(EyeLinkListener, "getSampleRate", lambda self: 500)
    formats = []

    def change_after_the_first_block():
        formats.extend(device.format for _ in device.read().rows)
        if len(formats) == 10:
            replies["screen_pixel_coords"] = "0 0 1919 1079"
            monkeypatch.setattr(EyeLinkListener, "getSampleRate", lambda self: 1000)
        return len(formats) == 20

    until(change_after_the_first_block)
    assert (formats[9].rate_hz, formats[9].screen.size_px) == (500, (1280, 1024))
    assert (formats[10].rate_hz, formats[10].screen.size_px) == (1000, (1920, 1080))


def test_gaps_are_counted_and_messages_become_markers():
    samples = ramp(300)
    log = TrialStart(0, "Bär"), samples[:200], TrialEnd(400_000), samples[200:]
    playback = playback_of(*log, playing=False, loss=0.03)
    with driving(Listener(Pylink(playback), HOST, Screen())) as (name, publisher):
        gaze, messages = Reader(name), Reader(f"{name} messages")
        playback.play()
        until(lambda: playback.finished)
    rows, stamps_s = gaze.all()
    assert publisher.gaps == np.count_nonzero(np.diff(rows[:, 0]) > 1) > 0
    texts, sent_s = messages.all()
    assert texts.ravel().tolist() == ["TRIALID Bär", STARTED, "TRIAL_RESULT 0", STOPPED]
    assert sent_s - stamps_s[0] == pytest.approx([0, 0, 0.4, stamps_s[-1] - stamps_s[0]], abs=0.0011)
    assert messages.description.facts == {"gaze": name}
    assert gaze.description.facts == {"pauses": "true"}


def test_a_listener_waits_for_the_experiment_rejoins_and_never_takes_the_tracker(monkeypatch, caplog):
    forbid(monkeypatch, "open", "openNode", "sendCommand", "startRecording", "setOfflineMode")
    device = Listener(Pylink(playback_of(ramp(200), disconnect_s=0.2), free=True), HOST, Screen())
    with driving(device) as (name, _):
        until(lambda: "no experiment is connected" in caplog.text)
        device._tracker._free = False
        assert Reader(name).first(200)[0][:, 0].tolist() == list(range(100, 300))
    assert "the link to the EyeLink closed" in caplog.text


def test_an_owner_refuses_a_busy_tracker(monkeypatch):
    forbid(monkeypatch, "open", "openNode")
    with pytest.raises(DeviceError, match="leave out --own") as refusal:
        Owner(Pylink(playback_of(ramp())), HOST, Screen()).connect()
    assert not isinstance(refusal.value, Unavailable)


def test_an_owner_does_not_evict_an_experiment_that_connects_just_before_it(monkeypatch):
    monkeypatch.setattr(Owner, "_in_use", lambda self: False)
    with pytest.raises(Unavailable, match="Could not connect"):
        Owner(Pylink(playback_of(ramp())), HOST, Screen()).connect()


def test_a_listener_prepares_its_buffers_before_it_takes_data(monkeypatch):
    calls = []
    for method in ("broadcastOpen", "resetData", "dataSwitch"):
        monkeypatch.setattr(EyeLinkListener, method, lambda *_, name=method: calls.append(name))
    listening(playback_of(ramp()))
    assert calls == ["broadcastOpen", "resetData", "dataSwitch"]


@pytest.mark.parametrize(("given_mm", "distance_mm"), [(None, 600), (700, 700)])
def test_in_remote_mode_the_samples_scale_wins_over_a_stale_distance(monkeypatch, given_mm, distance_mm):
    answer(monkeypatch, screen_distance="900")
    device = listening(playback_of(ramp(300)), Screen(distance_mm=given_mm))
    read(device, 300)
    assert device.format.screen.px_per_deg == pytest.approx(SCREEN.px_per_deg * distance_mm / 600)


def test_a_stall_is_not_taken_for_the_end_of_recording():
    first, second = ramp(600), ramp(10)
    log = first, Samples(second.t_us + 9_000_000, second.gaze)
    playback = playback_of(*log, playing=False, stall_ms=150)
    with driving(Listener(Pylink(playback), HOST, Screen())) as (name, _):
        gaze, messages = Reader(name), Reader(f"{name} messages")
        playback.play()
        until(lambda: playback.finished)
    texts, sent_s = messages.all()
    assert texts.ravel().tolist() == [STARTED, STOPPED, STARTED, STOPPED]
    assert sent_s.tolist() == gaze.all()[1][[0, 599, 600, 609]].tolist()


def test_an_owner_records_again_after_the_operator_stopped_it(monkeypatch):
    monkeypatch.setattr("gazestream_drivers.eyelink._STOPPED_S", 0.05)
    playback = playback_of(ramp(20), playing=False)
    device = Owner(Pylink(playback, free=True), HOST, Screen())
    with driving(device) as (name, _):
        reader = Reader(name)
        device._tracker.stopRecording()
        playback.play()
        assert reader.first(20)[0][-1, 0] == 119
    assert not device._tracker.isConnected()


def test_a_host_name_is_refused_as_an_address():
    with pytest.raises(InputError, match="four numbers"):
        Listener(Pylink(playback_of(ramp())), "localhost", Screen())


def test_an_experiment_publishes_its_own_connection_and_keeps_it(monkeypatch):
    monkeypatch.setattr("gazestream_drivers.eyelink.load_pylink", lambda: Pylink)
    playback, name = playback_of(ramp(100)), unique_name()
    tracker = Pylink(playback, free=True).EyeLinkListener()
    tracker.open(HOST)
    with publish_from(tracker, name):
        forbid(monkeypatch, "readRequest", "readReply", "close")
        reader = Reader(name)
        tracker.startRecording(1, 1, 1, 1)
        until(lambda: playback.finished)
    assert reader.all()[0][:, 0].tolist() == list(range(100, 200))
    assert reader.description.screen == SCREEN
    assert tracker.isConnected() == 1


def test_an_experiment_in_dummy_mode_runs_as_before():
    threads = threading.active_count()
    with publish_from(SimpleNamespace(isConnected=lambda: -1)):
        assert threading.active_count() <= threads


def test_samples_read_before_the_link_fails_are_kept(monkeypatch):
    device, next_data, calls = listening(playback_of(ramp(20))), EyeLinkListener.getNextData, count()

    def fail_after_three(self):
        if next(calls) >= 3:
            raise RuntimeError("link terminated")
        return until(lambda: next_data(self))

    monkeypatch.setattr(EyeLinkListener, "getNextData", fail_after_three)
    assert [row[0] for row in device.read().rows] == [100, 101, 102]
    with pytest.raises(Unavailable, match="link terminated"):
        device.read()
