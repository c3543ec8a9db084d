"""The guide from labelled trials to a relevance model that serves live."""

import json
from ast import literal_eval

from tests.guides.running import following


def test_the_guide_leads_to_a_model_that_beats_the_layout_and_serves(tmp_path):
    quicker = {"--trials 24": "--trials 12", "--speed 50": "--speed 200", "--seed 3": "--seed 3 --speed 2"}
    with following("own-model.md", tmp_path, quicker) as reader:
        reader.follow(before="relevance evaluate")
        reader.press_ctrl_c()
        reader.follow()
        reader.press_ctrl_c()
    assert len(list((tmp_path / "recordings").rglob("*.xdf*"))) == 2
    by_item, by_participant = json.loads((tmp_path / "evaluation/results.json").read_bytes())["held_out"]
    assert by_item["gains"]["layout"]["interval"][0] > 0
    assert by_participant["methods"]["context"]["auc"] > 0.8
    assert "context-live" in (tmp_path / "evaluation/report.html").read_text("utf-8")
    (training,) = (printed for command, printed in reader.printed.items() if "relevance train" in command)
    assert "in 24 trials" in training
    assert "all of this gaze is simulated" in training
    lines = reader.printed["python watch.py"].splitlines()
    assert len(lines) >= 4
    assert all(list(literal_eval(line.split(maxsplit=2)[2])) == ["irrelevant", "relevant"] for line in lines)
