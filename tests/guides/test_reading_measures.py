"""The guide from a folder of EyeLink files to reading measures and a figure."""

from ast import literal_eval

import polars as pl

from tests.guides.running import following


def test_the_guide_leads_to_a_table_and_a_figure_that_show_the_effect(tmp_path):
    with following("reading-measures.md", tmp_path) as reader:
        reader.follow()
    printed = reader.printed["python figure.py"].splitlines()
    (_, _, easy_ms), (_, _, hard_ms) = literal_eval(printed[0])
    assert 150 < easy_ms < hard_ms
    assert (tmp_path / "gaze_duration.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "results/study.html").is_file() and (tmp_path / "results/p02/report.html").is_file()
    trials = pl.read_csv(tmp_path / "results/trials.csv")
    assert trials.height == 32
    assert trials.filter(included=False).select("participant", "trial").rows() == [("p02", 3)]
