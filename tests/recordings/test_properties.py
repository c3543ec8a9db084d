"""Whatever a file holds, reading gives a well-formed log or an InputError."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazestream.core.errors import InputError
from gazestream.core.inputs import Break, TrialEnd, TrialStart
from gazestream.core.samples import Samples, Screen
from gazestream.offline.analysis import analyse
from tests.recordings.logs import block, read_text, samples_of

AREAS = "".join(
    f"MSG\t95 -3 !V IAREA {area}\n"
    for area in (
        "RECTANGLE 1 0 0 50 20 It",
        "RECTANGLE 2 50 0 99 20 is.",
        "FREEHAND 3 0,0 9,0 5,8",
        "FILE a.ias",
    )
)
SEEDS = {
    "a.asc": f"MSG\t80 GAZE_COORDS 0 0 1023 767\nMSG\t90 TRIALID a\n{AREAS}{block(100, 9)}"
    f"MSG\t120 TRIAL_RESULT 0\nMSG\t190 TRIALID b\n{block(200, 9, 'RIGHT')}",
    "samples.csv": "trial,t_ms,x_px,y_px\n" + "".join(f"{t // 10},{t},5{t}.5,40\n" for t in range(0, 20, 2)),
    "events.asc": "MSG\t90 TRIALID E1I2D0\nMSG\t91 REGION CHAR 0 1 a 0 0 9 20\nSTART\t100 LEFT EVENTS\n"
    "MSG\t110 SYNCTIME\nEFIX L 100\t200\t101\t5.0\t6.0\t900\n"
    "ESACC L 201\t220\t20\t5\t6\t70\t8\t1\t9\nEND\t300\n",
    "report.xls": "RECORDING_SESSION_LABEL\tCURRENT_FIX_START\tCURRENT_FIX_DURATION\tCURRENT_FIX_X\t"
    "CURRENT_FIX_Y\tcond\n" + "p1\t4\t200\t5\t6\ta\np1\t250\t100\t.\t.\ta\np1\t2\t90\t7\t8\tb\n",
    "messages.csv": "t_ms,x_px,y_px,message\n0,5,6,TRIALID a\n"
    "2,5,6,SYNCTIME\n4,5,6,\n6,5,6,TRIALID b\n8,5,6,\n",
    "fixations.csv": "trial;start_ms;end_ms;x_px;y_px\na;0;200;5,5;6\na;250;400;7;8\nb;0;100;9;9\n",
    "export.tsv": "Recording timestamp\tEyetracker timestamp\tGaze point left X\tGaze point left Y\t"
    "Validity left\n" + "".join(f"{t}\t{t}123\t500,5\t400\tValid\n" for t in range(10, 90, 10)),
}
PIECES = st.sampled_from(
    [
        *(bytes([byte]) for byte in b'\n\r\t ,;.-"09\0\xff'),
        *(
            b"1e308",
            b"9" * 20,
            b"nan",
            b"inf",
            b"\nEND\n",
            b"\nSTART\t1 LEFT RIGHT\n",
            b"\nPRESCALER 0.001\n",
        ),
        *(b"\nMSG\t150 TRIALID\n", b"\nMSG\t0 TRIAL_RESULT\n", b"\n50\t1\t2\t3\t...\n", b"\nSAMPLES\n", b""),
    ]
)
EDITS = st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 12), PIECES), min_size=1, max_size=4)
JSON = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=3) | st.just([1, 2, 3, 4]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["trials", "aois", "sentences", "words", "name", "rect", "0"]), inner
        )
    ),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


def edited(text, edits):
    for place, length, piece in edits:
        place %= len(text) + 1
        text = text[:place] + piece + text[place + length :]
    return text


def check(recording):
    is_open, newest_us = False, None
    for entry in recording.log:
        if isinstance(entry, TrialStart | TrialEnd):
            assert is_open == isinstance(entry, TrialEnd)
            is_open = not is_open
        elif entry == Break(new_clock=True):
            newest_us = None
        elif isinstance(entry, Samples):
            assert all(a.flags.c_contiguous and a.flags.writeable for a in (entry.t_us, entry.gaze))
            assert (np.diff(entry.t_us, prepend=newest_us or entry.t_us[0]) >= 0).all()
            newest_us = entry.t_us[-1]
    assert not is_open
    assert all(fixation.end_s >= fixation.start_s for fixation in analyse(recording).fixations)


@pytest.mark.parametrize("name", SEEDS)
@settings(max_examples=80)
@given(EDITS)
def test_damaged_files(folder, name, edits):
    try:
        recording = read_text(folder, edited(SEEDS[name].encode(), edits), name, screen=Screen((800, 600)))
    except InputError as error:
        assert name in str(error)
    else:
        check(recording)


@given(JSON)
def test_any_json_as_a_layout(folder, document):
    (folder / "layout.json").write_text(json.dumps(document))
    try:
        check(read_text(folder, SEEDS["samples.csv"], layout=folder / "layout.json"))
    except InputError as error:
        assert "layout" in str(error)


@given(st.lists(st.tuples(st.integers(-9000, 90_000), st.integers(1, 90_000)), min_size=1, max_size=20))
def test_the_asc_scanner_reads_numbers_as_python_does(folder, tenths):
    positions = [(x / 10, y / 10 + 0.05) for x, y in tenths]
    rows = "".join(f"{t}\t{x:7.1f}\t{y:7.2f}\t 9.0\t...\n" for t, (x, y) in enumerate(positions))
    gaze = samples_of(read_text(folder, block(0, 0, inside=rows), "a.asc")).gaze
    assert gaze[:, 0, :2].tolist() == [[float(f"{x:.1f}"), float(f"{y:.2f}")] for x, y in positions]
