import numpy as np
import pylsl
import pytest

from gazestream_drivers import clock
from gazestream_drivers.clock import ClockMap, ProbedClock


@pytest.mark.parametrize("drift_ppm", [-300, 0, 100])
def test_an_epoch_clock_is_mapped_with_its_drift_through_jitter_and_stalls(drift_ppm):
    true_s = 500 + np.arange(0, 600, 0.02)
    device_s = 1.7e9 + true_s * (1 + drift_ppm / 1e6)
    delay_s = np.random.default_rng(1).exponential(0.002, len(true_s))
    arrival_s = np.maximum.accumulate(true_s + delay_s + np.maximum(0.16 - (true_s + 1) % 2, 0))
    to_lsl, errors_s = ClockMap(), []
    for device, arrival, truth in zip(device_s.tolist(), arrival_s.tolist(), true_s.tolist(), strict=True):
        to_lsl.observe(device, arrival)
        errors_s.append(abs(to_lsl(device) - truth))
    assert max(errors_s[25:]) < 0.001
    assert max(errors_s[1500:]) < 0.0001
    assert to_lsl(device_s[-1] + 60 * (1 + drift_ppm / 1e6)) == pytest.approx(true_s[-1] + 60, abs=0.0005)


@pytest.mark.parametrize("jump_s", [-5000, -0.01, 0.01, 5000])
def test_a_restarted_tracker_clock_is_followed_at_once(monkeypatch, jump_s):
    monkeypatch.setattr(clock, "_PROBE_EVERY_S", 0)
    ahead_s = 10_000
    probed = ProbedClock(lambda: pylsl.local_clock() + ahead_s)
    ahead_s += jump_s
    probed.probe()
    assert probed.to_lsl(probed.device_s) == pytest.approx(probed.device_s - ahead_s, abs=0.0005)
