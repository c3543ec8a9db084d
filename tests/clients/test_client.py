"""The Python client against a real service."""

import math
import time

import numpy as np
import pylsl
import pytest

from gazestream.client import Client, ClientError, grid
from tests.clients.rig import roaming
from tests.support import until

NINE = {"aois": grid((0, 0, 1280, 1024), 3, 3)}
CENTRES = {"1": (213, 170), "3": (1066, 170), "7": (213, 853), "9": (1066, 853)}


def look(eye, client, point):
    """The eye fills in overdue samples, so let it catch up, or its move would predate the last command."""
    asked_s = client.clock()
    until(lambda: client.clock() - client.age > asked_s + 0.02)
    eye.at = point
    until(lambda: (now := client.fixation) and math.dist((now["x_px"], now["y_px"]), point) < 5)
    return until(lambda: (now := client.fixation) and client.clock() > now["start_s"] + 0.2 and now)


def results(service, name):
    return [result for result in service.http("/api/trials")[1]["result"] if result["trial"] == name]


def test_reads_follow_the_eye_through_a_trial(eye, client):
    with client.trial(1, NINE, participant=7, item="a") as trial:
        for name in "139":
            fixation = look(eye, client, CENTRES[name])
            assert fixation["aoi"] == name
            assert fixation["start_s"] < fixation["detected_s"]
        assert until(lambda: client.gaze) == pytest.approx(CENTRES["9"], abs=5)
        until(lambda: client.sr and client.sr["matrix"][2][0] > 0, "the move from 1 to 3 in the SR")
        assert trial.result is None
    assert trial.result["scanpath"][-3:] == ["1", "3", "9"]
    assert (trial.result["participant"], trial.result["excluded"]) == ("7", None)
    with client.trial(1, NINE):
        assert client.sr is None or client.sr["matrix"][2][0] == 0


def test_relevance_names_the_sentence_that_was_read(eye, client):
    def line(name, top):
        words = [{"text": "word", "rect": [100 + 150 * n, top, 130, 40]} for n in range(4)]
        return {"name": name, "words": words}

    look(eye, client, (165, 220))
    with client.trial("text", {"sentences": [line("read", 200), line("unread", 800)]}):
        for x_px in (315, 465, 615):
            look(eye, client, (x_px, 220))
        until(lambda: client.relevance and client.relevance["sentences"][0]["label"], "an estimate")
        read, unread = client.relevance["sentences"]
        assert 0 <= read["score"] <= 1
        assert unread["score"] is None
        assert client.end_trial(reason="found")["reason"] == "found"


def test_a_closed_eye_is_fresh_but_has_no_position(eye, client):
    eye.at = (math.nan, math.nan)
    until(lambda: client.gaze is None and client.age < 0.1)


def test_gaze_from_a_silent_tracker_is_withheld(eye, client):
    look(eye, client, CENTRES["1"])
    eye.at = None
    until(lambda: client.age > 0.3)
    assert (client.gaze, client.fixation) == (None, None)
    until(lambda: client.status["state"] in ("stale", "lost"))


def test_a_moment_on_the_experiments_timer_becomes_the_onset(client):
    def timer():
        return time.perf_counter() - 5000

    before_s, flip_s, after_s = pylsl.local_clock(), timer(), pylsl.local_clock()
    until(lambda: timer() > flip_s + 1, "a few clock exchanges")
    with client.trial("onset", NINE, t_s=client.clock(flip_s, timer)) as trial:
        pass
    assert before_s - 0.02 < trial.result["start_s"] < after_s + 0.02
    with pytest.raises(ClientError, match="timer"):
        client.clock(flip_s)


def test_an_exception_discards_the_trial(client, service):
    with pytest.raises(KeyboardInterrupt), client.trial("broken", NINE):
        raise KeyboardInterrupt
    with client.trial("next", NINE):
        assert results(service, "broken")[0]["excluded"] == "discarded"


