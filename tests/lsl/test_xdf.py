"""XDF files: other programs', and our own when they are damaged."""

import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazestream.core.errors import InputError
from gazestream.core.inputs import End, TrialStart
from gazestream.core.samples import Screen
from gazestream.core.settings import Settings
from gazestream.lsl.description import Description
from gazestream.recordings import xdf_format as xdf
from gazestream.recordings.xdf import read_xdf
from gazestream.recordings.xdf_writer import Recorder
from tests.gaze import A, B, looking, stream_info

CHANNELS = [{"label": f"left_{axis}", "unit": "screencoords"} for axis in "xy"]


def test_another_programs_gaze_goes_through_the_live_mapping_and_keeps_its_gaps(tmp_path):
    path, stamps_s = tmp_path / "lab.xdf", np.array([1.0, 1.002, 1.004, 1.3, 1.302])
    parts = [xdf.file_header(xdf.to_xml({"version": "1.0"}))]
    for number, name in enumerate(("booth 1", "booth 2"), 1):
        parts += [
            xdf.stream_xml(xdf.STREAM_HEADER, number, stream_info(name, CHANNELS, values="float32").as_xml()),
            xdf.numeric_samples(number, stamps_s, np.full((5, 2), 0.25 * number, np.float32)),
            xdf.clock_offset(number, 1.0, 10.0),
        ]
    path.write_bytes(b"".join(parts))
    with pytest.raises(InputError, match=r"several gaze streams.*'booth 2'"):
        read_xdf(path)
    (samples,) = read_xdf(path, Screen((800, 600)), {"stream": "booth 2"}).log
    assert samples.t_us.tolist() == [11_000_000, 11_002_000, 11_004_000, 11_300_000, 11_302_000]
    assert samples.gaze[0, 0, :2].tolist() == [400, 300]


@pytest.mark.parametrize("name", ["minimal.xdf", "clock_resets.xdf"])
def test_a_file_without_gaze_lists_what_it_has(data, name):
    with pytest.raises(InputError, match=r"no gaze stream; its streams are .*\(EEG\)"):
        read_xdf(data / "recordings/xdf" / name)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    recorder = Recorder(tmp_path_factory.mktemp("own"), lambda: "rig", Settings(), lock := threading.RLock())
    with lock:
        recorder.connect(Description.from_xml(stream_info("rig", CHANNELS).as_xml()), eyes=1)
        recorder.note(0, TrialStart(0, "t"))
        recorder.samples(looking(A, B, each_ms=20))
        recorder.note(1, End())
    recorder.close().join()
    return recorder.path


def test_a_newer_format_is_refused(own):
    newer = own.with_name("newer.xdf")
    newer.write_bytes(own.read_bytes().replace(b"<format>1<", b"<format>2<"))
    with pytest.raises(InputError, match="upgrade"):
        read_xdf(newer)


@given(st.floats(0, 1), st.binary(max_size=4), st.booleans())
def test_a_damaged_recording_is_read_or_refused(own, where, noise, cut):
    whole, damaged = own.read_bytes(), own.with_name("damaged.xdf")
    at = int(where * len(whole))
    damaged.write_bytes(whole[:at] + noise + (b"" if cut else whole[at + len(noise) :]))
    try:
        assert len(list(read_xdf(damaged).log)) <= 3
    except InputError as error:
        assert "damaged.xdf" in str(error)
