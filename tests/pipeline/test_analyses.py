"""Plug-in analyses, and the pipeline in one's own process."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazestream.core.analysis import Analysis, TrialAnalysis
from gazestream.core.errors import InputError
from gazestream.core.events import AnalysisMessage, TrialResult, encode
from gazestream.core.inputs import Break, End, TrialEnd, TrialStart
from gazestream.core.settings import Settings
from gazestream.pipeline.live import Live
from gazestream.pipeline.pipeline import Pipeline
from tests.gaze import GRID, A, B, C, looking
from tests.pipeline.running import LAYOUT, chunked, events_of, in_time, of, result_of


class Counting(TrialAnalysis):
    def __init__(self):
        self.seen = []

    def samples(self, t_s, x_px, y_px, pupil):
        self.seen.append(t_s.tolist())
        x_px[:] = 0
        return True

    def fixation(self, fixation):
        self.seen.append(fixation.aoi)

    def message(self):
        return {"type": "count.block", "blocks": np.int64(len(self.seen))}

    def end(self, ending):
        return {"seen": self.seen}


def plugin(kind):
    class Plugin(Analysis):
        wants_samples = True

        def start(self, start, screen):
            return kind()

    return {"count": Plugin}


def samples_seen(result):
    return [t_s for block in result.analyses["count"]["seen"] if isinstance(block, list) for t_s in block]


@given(
    st.lists(st.integers(0, 1_190_000), min_size=2, max_size=2),
    st.lists(st.integers(0, 600), min_size=2, max_size=2),
)
def test_an_analysis_gets_its_trials_samples_however_commands_and_samples_arrive(times, arrivals):
    samples, (start, end), (a, b) = looking(A, B, None, C, A, B), sorted(times), sorted(arrivals)
    commands, plugins = (TrialStart(start, "t", LAYOUT), TrialEnd(end)), plugin(Counting)
    log = samples[:a], commands[0], samples[a:b], commands[1], samples[b:]
    result = result_of(*log, plugins=plugins)
    assert samples_seen(result) == [t / 1e6 for t in samples.t_us if start <= t <= end]
    assert encode(result) == encode(result_of(*in_time(samples, *commands), plugins=plugins))
    events = events_of(*log, plugins=plugins)
    assert list(map(encode, events_of(*chunked(log, a), plugins=plugins))) == list(map(encode, events))


def test_samples_reach_an_analysis_across_a_long_gap_and_a_new_clock():
    parts = looking(A), looking(B, start_us=10**15), looking(C, start_us=5)
    log = TrialStart(0, "t", LAYOUT), parts[0], parts[1], Break(new_clock=True), parts[2], TrialEnd(198_005)
    assert len(samples_seen(result_of(*log, plugins=plugin(Counting)))) == 300


def test_messages_are_alike_live_and_offline():
    log = in_time(looking(A), TrialStart(0, "t", LAYOUT), TrialEnd(100_000))
    live, offline = (
        of(AnalysisMessage, events_of(*log, live=on, plugins=plugin(Counting))) for on in (True, False)
    )
    assert live == offline
    assert encode(live[0]) == b'{"type":"count.block","trial":"t","blocks":1}'


@pytest.mark.parametrize(
    "flaw",
    [
        *({hook: lambda *_: 1 / 0} for hook in ("__init__", "samples", "fixation", "message", "end")),
        {"message": lambda _: {"type": "trial.end"}},
        {"message": lambda _: "text"},
        {"end": lambda *_: {"file": object()}},
    ],
)
def test_an_analysis_that_fails_costs_a_fault_and_nothing_else(flaw):
    log = [*in_time(looking(A, B, C), TrialStart(0, "t", LAYOUT), TrialEnd(598_000)), End()]
    pipeline = Pipeline(plugins=plugin(type("Flawed", (Counting,), flaw)))
    (result,) = of(TrialResult, [event for entry in log for event in pipeline.feed(entry)])
    assert list(pipeline.faults) == ["count"]
    assert encode(result) == encode(result_of(*log))


def test_analyses_are_chosen_by_name_and_a_missing_one_is_a_fault():
    settings = Settings(analyses=("relevance", "gone"))
    assert "not installed" in Pipeline(settings).faults["gone"]
    result = result_of(TrialStart(0, "t", LAYOUT), looking(A, B), settings=settings)
    assert (result.sr, result.scanpath, len(result.relevance.sentences)) == (None, ["a", "b"], 2)


def test_the_pipeline_runs_on_ones_own_samples():
    live, samples = Live(screen_px="1280x1024", keep_repeats=True), looking(A, B, C)
    live.start_trial("1", GRID, t_s=0, participant="p01", variables={"condition": "easy"})
    live.watch("gate", "dwell", aoi="b", duration_s=0.1, t_s=0)
    t_s, (x_px, y_px, _) = samples.t_us / 1e6, samples.gaze[:, 0].T
    messages = live.push(t_s[0], x_px[0], y_px[0]) + live.push(t_s[1:], x_px[1:], y_px[1:])
    live.marker("key", "f")
    result = live.end_trial(correct=True)
    assert [(m["name"], m["t_s"]) for m in messages if m["type"] == "trigger"] == [("gate", 0.3)]
    assert (result["scanpath"], result["markers"][0]["value"], result["correct"]) == (list("abc"), "f", True)
    assert live.messages()[-1] == result


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda live: Live(detecter="tobii"), "did you mean"),
        (lambda live: live.start_trial("1"), "give t_s"),
        (lambda live: live.start_trial("1", t_s=0, participent="p"), "no field 'participent'"),
        (lambda live: live.watch("w", "hover", t_s=0), "hover"),
        (lambda live: live.push([0, 1], [1, 2, 3], 0), "one length"),
        (lambda live: live.push(np.nan, 1, 1), "a time"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call(Live())
