"""Stamps against their arrival, on a made-up clock."""

import numpy as np
import pytest

from gazestream.core.inputs import Suspect
from gazestream.core.samples import Samples
from gazestream_service.stations.clock import StreamClock

TRUE_S = 1000 + np.arange(0, 20, 0.004)
DELAY_S = 0.003


def corrected(stamps_s, arrivals_s):
    """Each sample's corrected time, the numbers of samples before each Suspect, and the last warning."""
    clock, times_s, suspects = StreamClock(), [], []
    for stamp_s, arrival_s in zip(stamps_s, arrivals_s, strict=True):
        samples = Samples(np.array([round(stamp_s * 1e6)]), np.zeros((1, 1, 3)))
        for entry in clock.correct(samples, arrival_s):
            if isinstance(entry, Samples):
                times_s += (entry.t_us / 1e6).tolist()
            elif isinstance(entry, Suspect):
                suspects.append(len(times_s))
    return np.array(times_s), suspects, clock.warning(arrivals_s[-1])


@pytest.mark.parametrize("speed", [1000, 1.5], ids=["at once", "slowly"])
def test_samples_that_are_only_late_keep_their_stamps(speed):
    backlog_s = np.where(TRUE_S > 1005, 1007 + (TRUE_S - 1005) / speed, 0)
    times_s, suspects, warning = corrected(TRUE_S, np.maximum(TRUE_S + DELAY_S, backlog_s))
    assert times_s == pytest.approx(TRUE_S, abs=1e-6) and not suspects and warning is None


@pytest.mark.parametrize("pause_s", [0.2, 2.0])
def test_stamps_by_count_are_followed_from_the_first_sample_after_a_pause(pause_s):
    true_s = TRUE_S + pause_s * (np.arange(len(TRUE_S)) >= 1000)
    times_s, suspects, warning = corrected(TRUE_S, true_s + DELAY_S)
    assert times_s == pytest.approx(true_s, abs=0.001) and suspects == [1000] and "fallen behind" in warning


@pytest.mark.parametrize("lag_s", [0.3, 0.8, 5.0])
def test_a_constant_lag_is_followed_from_the_start(lag_s):
    times_s, suspects, warning = corrected(TRUE_S - lag_s, TRUE_S + DELAY_S)
    assert times_s == pytest.approx(TRUE_S, abs=0.004) and suspects == [0] and warning


@pytest.mark.parametrize("slower", [0.01, 0.05])
def test_a_slow_clock_puts_one_trial_in_doubt_and_is_then_followed_without_gaps(slower):
    times_s, suspects, warning = corrected(TRUE_S - slower * (TRUE_S - 1000), TRUE_S + DELAY_S)
    (doubted,) = suspects
    assert np.abs(times_s - TRUE_S).max() < 0.11 and warning
    assert times_s[-500:] == pytest.approx(TRUE_S[-500:], abs=0.04)
    assert np.diff(times_s[doubted:]) == pytest.approx(0.004, abs=0.001)


def test_stamps_that_were_followed_wrongly_come_back_and_are_doubted_again():
    backlog_s = np.where((TRUE_S > 1005) & (TRUE_S < 1010), TRUE_S + 0.6, 0)
    times_s, suspects, _ = corrected(TRUE_S, np.maximum.accumulate(np.maximum(TRUE_S + DELAY_S, backlog_s)))
    assert len(suspects) > 1 and times_s[-2000:] == pytest.approx(TRUE_S[-2000:], abs=1e-6)


def test_one_stamp_from_the_future_does_not_move_the_services_time_for_good():
    clock = StreamClock()
    for number, t_s in enumerate(TRUE_S[:1000]):
        stamp_us = round((t_s + 0.09 * (number == 100)) * 1e6)
        clock.correct(Samples(np.array([stamp_us]), np.zeros((1, 1, 3))), t_s + DELAY_S)
    assert clock.ahead_s == 0
