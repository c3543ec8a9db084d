"""The reading study that `simulate files` writes."""

import polars as pl
import pytest

import gazestream
from gazestream.core.errors import InputError
from gazestream_simulators.asc_files import write_study


@pytest.mark.parametrize("detector", ["adaptive", "tracker"])
def test_each_item_comes_in_both_conditions_and_hard_words_are_read_longer(tmp_path, detector):
    results = gazestream.analyze(write_study(tmp_path, 4, 8, 0), detector=detector)
    assert results.trials.group_by("item", "condition").len()["len"].to_list() == [2] * 16
    conditions = results.trials.select("participant", "trial", "condition")
    targets = results.reading.filter(word=5).join(conditions, on=["participant", "trial"])
    total_ms = dict(targets.group_by("condition").agg(pl.col("total_ms").mean()).rows())
    assert total_ms["hard"] > total_ms["easy"] + 100
    assert len(results.saccades) > len(results.fixations) / 2


def test_a_real_recording_is_never_overwritten(tmp_path):
    write_study(tmp_path, 1, 1, 0)
    write_study(tmp_path, 1, 1, 1)
    (real := tmp_path / "p02.asc").write_text("** CONVERTED FROM p02.edf")
    with pytest.raises(InputError, match="there already"):
        write_study(tmp_path, 2, 1, 0)
    assert real.read_text() == "** CONVERTED FROM p02.edf"
