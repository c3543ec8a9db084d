"""Giving each participant a file and a pipeline changes no answer, in whatever order things happen."""

import json
import random

import pytest

from gazestream.core.inputs import DriftCheck, Marker, Target, TrialEnd, Watch
from gazestream.core.layout import Aoi
from tests.gaze import A, B, C
from tests.service.test_session import Booth, accuracy, raw_stamps_us, results_of

PEOPLE = "anna", "bert", "carl"


def play(booth, seed):
    """Returns each trial's result."""
    rng = random.Random(seed)

    def look(*points):
        booth.look(*(points or rng.choices((A, B, C), k=rng.randint(1, 3))), stalled=rng.random() < stalls)

    def validate():
        for point in (A, B):
            booth.look(point, point)
            x_px = point[0] + rng.randint(5, 30)
            booth.session.note(Target(booth.now_us, booth.now_us - 300_000, x_px, point[1], point is A))

    def check_drift():
        booth.look(C, C)
        booth.session.note(DriftCheck(booth.now_us, booth.now_us - 300_000, C[0] + 5, C[1], apply=True))

    def watch():
        if stalls and not booth.session.pipeline.open_trial:
            return  # It could fire in both participants' pipelines.
        booth.session.note(Watch(booth.now_us, "gate", "enter", shape=Aoi("c", (450, 0, 200, 400))))

    def mark():
        booth.session.note(Marker(booth.now_us - 1000, "note"))

    stalls = rng.choice((0, 0.5, 0.9))
    booth.look(None)
    for _ in range(6):
        for step in rng.choices((look, validate, check_drift, watch), k=rng.randint(0, 2)):
            step()
        booth.start(rng.choice(PEOPLE))
        look()
        for step in rng.choices((look, watch, mark), k=rng.randint(0, 2)):
            step()
        booth.session.note(TrialEnd(booth.now_us), rng.choice((0, float("inf"))))
        booth.tick()
    booth.look(None)
    return booth.served()


def essence(result):
    return {
        "scanpath": result["scanpath"],
        "excluded": result["excluded"],
        "dwell": {name: round(ms, -1) for name, ms in result["dwell_ms"].items()},
        "trials": result["participant_sr"]["trials"],
        "accuracy": accuracy(result),
        "markers": len(result["markers"]),
        "triggers": [trigger["t_s"] for trigger in result["triggers"]],
    }


@pytest.mark.parametrize("seed", range(25))
def test_a_session_with_files_answers_as_one_without_and_each_file_answers_alone(tmp_path, seed):
    with Booth(None) as plain, Booth(tmp_path) as booth:
        expected, served = play(plain, seed), play(booth, seed)
    assert list(map(essence, served)) == list(map(essence, expected))
    triggers = [[m["t_s"] for m in each.pushed if m["type"] == "trigger"] for each in (booth, plain)]
    assert triggers[0] == triggers[1]
    files = list(tmp_path.glob("*.xdf"))
    assert sorted(results_of(*files), key=lambda result: result["start_s"]) == served
    assert sorted(raw_stamps_us(*files)) == booth.delivered_us
    for path in tmp_path.iterdir():
        named = [name for name in PEOPLE if json.dumps(name).encode() in path.read_bytes()]
        assert [name for name in named if name not in path.name] == [], path
