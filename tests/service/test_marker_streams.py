"""Markers in from other programs and out to them, and trials that a marker stream runs."""

import json

import pylsl
import pytest

from gazestream.core.inputs import Marker
from gazestream.lsl.outlets import marker_outlet
from tests.gaze import A, B, C
from tests.service.booth import booth_at, recorded
from tests.support import PATIENCE_S, serving, until


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("recordings")


@pytest.fixture(scope="module")
def service(folder):
    with serving("--record", folder, "--markers", "--trials-from", "experiment") as service:
        yield service


def heard(outlet):
    until(outlet.have_consumers)
    return outlet


def drivers_messages(gaze_name):
    info = pylsl.StreamInfo(f"{gaze_name} messages", "Markers", 1, 0, "string", f"{gaze_name}/messages")
    info.desc().append_child("gazestream").append_child_value("gaze", gaze_name)
    return pylsl.StreamOutlet(info)


def test_other_streams_markers_are_recorded_and_ours_are_sent_out_but_not_taken_in(service, folder):
    with booth_at(service, "marker") as booth:
        keys, codes = (
            marker_outlet("keys", "keys"),
            pylsl.StreamInfo("codes", "Markers", 1, 0, "int32", "codes"),
        )
        codes = pylsl.StreamOutlet(codes)
        ours = pylsl.StreamInlet(pylsl.resolve_byprop("name", f"{booth.name} events", timeout=PATIENCE_S)[0])
        ours.open_stream(PATIENCE_S)
        pressed_s = pylsl.local_clock()
        heard(keys).push_sample(["Bär"], pressed_s)
        heard(codes).push_sample([17])
        assert booth.pushed("marker", lambda m: m["name"] == "Bär")["t_s"] == pytest.approx(
            pressed_s, abs=0.05
        )
        assert booth.pushed("marker", lambda m: m["name"] == "17")["stream"] == "codes"

        started = booth.start()
        booth.client.call("watch", name="there", on="enter", aoi="b", t_s=started["t_s"])
        booth.tracker.look(A)
        booth.tracker.look(None, each_ms=100)
        booth.look(A, B)
        booth.client.call("marker", name="onset", t_s=booth.last_s)
        booth.end()
        sent = {}
        while "trial.end" not in sent:
            (text,), stamp_s = ours.pull_sample(PATIENCE_S)
            message = json.loads(text)
            assert stamp_s in (message.get(name) for name in ("start_s", "end_s", "t_s"))
            assert message["type"] != "marker" or message["name"] == "onset"
            sent[message["type"]] = message
        assert {"trial.start", "fixation.start", "blink", "trigger", "marker"} <= set(sent)

    def names():
        return sorted(entry.name for entry in recorded(folder) if isinstance(entry, Marker))

    until(lambda: names() == ["17", "Bär", "onset"])


def test_a_trial_that_ends_after_the_tracker_has_stopped_gets_its_final_result(service):
    with booth_at(service, "marker") as booth, booth_at(service, "marker") as neighbour:
        messages = heard(drivers_messages(booth.name))
        booth.start(t_s=booth.look(None, A, B, C))
        messages.push_sample(["RECORDING_STOPPED"], booth.tracker.next_s - 1 / booth.tracker.rate_hz)
        booth.pushed("marker")
        result = booth.end(t_s=booth.tracker.next_s + 0.01)
        assert (result["partial"], result["scanpath"]) == (False, list("abc"))
        neighbour.client.call("marker", name="its own")
        assert [marker["name"] for marker in neighbour.client.of("marker")] == ["its own"]


def test_an_experiments_messages_run_the_trials_with_no_client(service):
    with booth_at(service) as booth:
        until(lambda: "No stream 'experiment' runs the trials" in str(booth.status()["alarms"]))
        messages = heard(marker_outlet("experiment", "experiment"))
        until(lambda: not booth.alarms())
        for name, points in (("one", (A, B)), ("two", (B, A))):
            began_s = booth.look(None, *points)
            for t_s, text in (
                (began_s, f"TRIALID {name}"),
                (began_s, "!V IAREA RECTANGLE 1 50 0 250 400 a"),
                (began_s, "!V IAREA RECTANGLE 2 250 0 450 400 b"),
                (booth.last_s, f"!V TRIAL_VAR condition {name * 2}"),
                (booth.last_s, "TRIAL_RESULT 0"),
            ):
                messages.push_sample([text], t_s)
        booth.look(None)
        booth.pushed("trial.end", lambda result: result["trial"] == "two" and not result["partial"])
        assert [(row["scanpath"], row["variables"]["condition"]) for row in booth.results()] == [
            (["a", "b"], "oneone"),
            (["b", "a"], "twotwo"),
        ]
