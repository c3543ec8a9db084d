"""The JavaScript client's connection, snapshot and trials, against a real service."""

from contextlib import closing

import pylsl
import pytest

from tests.web.browsing import Cable, connect, forgive_refused_connections

QUARTERS = "{aois: gazestream.grid([0, 0, 1280, 1024], 2, 2)}"
CENTRES = {"1": (320, 256), "2": (960, 256), "3": (320, 768), "4": (960, 768)}


def failure(page, call):
    return page.evaluate(f"(async () => {call})().then(() => null, error => [error.code, error.message])")


def look_at(page, eye, *aois):
    for aoi in aois:
        eye.point = CENTRES[aoi]
        page.wait_for_function("aoi => client.fixation?.aoi === aoi", arg=aoi)


def test_the_snapshot_follows_a_trial(page, eye):
    page.evaluate(f"client.startTrial(7, {QUARTERS}, {{participant: 1}})")
    look_at(page, eye, "2", "4", "3")
    seen = page.wait_for_function(
        """client.gaze && client.sr?.matrix[3][1] > 0 &&
           {gaze: client.gaze, age: client.age, state: client.status.state, relevance: client.relevance}"""
    ).json_value()
    assert seen["gaze"] == pytest.approx(CENTRES["3"], abs=3)
    assert (seen["state"], seen["relevance"]) == ("live", None)
    assert 0 <= seen["age"] < 0.3

    result = page.evaluate("client.endTrial({correct: true})")
    assert (result["trial"], result["participant"], result["correct"]) == ("7", "1", True)
    assert result["scanpath"][-3:] == ["2", "4", "3"]
    assert page.evaluate("client.sr") is None


def test_an_onset_is_converted_to_the_service_clock(page):
    before_s = pylsl.local_clock()
    now_s = page.evaluate("client.clock()")
    assert before_s - 0.05 < now_s < pylsl.local_clock() + 0.05
    result = page.evaluate(
        f"client.trial('t', {QUARTERS}, {{tS: client.clock(window.shown = performance.now())}}, () => {{}})"
    )
    assert result["start_s"] == pytest.approx(page.evaluate("client.clock(shown)"), abs=0.05)


def test_an_exception_discards_the_trial_and_a_refusal_leaves_it_open(page, service):
    thrown = failure(page, f"client.trial('broken', {QUARTERS}, () => {{ throw new Error('oops') }})")
    assert thrown[1] == "oops"
    page.evaluate(f"client.startTrial('next', {QUARTERS})")
    assert failure(page, f"client.startTrial('other', {QUARTERS})")[0] == "trial_open"
    assert "corect" in failure(page, "client.endTrial({corect: true})")[1]
    assert page.evaluate("client.endTrial()")["trial"] == "next"
    broken = service.http("/api/trials")[1]["result"][-2]
    assert (broken["trial"], broken["excluded"]) == ("broken", "discarded")


def test_no_fixation_is_missed_or_repeated_while_the_cable_is_out(page, service, eye, cable):
    with service.socket("fixation") as witness:
        page.evaluate(f"client.startTrial('resumed', {QUARTERS})")
        look_at(page, eye, "2")
        with cable.pulled():
            page.wait_for_function("client.status.state === 'disconnected' && client.gaze === null")
            for aoi in "341":
                eye.point = CENTRES[aoi]
                witness.wait_for("fixation.start", lambda message, aoi=aoi: message["aoi"] == aoi)
        page.wait_for_function("client.fixation?.aoi === '1'")
    heard = [event for event in page.evaluate("client.events()") if event["type"] == "fixation.end"]
    in_trial = [event for event in witness.of("fixation.end") if event["trial"]]
    assert [event for event in heard if event["trial"]] == in_trial
    assert [event["aoi"] for event in in_trial][-3:] == ["2", "3", "4"]
    forgive_refused_connections(page)


def test_a_request_whose_answer_was_lost_is_repeated_without_harm(page, service, cable):
    page.evaluate(f"client.startTrial('once', {QUARTERS})")
    with service.socket("trial") as witness:
        cable.deaf = True
        page.evaluate("void (window.ending = client.endTrial())")
        ended = witness.wait_for("trial.end")
    with cable.pulled():
        page.wait_for_function("client.status.state === 'disconnected'")
    assert page.evaluate("ending")["end_s"] == ended["end_s"]
    assert [result["trial"] for result in service.http("/api/trials")[1]["result"]].count("once") == 1
    forgive_refused_connections(page)


def test_an_end_that_timed_out_still_arrives_with_its_own_time(page, service, cable):
    connect(page, timeout_s=1.5).evaluate(f"client.startTrial('late', {QUARTERS})")
    with service.socket("trial") as witness:
        with cable.pulled():
            page.wait_for_function("client.status.state === 'disconnected'")
            assert failure(page, "client.endTrial({reason: 'found'})")[0] == "timeout"
            gave_up_s = pylsl.local_clock()
        ended = witness.wait_for("trial.end")
    assert ended["reason"] == "found"
    assert ended["end_s"] < gave_up_s - 1
    forgive_refused_connections(page)


def test_a_failed_connection_is_explained(page, service):
    with closing(Cable(service.port)) as other, other.pulled():
        code, message = failure(page, f"new gazestream.Client('{other.url}', {{timeoutS: 0.2}}).ready()")
        origin = page.evaluate("location.origin")
        page.close()
    page.faults.clear()
    assert code == "unreachable"
    assert "gazestream serve" in message
    assert f"--allow-origin {origin}" in message


def test_a_restart_of_the_service_is_reported_and_survived(page, cable, second_service):
    page.evaluate(f"client.startTrial('cut', {QUARTERS})")
    with cable.pulled():
        cable.port = second_service.port
        page.wait_for_function("client.status.state === 'disconnected'")
    assert failure(page, "client.endTrial()")[0] == "restarted"
    assert page.evaluate(f"client.trial('fresh', {QUARTERS}, () => {{}})")["trial"] == "fresh"
    forgive_refused_connections(page)


def test_validation_measures_a_known_error(page, eye):
    def look_beside(x_px, y_px):
        eye.point = (x_px + 30, y_px - 40)

    page.expose_function("lookBeside", look_beside)
    results = page.evaluate("client.validate({points: [[300, 300], [900, 700]], show: lookBeside})")
    assert [result["error_px"] for result in results] == pytest.approx([50, 50], abs=1)
    result = page.evaluate(f"client.trial('validated', {QUARTERS}, () => {{}})")
    assert result["quality"]["accuracy_px"] == pytest.approx(50, abs=1)
