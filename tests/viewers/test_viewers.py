from itertools import islice, pairwise

import numpy as np
import pytest

from gazestream.core.errors import InputError
from gazestream.core.inputs import TrialEnd, TrialStart
from gazestream.core.samples import PUPIL, Samples, X, Y
from gazestream.offline.analysis import analyse
from gazestream.recordings.recording import Recording
from gazestream_simulators.viewers import Plan, Tracker, schedule, screen_for, session, simulated_trials


def joined(log):
    runs = [entry for entry in log if isinstance(entry, Samples)]
    return Samples(np.concatenate([run.t_us for run in runs]), np.concatenate([run.gaze for run in runs]))


def mean_sr(strategy):
    log = session("raven", 250, trials=4, strategy=strategy, paper_length=True)
    return analyse(Recording(log, screen_for(250))).trials[-1].result.participant_sr.matrix


@pytest.mark.parametrize(("rate_hz", "eyes"), [(30, 2), (50, 2), (120, 2), (250, 1), (300, 1), (2000, 1)])
def test_samples_flow_evenly_through_trials_and_pauses(rate_hz, eyes):
    log = list(session("both", rate_hz, trials=3, start_us=7_000_000))
    samples = joined(log)
    assert samples.gaze.shape[1:] == (eyes, 3)
    assert samples.t_us[0] == 7_000_000
    assert np.abs(np.diff(samples.t_us) - 1e6 / rate_hz).max() <= 1
    assert [type(entry) for entry in log] == [Samples, TrialStart, Samples, TrialEnd, Samples] * 3
    times = [t_us for entry in log for t_us in np.atleast_1d(entry.t_us)[[0, -1]]]
    assert times == sorted(times)


def test_a_seed_gives_one_session_however_long_it_runs():
    first, other = (joined(session("both", 50, seed, trials=2)).gaze for seed in (1, 2))
    endless = joined(islice(session("both", 50, 1), 10)).gaze
    assert np.array_equal(first, endless, equal_nan=True)
    assert not np.array_equal(first[:100], other[:100])


@pytest.mark.parametrize(
    ("options", "message"), [({"rate_hz": 10}, "30 to 2000"), ({"seed": -1}, "0 or more")]
)
def test_a_bad_argument_is_refused_before_the_first_sample_is_asked_for(options, message):
    with pytest.raises(InputError, match=message):
        session("raven", **options)


@pytest.mark.parametrize(("amplitude_deg", "duration_ms", "peak_deg_s"), [(2, 25.4, 148), (10, 43, 436)])
def test_saccades_follow_the_main_sequence(amplitude_deg, duration_ms, peak_deg_s):
    screen = screen_for(1000)
    truth = schedule(Plan([100, 100 + amplitude_deg * screen.px_per_deg], [500, 500], [200_000] * 2), screen)
    x_deg = Tracker(1000, noise_deg=0).render(truth).gaze[:, 0, X] / screen.px_per_deg
    assert np.diff(truth.saccades_us).item() / 1000 == pytest.approx(duration_ms, abs=0.01)
    assert np.diff(x_deg).max() * 1000 == pytest.approx(peak_deg_s, rel=0.02)


@pytest.mark.parametrize(("rate_hz", "noise_deg", "drift_deg"), [(1000, 0.015, 0.15), (50, 0.15, 0.25)])
def test_a_long_stare_shows_the_noise_and_drift_of_the_device(rate_hz, noise_deg, drift_deg):
    screen = screen_for(rate_hz)
    gaze = Tracker(rate_hz).render(schedule(Plan([0], [0], [120_000_000]), screen)).gaze
    y_deg = gaze[:, :, Y] / screen.px_per_deg
    assert np.diff(y_deg, axis=0).std() / np.sqrt(2) == pytest.approx(noise_deg, rel=0.05)
    slow_deg = y_deg.reshape(24, -1).mean(axis=1)
    assert np.ptp(slow_deg) > drift_deg / 5
    assert np.abs(slow_deg).max() < drift_deg
    assert gaze[:, :, PUPIL].min() > 0


def test_gaze_is_lost_in_blinks_and_nowhere_else():
    truth = schedule(Plan([0] * 200, [0] * 200, [300_000] * 200), screen_for(250), blinks_per_min=20)
    samples = Tracker(250).render(truth)
    lost_us = samples.t_us[np.isnan(samples.gaze).any(axis=(1, 2))]
    within = (truth.blinks_us[:, :1] < lost_us) & (lost_us < truth.blinks_us[:, 1:])
    assert 10 < len(within) < 30
    assert within.any(axis=0).all()
    assert within.any(axis=1).all()


@pytest.mark.parametrize("task", ["raven", "reading"])
def test_trials_are_short_and_their_targets_are_true(task):
    trials = list(simulated_trials(task, seed=3, trials=30))
    assert all(
        8 < quartile < 15
        for quartile in np.percentile([(t.end.t_us - t.start.t_us) / 1e6 for t in trials], [10, 90])
    )
    assert {trial.start.participant for trial in trials} == {"simulated-3"}
    assert len({trial.start.item for trial in trials}) > 5
    for start, _, truth, targets in trials:
        rects = {(aoi.name, None): aoi.rect for aoi in start.layout.aois}
        for sentence in start.layout.sentences:
            rects |= {(sentence.name, number): word.rect for number, word in enumerate(sentence.words)}
        for target, x_px, y_px in zip(targets, truth.x_px[1:-1], truth.y_px[1:-1], strict=True):
            left, top, width, height = rects[target]
            assert left < x_px < left + width
            assert top < y_px < top + height


def test_the_reader_jumps_rereads_and_ends_on_the_answer():
    steps = set()
    for trial in simulated_trials("reading", trials=20):
        assert sorted(trial.end.labels.values()) == ["correct"] + ["irrelevant"] * 5 + ["relevant"] * 4
        assert (trial.end.reason, trial.end.labels[trial.targets[-1][0]]) == ("found", "correct")
        tops = {sentence.name: sentence.words[0].rect[1] for sentence in trial.start.layout.sentences[1:]}
        steps |= {b - a for a, b in pairwise(tops[name] for name, _ in trial.targets if name in tops)}
    assert {-80, 0, 40, 80} <= steps


def test_the_two_strategies_give_the_srs_of_the_papers_figure_3():
    systematic, toggling = mean_sr("systematic"), mean_sr("toggling")
    boxes = np.kron(np.eye(3), np.ones((3, 3))) > 0
    assert systematic[:9, :9][boxes].mean() > 10 * systematic[:9, :9][~boxes].mean()
    assert toggling[9, :9].min() > toggling[:9, :9].max()
