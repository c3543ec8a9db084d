"""Whatever fails, the data are on disk and give the same answers again."""

import json
import resource
import signal
import socket

import numpy as np
import pylsl
import pytest
import pyxdf

from gazestream.core.events import to_json
from gazestream.offline.analysis import analyse
from gazestream.recordings.files import read_recording
from tests.gaze import GRID, TEXT, A, B, C, Tracker, without_seq
from tests.support import run, running, serving, until


def streams_of(path):
    return {
        stream["info"]["type"][0]: stream for stream in pyxdf.load_xdf(path, dejitter_timestamps=False)[0]
    }


def results_of(path):
    recording = read_recording(path)
    return [json.loads(to_json(trial.result)) for trial in analyse(recording, recording.settings).trials]


def test_after_a_kill_the_file_holds_all_but_the_last_second(tmp_path):
    with serving("--record", tmp_path) as service, service.socket() as client, Tracker("killed") as tracker:
        tracker.connected()
        client.call("trial.start", trial="t", layout=GRID)
        tracker.look(None, *[A, B, C] * 4)
        until(lambda: client.call("get", topic="status")["samples"] == tracker.sent)
        service.process.kill()
        service.process.wait()
    (path,) = tmp_path.glob("*.xdf")
    assert len(streams_of(path)["Gaze"]["time_stamps"]) >= tracker.sent - tracker.rate_hz
    done = run("analyze", path, "--out", tmp_path / "out")
    assert done.returncode == 0 and "not closed" in done.stderr
    result = json.loads((tmp_path / "out" / path.stem / "trials.jsonl").read_text())
    assert result["scanpath"][:7] == list("abcabca") and result["excluded"] == "interrupted"


def test_the_recording_repeats_what_was_served_under_stalls_late_commands_and_a_restart(tmp_path):
    options = "--record", tmp_path, "--alpha", 0.4, "--stream", "rig"
    with serving(*options) as service, service.socket("trial", "fixation", "status") as client:
        with Tracker("rig") as tracker:
            began_s = tracker.connected().look(None, A, B, C)
            client.call("trial.start", trial="late", layout=GRID | TEXT, t_s=began_s, participant="p")
            client.wait_for("status", lambda status: status["state"] == "stale")
            ended_s = tracker.look(A, B, C, A) + 0.3
            client.call("layout.update", layout=TEXT | GRID, t_s=began_s + 0.3)
            client.call("trial.end", t_s=ended_s, labels={"s1": "relevant"})
            client.call("trial.start", trial="restart", layout=GRID | TEXT, participant="p")
            tracker.look(None, B, C)
            until(lambda: client.call("get", topic="status")["samples"] == tracker.sent)
        with Tracker("rig", rate_hz=50) as restarted:
            restarted.connected().look(A, B, each_ms=300)
            client.call("trial.end")
            client.call("trial.start", trial="open at the end", layout=GRID)
            restarted.look(None, None, C, each_ms=300)
            client.wait_for("fixation.start", lambda fixation: fixation["trial"] == "open at the end")
            service.process.send_signal(signal.SIGINT)
            client.wait_for("trial.end", lambda result: result["reason"] == "interrupted")
            assert service.process.wait(30) == 0
    served = [without_seq(result) for result in client.of("trial.end")]
    assert [result["scanpath"] for result in served] == [list("abcab"), list("bcab"), ["c"]]

    (path,) = tmp_path.glob("*.xdf")
    assert results_of(path) == served
    streams = pyxdf.load_xdf(path, dejitter_timestamps=False)[0]
    raw = [stream for stream in streams if stream["info"]["type"] == ["Gaze"]]
    assert [len(stream["time_stamps"]) for stream in raw] == [tracker.sent, restarted.sent]
    assert all(stream["clock_times"] and stream["footer"] for stream in raw)
    recorded = [json.loads(text) for (text,) in streams_of(path)["GazestreamEvents"]["time_series"]]
    assert all(message in recorded for message in client.pushed if message["type"] != "status")

    with serving(*options[:2], "--stream", "again", "--stream", "rig") as service:
        with service.socket("trial", query="?stream=again") as client:
            with running("replay", path, "--speed", 10, "--name", "again"):
                assert [without_seq(client.wait_for("trial.end")) for _ in served] == served
        # The participant's mean carries on, and the replay has not counted toward it.
        with service.socket(query="?stream=rig") as client, Tracker("rig") as tracker:
            client.call(
                "trial.start",
                trial="next day",
                layout=GRID,
                participant="p",
                t_s=tracker.connected().look(None, A, B),
            )
            resumed = client.call("trial.end")
    assert resumed["participant_sr"]["trials"] == 1 + sum(not result["excluded"] for result in served[:2])
    assert [resumed] in map(results_of, tmp_path.glob("*rig.xdf"))


