"""`gazestream analyze`, as a user runs it."""

import csv
import json

from tests.gaze import GRID, A, B, C, looking
from tests.support import run


def sample_table(path, *points):
    samples = looking(*points)
    rows = [
        f"{t / 1000},{x},{y}".replace("nan", "")
        for t, (x, y, _) in zip(samples.t_us, samples.gaze[:, 0], strict=True)
    ]
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(["t_ms,x_px,y_px", *rows]))
    return path


def test_inputs_of_one_name_keep_their_own_results_and_a_bad_file_stops_no_other(tmp_path):
    first, second = sample_table(tmp_path / "1/p.csv", A, B, None), sample_table(tmp_path / "2/p.csv", C)
    bad, layout, out = tmp_path / "bad.csv", tmp_path / "layout.json", tmp_path / "out"
    bad.write_text("what,else\n1,2\n")
    layout.write_text(json.dumps(GRID))
    done = run("analyze", first, bad, second, "--out", out, "--layout", layout)
    assert done.returncode == 1
    assert "bad.csv" in done.stderr and "Traceback" not in done.stderr
    summary = json.loads((out / "p/summary.json").read_text())
    assert (summary["samples"], summary["lost_samples"], summary["rate_hz"]) == (300, 100, 500)
    assert json.loads((out / "p-2/trials.jsonl").read_text())["scanpath"] == ["c"]
    fixations = list(csv.DictReader((out / "p/fixations.csv").read_text().splitlines()))
    assert [row["aoi"] for row in fixations] == ["a", "b"]
    assert all(170 < float(row["duration_ms"]) <= 200 for row in fixations)
    joined = csv.DictReader((out / "fixations.csv").read_text().splitlines())
    assert [(row["file"], row["aoi"]) for row in joined] == [
        ("1/p.csv", "a"),
        ("1/p.csv", "b"),
        ("2/p.csv", "c"),
    ]


def test_bad_options_are_named(tmp_path):
    table = sample_table(tmp_path / "p.csv", A)
    for option, value, cause in (
        ("--screen-px", "wide", "1280x1024"),
        ("--alpha", 2, "alpha"),
        ("--model", table, "model"),
    ):
        done = run("analyze", table, "--out", tmp_path, option, value)
        assert done.returncode == 1
        assert cause in done.stderr and "Traceback" not in done.stderr
