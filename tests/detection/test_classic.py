"""The EyeLink and Tobii detectors keep to their published settings."""

import numpy as np
import pytest

from gazestream.core.errors import InputError
from gazestream.detection import make_detector
from tests.detection.signals import PX_PER_DEG, detect, looking, staring, times_ms


def moving(t_ms, x_px):
    signal = staring(1000, 0, 1000)
    return signal._replace(x_px=np.interp(signal.t_us / 1000, t_ms, x_px))


@pytest.mark.parametrize(("name", "fixations"), [("eyelink-cognitive", 1), ("eyelink-psychophysical", 2)])
def test_only_the_psychophysical_setting_sees_a_tiny_saccade(name, fixations):
    signal = moving([500, 510], [0, 0.28 * PX_PER_DEG])
    assert len(times_ms(detect(signal, name))) == fixations


def test_the_motion_threshold_delays_the_onset_of_a_saccade():
    signal, _ = looking([(100, 100), (220, 100)], 1000)
    early, late = (
        times_ms(detect(signal, f"eyelink-{name}"))[0, 1] for name in ("psychophysical", "cognitive")
    )
    assert 2 <= late - early <= 8


@pytest.mark.parametrize(("top_deg_s", "unbroken"), [(80, True), (100, False)])
def test_the_velocity_threshold_rises_with_pursuit_by_at_most_60_degrees_a_second(top_deg_s, unbroken):
    t_ms = np.arange(1000)
    signal = moving(t_ms, np.cumsum(t_ms / 1000 * top_deg_s) / 1000 * PX_PER_DEG)
    assert (times_ms(detect(signal, "eyelink-cognitive"))[0, 1] == 999) == unbroken


@pytest.mark.parametrize(("step_px", "fixations"), [(19, 1), (21, 2)])
def test_tobiis_window_is_20_pixels(step_px, fixations):
    assert len(times_ms(detect(moving([500, 501], [0, step_px]), "tobii"))) == fixations


@pytest.mark.parametrize(("pause_ms", "fixations"), [(79, 2), (80, 3)])
def test_tobiis_fixations_last_at_least_80_ms(pause_ms, fixations):
    signal = moving([399, 400, 400 + pause_ms, 401 + pause_ms], [0, 100, 100, 200])
    assert len(times_ms(detect(signal, "tobii"))) == fixations


def test_an_unknown_detector_is_refused_with_the_choices():
    with pytest.raises(InputError, match=r"'ivt'.*adaptive.*tobii"):
        make_detector("ivt", PX_PER_DEG)