def test_a_refused_request_leaves_the_open_trial_alone(client):
    with client.trial("outer", NINE) as trial:
        with pytest.raises(ClientError) as refusal, client.trial("inner", NINE):
            pass
        assert refusal.value.code == "trial_open"
        with pytest.raises(ClientError, match="corect"):
            client.end_trial(corect=True)
        with pytest.raises(ClientError, match="finite"):
            client.update_layout({"aois": grid((0, 0, math.nan, 1), 1, 1)})
        client.end_trial(correct=np.True_)
    assert trial.result["correct"] is True


def test_an_updated_layout_catches_later_fixations(eye, client):
    with client.trial("moving", NINE) as trial:
        client.update_layout({"aois": [{"name": "moved", "rect": np.array([0, 0, 400, 400])}]})
        look(eye, client, CENTRES["1"])
    assert trial.result["scanpath"][-1] == "moved"


def test_a_refused_update_is_not_silent(client, service):
    with pytest.raises(ClientError, match="rect"), client.trial("refused", NINE):
        client.update_layout({"aois": [{"name": "a", "rect": [0, 0, -1, 1]}]})
    assert until(lambda: results(service, "refused"))[0]["excluded"] == "discarded"


def test_validation_enters_the_quality_of_later_trials(eye, client):
    def show(x_px, y_px):
        eye.at = (x_px + 30, y_px + 40)

    points = client.validate(show, [(300, 300), (900, 700)])
    assert [point["error_px"] for point in points] == pytest.approx([50, 50], abs=2)
    with client.trial("validated", NINE) as trial:
        pass
    assert trial.result["quality"]["accuracy_px"] == pytest.approx(50, abs=2)


def test_no_event_is_lost_or_repeated_while_the_cable_is_out(eye, client, cable, service):
    with service.socket("fixation", "saccade", "blink") as witness:
        eye.at = roaming
        first = witness.wait_for("saccade")["seq"]
        cable.state = "cut"
        until(lambda: client.status["state"] == "disconnected")
        for _ in range(3):
            last = witness.wait_for("fixation.end")["seq"]
        assert (client.gaze, client.fixation, client.sr) == (None, None, None)
        cable.state = "whole"
        events = []
        until(lambda: events.extend(client.events()) or (events and events[-1]["seq"] >= last))
    expected = [event for event in witness.pushed if event["seq"] >= first]
    assert [event for event in events if first <= event["seq"] <= last] == expected


@pytest.mark.parametrize("fault", ["cut", "deaf"])
def test_an_end_during_an_outage_counts_once_and_keeps_its_time(client, cable, service, fault):
    client.start_trial(fault, NINE)
    cable.state = fault
    ended_s = pylsl.local_clock()
    cable.mend_after(1)
    result = client.end_trial()
    assert pylsl.local_clock() > ended_s + 0.9
    assert result["end_s"] == pytest.approx(ended_s, abs=0.3)
    assert [listed["end_s"] for listed in results(service, fault)] == [result["end_s"]]


def test_a_trial_that_times_out_does_not_block_the_next(cable, service):
    with Client(cable.url, timeout_s=2) as client:
        with pytest.raises(ClientError) as failure, client.trial("jammed", NINE):
            cable.state = "jammed"
            client.update_layout(NINE)
        assert failure.value.code == "timeout"
        assert client.status["state"] == "disconnected"
        cable.state = "whole"
        assert until(lambda: results(service, "jammed"))[0]["excluded"] == "discarded"
        with client.trial("after", NINE) as trial:
            pass
    assert trial.result["trial"] == "after"


def test_another_client_can_end_a_trial_that_was_left_open(client, service):
    with Client(service.url) as crashed:
        crashed.start_trial("left", NINE)
    with pytest.raises(ClientError, match="closed"):
        crashed.end_trial()
    assert client.end_trial(discard=True)["trial"] == "left"
