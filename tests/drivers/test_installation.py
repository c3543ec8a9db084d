"""What is missing or wrong is named with its remedy. No test here lets a real SDK reach a driver."""

import sys
from types import SimpleNamespace

import pytest

from gazestream.core import sdks
from gazestream.core.errors import DeviceError, InputError
from gazestream.core.inputs import Fixation
from gazestream.core.samples import Screen
from gazestream_drivers.publishing import Publisher
from gazestream_simulators.standins.playback import load
from tests.drivers.rig import playback_of, ramp
from tests.support import run


def test_the_unrelated_pylink_is_told_from_sr_researchs(monkeypatch):
    monkeypatch.setitem(sys.modules, "pylink", SimpleNamespace(JLink=object))
    with pytest.raises(DeviceError, match=r"unrelated package.*sr-research-pylink"):
        sdks.load_pylink()


@pytest.mark.parametrize(("minor", "remedy"), [(10, "pip install tobii-research"), (12, "uvx --python 3.10")])
def test_the_way_to_tobiis_sdk_fits_this_python(monkeypatch, minor, remedy):
    monkeypatch.setitem(sys.modules, "tobii_research", None)
    monkeypatch.setattr(sdks, "sys", SimpleNamespace(version_info=(3, minor, 0)))
    with pytest.raises(DeviceError, match=remedy):
        sdks.load_tobii()


@pytest.mark.parametrize("command", [("doctor",), ("driver", "tobii-tet", "--library", __file__)])
def test_a_missing_liblsl_is_explained(without, command):
    result = run(*command, env=without("pylink", "tobii_research", pylsl="raise RuntimeError('not found')"))
    assert result.returncode == 1
    assert "PYLSL_LIB" in result.stdout + result.stderr
    assert "Traceback" not in result.stderr


def test_a_simulation_that_cannot_play_is_refused(tmp_path):
    with pytest.raises(InputError, match="loss, delay_ms, stall_ms, drift_ppm, disconnect_s"):
        load(tmp_path / "gaze.asc", Screen(), {"drift": "100"})
    with pytest.raises(InputError, match="--screen-px"):
        playback_of(ramp(), screen=Screen())
    with pytest.raises(InputError, match="no samples"):
        playback_of(Fixation(0, 1, 2, 3))


def test_a_name_that_lsl_could_not_find_is_refused():
    with pytest.raises(InputError, match="without quotes"):
        Publisher("Ann's booth")