def test_each_tracker_has_its_own_file_and_names_stay_text(tmp_path):
    folder, nasty = tmp_path / "recordings", "../../<a>&\x01\"' ]]>"
    with (
        serving("--record", folder, "--markers") as service,
        Tracker(nasty) as first,
        Tracker("plain") as second,
    ):
        with (
            Tracker("unusable", unit="normalized"),
            service.socket("status", query="?stream=unusable") as client,
        ):
            client.wait_for("status", lambda status: "--screen-px" in str(status["alarms"]))
        first.connected(), second.connected()
        (found,) = pylsl.resolve_byprop("name", "plain events", timeout=30)
        markers = pylsl.StreamInlet(found)
        markers.open_stream(30)
        with service.socket(query="?stream=plain") as client:
            client.call("trial.start", trial=nasty, participant=nasty, layout=GRID)
            first.look(C)
            second.look(None, A, B)
            client.call("trial.end")
        marks = []
        while not marks or marks[-1][0]["type"] != "trial.end":
            (text,), stamp_s = markers.pull_sample(30)
            marks.append((json.loads(text), stamp_s))
        assert {mark["type"] for mark, _ in marks} >= {
            "trial.start",
            "fixation.start",
            "fixation.end",
            "saccade",
        }
        assert all(stamp_s in (mark["start_s"], mark.get("end_s")) for mark, stamp_s in marks)
    assert {path.parent for path in tmp_path.rglob("*") if path.is_file()} == {folder}
    files = sorted(folder.glob("*.xdf"), key=lambda path: "plain" in path.name)
    assert [len(streams_of(path)["Gaze"]["time_stamps"]) for path in files] == [first.sent, second.sent]
    assert [(r["trial"], r["participant"]) for r in results_of(files[1])] == [(nasty, nasty)]


@pytest.mark.skipif(
    not hasattr(resource, "prlimit"), reason="needs Linux, to limit a running process's files"
)
def test_a_full_disk_is_an_alarm_while_serving_goes_on_and_nothing_is_lost_once_there_is_room(tmp_path):
    def limit_files(size):
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with serving("--record", tmp_path) as service, service.socket("sr") as client, Tracker("full") as tracker:
        tracker.connected()
        client.call("trial.start", trial="t", layout=GRID)
        name = until(lambda: client.call("get", topic="status")["recording"])
        limit_files((tmp_path / name).stat().st_size + 1000)
        tracker.look(None, A, B, C)
        # Even a client that did not ask for status is told.
        client.wait_for("status", lambda status: "recording" in [alarm["code"] for alarm in status["alarms"]])
        result = client.call("trial.end")
        assert result["scanpath"] == list("abc")
        limit_files(resource.RLIM_INFINITY)
        until(lambda: not client.call("get", topic="status")["alarms"])
    assert results_of(tmp_path / name) == [result]
    assert np.all(np.diff(streams_of(tmp_path / name)["Gaze"]["time_stamps"]) > 0)


def test_an_unusable_folder_and_a_busy_port_are_refused_at_the_start(tmp_path):
    (tmp_path / "file").touch()
    done = run("serve", "--port", 0, "--record", tmp_path / "file/inside")
    assert done.returncode == 1 and "cannot record to" in done.stderr
    with socket.create_server(("127.0.0.1", 0)) as busy:
        done = run("serve", "--port", busy.getsockname()[1], "--no-record")
    assert done.returncode == 1 and "is in use" in done.stderr and "Traceback" not in done.stderr
