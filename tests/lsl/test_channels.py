"""Other programs' gaze streams, as they publish them."""

import numpy as np
import pytest

from gazestream.core.errors import StreamError
from gazestream.core.gaze import blank_lost
from gazestream.core.samples import Screen
from gazestream.lsl.channels import map_channels
from gazestream.lsl.decoding import Decoder
from gazestream.lsl.description import Description
from tests.gaze import stream_info

NAN = np.nan
SCREEN = Screen((1000, 500))


def described(labels, name="stream", count=None, device=None, **shared):
    channels = [{"label": label, **shared} if isinstance(label, str) else label for label in labels]
    xml = stream_info(name, channels).as_xml()
    if device:
        acquisition = "<acquisition><manufacturer>{}</manufacturer><model>{}</model></acquisition>"
        xml = xml.replace("</desc>", acquisition.format(*device) + "</desc>")
    return Description.from_xml(xml.replace(f"count>{len(labels)}<", f"count>{count or len(labels)}<"))


def decoded(description, rows, stamps_s=None, screen=SCREEN, **user_map):
    decoder = Decoder(map_channels(description, screen, user_map))
    return decoder.decode(np.array(rows, float), np.array(stamps_s or range(len(rows)), float))


EYELINK = (
    "leftEyeX leftEyeY rightEyeX rightEyeY leftPupilArea rightPupilArea pixelsPerDegreeX pixelsPerDegreeY"
)
APP_EYELINK = described([*EYELINK.split(), "eyelink_timestamp", "LSL_timestamp"], type="eyetracking")
APP_TOBII_PRO = described(
    [f"{eye}_{name}" for eye in ("left", "right") for name in ("x", "y", "pupil")], unit="screencoords"
)
APP_TOBII = described(
    [
        f"{name}_{eye}"
        for eye in ("left", "right")
        for name in ("Screen_X", "Screen_Y", "Pupil_X", "Pupil_Y", "Diameter", "Distance", "Confidence")
    ]
)
TITTA = described(
    [
        {
            0: f"x.position_on_display_area.gaze_point.{eye}_eye",
            1: f"y.position_on_display_area.gaze_point.{eye}_eye",
            5: f"valid.gaze_point.{eye}_eye",
            7: f"diameter.pupil.{eye}_eye",
        }.get(offset, "other")
        for eye in ("left", "right")
        for offset in range(18)
    ],
    count=37,
)
GAZEPOINT = described(["FPOGX", "FPOGY", "FPOGS", "FPOGD", "FPOGID", "FPOGV"], unit="percent")


def smi(model, *more):
    kinds = {"Screen_X": "ScreenX", "Screen_Y": "ScreenY", "Diameter": "Diameter", "Confidence": "Confidence"}
    channels = [
        {
            "label": f"{name}_{eye}",
            "eye": eye,
            "type": kind,
            "unit": "normalized" if name == kind == "Confidence" else "pixels",
        }
        for eye in ("left", "right")
        for name, kind in kinds.items()
    ]
    return described([*channels, *more], "iViewX", device=("SMI", model))


@pytest.mark.parametrize(
    ("description", "row", "gaze"),
    [
        (APP_EYELINK, [250, 100, 0, 0, 900, 0, 30, 30, 5, 0], [[250, 100, 900], [NAN] * 3]),
        (APP_EYELINK, [-32768, -32768, 1e8, 1e8, 0, 0, 30, 30, 5, 0], [[NAN] * 3] * 2),
        (APP_TOBII_PRO, [NAN, NAN, NAN, 0.25, 0.2, 3], [[NAN] * 3, [250, 100, 3]]),
        (APP_TOBII, [0.25, 0.2, 0, 0, 3, 600, 0, -1, -1, 0, 0, -1, -1, 4], [[250, 100, 3], [NAN] * 3]),
        (TITTA, [0.25, 0.2, 0, 0, 0, 1, 0, 3, *[0] * 10, 0.5, 0.5, *[0] * 17], [[250, 100, 3], [NAN] * 3]),
        (smi("RED"), [960, 340, 3, 1, 0, 0, 0, 0], [[960, 340, 3], [NAN] * 3]),
        (described(["Screen_X_left", "Screen_Y_left"], unit="pixels"), [960, 340], [[960, 340, NAN]]),
        (described(["FPOGX", "FPOGY", "FPOGV"], unit="pixels"), [960, 340, 1], [[960, 340, NAN]]),
        (described(["leftEyeX", "leftEyeY"], unit="normalized"), [0.25, 0.2], [[250, 100, NAN]]),
        (GAZEPOINT, [0.25, 0.2, 1, 1, 1, 1], [[250, 100, NAN]]),
        (GAZEPOINT, [0.25, 0.2, 1, 1, 1, 0], [[NAN] * 3]),
    ],
)
def test_known_publishers_become_pixels_and_their_sentinels_loss(description, row, gaze):
    samples = decoded(description, [row])
    blank_lost(samples.gaze, SCREEN)
    np.testing.assert_array_equal(samples.gaze[0], gaze)


def test_the_trackers_own_time_replaces_stamps_made_on_arrival():
    device_ms = [1000, 1002, 1002, 1004, 1006, 1008]
    arrival_s = [50.0, 50.0031, 50.0038, 50.0079, 50.008, 50.0081]
    samples = decoded(APP_EYELINK, [[9, 9, 0, 0, 1, 0, 30, 30, t, 0] for t in device_ms], arrival_s)
    np.testing.assert_allclose(np.diff(samples.t_us), [2000, 0, 2000, 2000, 2000], atol=1)


def test_a_users_map_names_channels_by_label_or_number():
    samples = decoded(described(["t", "H", "V"]), [[0, 0.25, 0.2]], x="h", y="2", unit="normalized")
    np.testing.assert_array_equal(samples.gaze[0, 0], [250, 100, NAN])


def typed(unit):
    return described([{"label": axis, "type": f"Screen{axis}", "unit": unit} for axis in "XY"])


@pytest.mark.parametrize(
    ("description", "options", "cause"),
    [
        (described(["confidence", "norm_pos_x", "norm_pos_y"], "pupil_capture"), {}, "scene camera"),
        (described(["x", "y"], "booth_Neon Gaze"), {}, "scene camera"),
        (described(["x", "y"], "pupil_labs_Gaze"), {}, "scene camera"),
        (described(["gaze_x", "gaze_y"], "renamed", device=("Pupil Labs", "Neon")), {}, "scene camera"),
        (smi("ETG"), {}, "scene camera"),
        (smi("unknown", "SceneFrameNumber"), {}, "scene camera"),
        (described(["Screen_X_left", "Screen_Y_left"], unit="degrees"), {}, "degrees"),
        (APP_TOBII_PRO, {"screen": Screen()}, "--screen-px"),
        (described(["t", "H", "V"]), {}, "only t, H, V"),
        (described(["t", "H", "V"]), {"x": "H", "y": "7"}, "no channel '7'"),
        (described(["t", "H", "V"]), {"x": "H"}, "name x and y"),
        (typed("degrees"), {}, "degrees"),
        (typed(""), {}, "states no unit"),
    ],
)
def test_what_is_not_screen_gaze_is_refused_by_name(description, options, cause):
    with pytest.raises(StreamError, match=cause):
        decoded(description, [[0.4] * len(description.channels)] * 30, **options)
