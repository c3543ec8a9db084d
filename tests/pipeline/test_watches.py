"""Watches, and `saccade.start`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazestream.core.errors import TrialError
from gazestream.core.events import SaccadeStart, TrialResult, Trigger, to_json
from gazestream.core.inputs import LayoutUpdate, TrialEnd, TrialStart, Unwatch, Watch
from gazestream.core.layout import Aoi, Layout
from gazestream.core.samples import Samples
from gazestream.pipeline.pipeline import Pipeline
from gazestream.pipeline.watches import MAX_WATCHES
from tests.detection import signals
from tests.gaze import A, B, C, looking
from tests.pipeline.running import LAYOUT, SWAPPED, chunked, events_of, in_time, of

CROSS = Aoi("cross", ellipse=(A[0] - 60, A[1] - 60, 120, 120))
BELOW = Aoi("below", (0, 200, 1000, 800))
RIGHT = Aoi("right", polygon=((250, -500), (2000, -500), (2000, 900), (250, 900)))
RATES = pytest.mark.parametrize("rate_hz", [50, 500, 1000])


def moving(*places, rate_hz=1000, noise_px=0.3):
    """Fixations of 300 ms with real saccades between them, and their times in ms."""
    (t_us, x_px, y_px), truth_ms = signals.looking(places, rate_hz, noise_px)
    return Samples(t_us, np.column_stack((x_px, y_px, np.full(len(t_us), 4.0)))[:, None].copy()), truth_ms


def blinking(rate_hz):
    """Two seconds on the cross. The lid drags gaze down from 0.46 s, and has let go by 0.72 s."""
    samples = looking(A, each_ms=2000, rate_hz=rate_hz)
    t_s = samples.t_us / 1e6
    samples.gaze[:, 0, 1] += np.interp(t_s, (0.46, 0.5, 0.65, 0.72), (0, 300, 300, 0))
    samples.gaze[(t_s >= 0.5) & (t_s < 0.65)] = np.nan
    return samples


def fired(samples, *commands):
    return {t.name: t.t_s for t in of(Trigger, events_of(*in_time(samples, *commands)))}


@RATES
def test_a_gate_opens_for_an_eye_that_is_there_already(rate_hz):
    watches = (
        Watch(500_000, "enter", "enter", shape=CROSS),
        Watch(500_000, "gate", "dwell", None, CROSS, 300_000),
    )
    assert fired(looking(A, each_ms=1000, rate_hz=rate_hz), *watches) == {"enter": 0.5, "gate": 0.8}


@RATES
def test_a_boundary_fires_on_the_first_sample_past_it(rate_hz):
    samples, _ = moving(A, (600, 120), rate_hz=rate_hz)
    past_s = samples.t_us[samples.gaze[:, 0, 0] > 250][0] / 1e6
    times = fired(samples, Watch(0, "boundary", "enter", shape=RIGHT))
    assert 0 <= times["boundary"] - past_s <= (0.0201 if rate_hz == 50 else 0)


@RATES
def test_a_look_down_counts_once_it_has_landed(rate_hz):
    samples, truth_ms = moving(A, (150, 400), rate_hz=rate_hz)
    watches = (
        Watch(0, "in", "enter", shape=BELOW),
        Watch(0, "out", "leave", shape=CROSS),
        Watch(0, "go", "saccade"),
    )
    assert fired(samples, *watches) == pytest.approx(
        dict.fromkeys(("in", "out", "go"), truth_ms[1, 0] / 1000 + 0.025), abs=0.025
    )


@RATES
def test_a_blink_fires_nothing_and_only_pauses_a_dwell(rate_hz):
    times = fired(
        blinking(rate_hz),
        Watch(200_000, "broken", "leave", shape=CROSS),
        Watch(200_000, "below", "enter", shape=BELOW),
        Watch(200_000, "saccade", "saccade"),
        Watch(200_000, "dwell", "dwell", None, CROSS, 600_000),
    )
    assert list(times) == ["dwell"]
    assert 0.9 < times["dwell"] < 1.06


@RATES
@pytest.mark.parametrize("noise_px", [0.3, 4, 15])
def test_noise_and_spikes_neither_fire_nor_reset(rate_hz, noise_px):
    samples = looking(A, each_ms=6000, rate_hz=rate_hz, noise_px=noise_px)
    samples.gaze[len(samples) // 7 :: len(samples) // 7, 0, 0] += (500, 200, 500, -200, 500, 150, 500)
    near = Aoi("near", (A[0] + 1.5 * noise_px, 0, 900, 900))
    times = fired(
        samples,
        Watch(300_000, "near", "enter", shape=near),
        Watch(300_000, "broken", "leave", shape=CROSS),
        Watch(300_000, "saccade", "saccade"),
        Watch(300_000, "dwell", "dwell", None, CROSS, 5_000_000),
    )
    assert times == {"dwell": pytest.approx(5.3, abs=0.021)}


def test_looking_away_or_a_long_loss_begins_a_dwell_again():
    gate = Watch(0, "gate", "dwell", None, CROSS, 300_000)
    assert fired(looking(A, B, A, A), gate)["gate"] == pytest.approx(0.7)
    assert fired(looking(A, *[None] * 6, A, A), gate)["gate"] == pytest.approx(1.7)
    assert fired(looking(A, None, None, None), gate) == {}


def test_one_cannot_leave_a_place_before_being_there():
    assert fired(looking(B, A, B), Watch(0, "w", "leave", shape=CROSS))["w"] == pytest.approx(0.41, abs=0.005)
    assert fired(looking(A, B), Watch(300_000, "w", "leave", shape=CROSS)) == {"w": 0.3}


def test_a_watch_follows_its_aoi_and_ends_with_its_trial():
    commands = (
        Watch(0, "outside", "enter", shape=Aoi("x", (500, 0, 100, 200))),
        TrialStart(0, "t", LAYOUT),
        Watch(0, "moved", "enter", "c"),
        Watch(0, "never", "enter", "b"),
        Watch(0, "sentence", "dwell", "s1", duration_us=100_000),
        LayoutUpdate(200_000, Layout()),
        LayoutUpdate(300_000, SWAPPED),
        TrialEnd(390_000),
    )
    events = events_of(*in_time(looking(A, A, B, C), *commands))
    assert [(t.name, t.trial) for t in of(Trigger, events)] == [
        ("sentence", "t"),
        ("moved", "t"),
        ("outside", None),
    ]
    assert of(TrialResult, events)[0].triggers == of(Trigger, events)[:2]


def test_watches_are_replaced_cancelled_and_limited():
    first, second = Watch(0, "w", "enter", shape=RIGHT), Watch(1, "w", "dwell", None, RIGHT, 100_000)
    assert fired(looking(A, B), first, second) == {"w": 0.3}
    assert (
        fired(looking(A, B), first, Unwatch(100_000, "w"))
        == fired(looking(A, B), first, Unwatch(100_000))
        == {}
    )
    pipeline = Pipeline()
    for number in range(MAX_WATCHES):
        pipeline.feed(Watch(0, str(number), "enter", shape=RIGHT))
    with pytest.raises(TrialError, match="cancel some"):
        pipeline.feed(first)
    assert len(of(Trigger, pipeline.feed(looking(A, B)))) == MAX_WATCHES
    assert len(pipeline.feed(first)) == 1


def test_a_misspelt_aoi_is_refused():
    pipeline = Pipeline()
    pipeline.feed(TrialStart(0, "t", LAYOUT))
    with pytest.raises(TrialError, match="no AOI 'B'; it has 'a', 'b'"):
        pipeline.feed(Watch(0, "w", "enter", "B"))


@given(st.integers(0, 2**32))
def test_triggers_are_alike_in_any_chunks_offline_and_when_asked_late(seed):
    samples, _ = moving(A, B, A, C)
    watches = [Watch(100_000, on, on, None, CROSS, 250_000) for on in ("enter", "leave", "dwell", "saccade")]
    log = in_time(samples, *watches)
    events = events_of(*log)
    assert to_json(events_of(*chunked(log, seed))) == to_json(events)
    assert [t.name for t in of(Trigger, events)] == ["enter", "saccade", "leave", "dwell"]
    assert of(Trigger, events_of(*log, live=False)) == of(Trigger, events)
    late = seed % len(samples)
    assert set(of(Trigger, events_of(samples[:late], *watches, samples[late:]))) == set(of(Trigger, events))


@pytest.mark.parametrize(("rate_hz", "within_ms"), [(50, 30), (500, 6), (1000, 6), (2000, 6)])
def test_each_saccade_starts_once_and_early(rate_hz, within_ms):
    samples, truth_ms = moving(A, B, (360, 400), A, rate_hz=rate_hz)
    starts = of(SaccadeStart, events_of(samples))
    delays_ms = np.array([start.detected_s for start in starts]) * 1000 - truth_ms[:-1, 1]
    assert ((delays_ms > 0) & (delays_ms <= within_ms)).all()
    assert all(start.start_s <= start.detected_s for start in starts)


@RATES
def test_a_jump_starts_a_saccade_and_coming_back_from_a_loss_does_not(rate_hz):
    (start,) = of(SaccadeStart, events_of(looking(A, A, B, None, C, rate_hz=rate_hz)))
    assert start.start_s == pytest.approx(0.4, abs=0.003)


@pytest.mark.parametrize("rate_hz", [30, 50, 1000])
@pytest.mark.parametrize("shape", [None, CROSS])
def test_a_leap_within_one_sample_fires_a_saccade_watch(rate_hz, shape):
    samples = looking(A, A, (900, 115), (900, 115), rate_hz=rate_hz)
    assert 0.4 <= fired(samples, Watch(0, "go", "saccade", shape=shape))["go"] < 0.47
