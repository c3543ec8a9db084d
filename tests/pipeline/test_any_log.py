"""What holds for any log, however its commands, stalls and breaks fall."""

import numpy as np
import pytest

from gazestream.core import inputs
from gazestream.core.errors import TrialError
from gazestream.core.events import Drift, FixationEnd, FixationStart, TrialResult, Trigger, Validation, encode
from gazestream.core.layout import Layout
from gazestream.pipeline.pipeline import Pipeline
from tests.gaze import A, B, C, looking
from tests.pipeline.running import LAYOUT, SWAPPED, chunked, events_of, of
from tests.pipeline.test_analyses import Counting, plugin


def random_log(seed):
    """Only entries that the pipeline takes."""
    rng, pipeline, log, now_us = np.random.default_rng(seed), Pipeline(), [], 5_000_000

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    for number in range(80):
        t_us = now_us + pick(0, 0, -3000, 20_000, -300_000, 400_000, -3_000_000)
        layout = pick(LAYOUT, SWAPPED, Layout())
        if rng.random() < 0.45:
            now_us += pick(*[0] * 20, 300_000, -2_000_000)
            entry = looking(pick(A, A, B, C, None), start_us=now_us, each_ms=pick(20, 150, 900), seed=number)
            now_us = int(entry.t_us[-1]) + 2000
        else:
            entry = pick(
                *[inputs.TrialStart(t_us, str(number), layout, "p")] * 3,
                *[inputs.TrialEnd(t_us)] * 2,
                *[inputs.LayoutUpdate(t_us, layout)] * 3,
                inputs.Watch(
                    t_us, pick("v", "w"), pick("enter", "leave", "dwell", "saccade"), "a", None, 90_000
                ),
                inputs.Marker(t_us, "m"),
                inputs.Deadline(t_us + 500_000),
                pick(
                    inputs.Target(t_us, t_us - 99_000, *A),
                    inputs.DriftCheck(t_us, t_us - 99_000, 170, 90, True),
                ),
                pick(
                    inputs.Break(), inputs.Break(new_clock=True), inputs.Silence(t_us), inputs.Unwatch(t_us)
                ),
            )
        try:
            pipeline.feed(entry)
        except TrialError:
            continue
        log.append(entry)
    return log


@pytest.mark.parametrize("seeds", [range(40), (73, 199, 358)], ids=["first", "late layouts"])
def test_every_command_is_answered_once_and_alike_live_offline_and_in_any_chunks(seeds):
    for seed in seeds:
        log, plugins = random_log(seed), plugin(Counting)
        events = events_of(*log, plugins=plugins)
        results = [result for result in of(TrialResult, events) if not result.partial]
        assert [r.trial for r in results] == [start.trial for start in of(inputs.TrialStart, log)], seed
        assert len(of(Validation | Drift, events)) == len(of(inputs.Target | inputs.DriftCheck, log)), seed
        assert all("count" in result.analyses for result in results), seed
        assert all(ms >= 0 for result in results for ms in result.dwell_ms.values()), seed
        assert isinstance([None, *of(FixationStart | FixationEnd, events)][-1], FixationEnd | None), seed

        again = events_of(*chunked(log, seed), plugins=plugins)
        assert list(map(encode, again)) == list(map(encode, events)), seed
        offline = events_of(*log, plugins=plugins, live=False)
        assert list(map(encode, of(TrialResult, offline))) == list(map(encode, results)), seed
        assert of(Trigger, offline) == of(Trigger, events), seed
