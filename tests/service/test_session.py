"""The seams between files, with a session driven by hand so that every order of events can be had."""

import json
import os
import shutil
import threading
import time
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import pyxdf
from msgspec import convert
from pylsl import local_clock

from gazestream.core.errors import ServiceError, TrialError
from gazestream.core.events import TrialResult, encode, type_of
from gazestream.core.inputs import (
    DriftCheck,
    End,
    LayoutUpdate,
    Marker,
    Review,
    Source,
    Target,
    TrialEnd,
    TrialStart,
    Watch,
)
from gazestream.core.layout import Aoi, Layout
from gazestream.core.samples import Samples
from gazestream.lsl.channels import map_channels
from gazestream.lsl.decoding import Decoder
from gazestream.lsl.description import Description
from gazestream.pipeline.pipeline import Pipeline
from gazestream.recordings.files import read_recording
from gazestream.recordings.xdf import disk as xdf_disk
from gazestream_service.options import StationOptions
from gazestream_service.stations.session import recording as session_recording
from gazestream_service.stations.session.journal import Journal
from gazestream_service.stations.session.session import Session
from tests.gaze import GRID, A, B, C, looking, stream_info
from tests.support import PATIENCE_S, only_on, until

LAYOUT = convert(GRID, Layout)
CHANNELS = [{"label": axis, "type": f"Screen{axis}", "unit": "pixels"} for axis in "XY"]
_ids = count()

pytestmark = pytest.mark.windows


class Booth:
    """A session, with a tracker whose samples are delivered only when the test says so."""

    def __init__(self, folder, connected=True):
        self.folder, self.pushed, self.delivered_us = folder, [], []
        self.now_us, self._ticked_s, self._coming = 1_000_000, local_clock(), []
        self.session = Session(StationOptions(folder), Journal(folder), lambda: "rig", self._publish)
        if connected:
            self.connect()

    def connect(self, **facts):
        description = replace(Description.from_xml(stream_info("rig", CHANNELS).as_xml()), facts=facts)
        self._decoder = Decoder(map_channels(description))
        self.session.connect(description, map_channels(description))

    def _publish(self, event):
        body = encode(event)
        self.pushed.append(json.loads(body))
        self.session.pushed(type_of(event), body)
        return body

    def look(self, *points, stalled=False):
        samples = looking(*points, start_us=self.now_us + 2000, seed=self.now_us)
        self.now_us = int(samples.t_us[-1])
        self._coming += [samples[start : start + 70] for start in range(0, len(samples), 70)]
        while self._coming and not stalled:
            samples = self._coming.pop(0)
            raw, stamps_s = samples.gaze[:, 0, :2].copy(), samples.t_us / 1e6
            self.session.raw(raw, stamps_s)
            self.session.samples(self._decoder.decode(raw, stamps_s))
            self.delivered_us += samples.t_us.tolist()
            self.tick()

    def tick(self):
        self._ticked_s += 0.16
        self.session.tick(self._ticked_s)

    def start(self, participant, at_us=None, layout=LAYOUT, **fields):
        name = f"t{next(_ids)}"
        start = TrialStart(at_us or self.now_us + 1, name, layout, participant, trial_id=name, **fields)
        self.session.note(start)
        return name

    def trial(self, participant, *points, **fields):
        self.start(participant, **fields)
        self.look(*points)
        return json.loads(self.session.note(TrialEnd(self.now_us)).result(0))

    def validate(self, error_px, participant=None):
        for point in (A, B):
            self.look(point, point)
            target = Target(self.now_us, self.now_us - 300_000, point[0] + error_px, point[1], point is A)
            self.session.note(target, participant=participant).result(0)

    def file(self, name):
        (path,) = until(lambda: list(self.folder.glob(f"*_{name}_rig.xdf")), "the file")
        return path

    def served(self):
        return [
            message for message in self.pushed if message["type"] == "trial.end" and not message["partial"]
        ]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        assert self.session.close() == []


def results_of(*paths):
    results = []
    for recording in map(read_recording, paths):
        pipeline = Pipeline(recording.settings, live=False)
        for entry in (Source(recording.screen), *recording.log, End()):
            results += [json.loads(encode(e)) for e in pipeline.feed(entry) if isinstance(e, TrialResult)]
    return results


def raw_stamps_us(*paths):
    streams = [stream for path in paths for stream in pyxdf.load_xdf(path, dejitter_timestamps=False)[0]]
    gaze = [stream["time_stamps"] for stream in streams if stream["info"]["type"] == ["Gaze"]]
    return np.rint(np.concatenate(gaze) * 1e6).astype(int).tolist()


def notes_of(path, kind):
    return [entry for entry in read_recording(path).log if isinstance(entry, kind)]


def accuracy(result):
    return result["quality"]["accuracy_px"] and round(result["quality"]["accuracy_px"])


@pytest.mark.parametrize("named", [False, True])
def test_a_validation_and_the_gaze_before_a_first_trial_go_in_the_newcomers_file(tmp_path, named):
    with Booth(tmp_path) as booth:
        booth.validate(10, "anna" if named else None)
        booth.trial("anna", A, B, C)
        booth.session.note(Marker(booth.now_us, "goodbye"))
        last_us = booth.now_us
        booth.look(None, C)
        booth.validate(20, "bert" if named else None)
        booth.trial("bert", C, A)
        booth.trial("carl", B, A)
        booth.trial("anna", B, C)
    served = booth.served()
    assert [(r["scanpath"], accuracy(r), r["participant_sr"]["trials"]) for r in served] == [
        (list("abc"), 10, 1),
        (list("ca"), 20, 1),
        (list("ba"), None, 1),
        (list("bc"), None, 2),
    ]
    first, again = sorted(tmp_path.glob("*anna*.xdf"))
    files = first, booth.file("bert"), booth.file("carl"), again
    assert [results_of(path) for path in files] == [[result] for result in served]
    assert raw_stamps_us(*files) == booth.delivered_us
    assert raw_stamps_us(first)[-1] == last_us
    assert [len(notes_of(path, Target)) for path in files] == [2, 2, 0, 0]
    assert [len(notes_of(path, Marker)) for path in files] == [1, 0, 0, 0]
    for name in ("anna", "bert", "carl"):
        assert all(name in path.name for path in tmp_path.iterdir() if name.encode() in path.read_bytes())


@pytest.mark.parametrize("validated", ["never", "earlier", "just now"])
def test_a_newcomers_long_wait_is_in_their_file_and_gives_the_same_results(tmp_path, validated):
    with Booth(tmp_path) as booth:
        booth.validate(10)
        booth.trial("anna", A, B)
        booth.session.note(Watch(booth.now_us, "spent", "enter", shape=Aoi("a", (0, 0, 200, 200))))
        booth.look(*[C, A, None, B] * 10)
        if validated != "never":
            booth.validate(20)
        if validated != "just now":
            booth.look(*[C, A, None, B] * 10)
        booth.look(B, B)
        booth.session.note(DriftCheck(booth.now_us, booth.now_us - 300_000, B[0] + 5, B[1], apply=True))
        fed = booth.session.pipeline.history.count
        result = booth.trial("bert", C, A)
        assert booth.session.pipeline.history.count < fed - 1500
    assert (accuracy(result), result["triggers"]) == (None if validated == "never" else 20, [])
    assert [m["x_px"] for m in booth.pushed if m["type"] == "fixation.end"][-2] == pytest.approx(
        C[0] + 5, abs=1
    )
    assert results_of(booth.file("bert")) == [result]
    assert raw_stamps_us(booth.file("anna"), booth.file("bert")) == booth.delivered_us


def test_gaze_long_before_a_newcomer_is_in_neither_participants_file(tmp_path, monkeypatch):
    with Booth(tmp_path) as booth:
        booth.trial("anna", A, B)
        last_us = booth.now_us
        booth.look(C, A, C)
        booth.file("anna").read_bytes()  # As a virus scanner would.
        monkeypatch.setattr(session_recording, "local_clock", lambda: local_clock() + 300)
        booth.look(B)
        booth.trial("bert", C, A)
    (between,) = tmp_path.glob("*between-participants.xdf")
    assert raw_stamps_us(booth.file("anna"), between, booth.file("bert")) == booth.delivered_us
    assert raw_stamps_us(booth.file("anna"))[-1] == last_us
    assert sum(map(len, notes_of(between, Samples))) == len(raw_stamps_us(between)) > 0
    assert results_of(booth.file("anna"), between, booth.file("bert")) == booth.served()


@pytest.mark.parametrize("hurried", [False, True])
def test_the_next_participant_can_start_while_the_last_trial_waits_for_its_samples(tmp_path, hurried):
    with Booth(tmp_path) as booth:
        booth.start("anna")
        booth.look(A)
        booth.look(B, C, stalled=True)
        first = booth.session.note(TrialEnd(booth.now_us), 0 if hurried else np.inf)
        booth.tick()
        booth.start("bert")
        booth.look(A, C, stalled=True)
        second = booth.session.note(TrialEnd(booth.now_us))
        booth.look(None)
        assert [json.loads(answer.result(0))["partial"] for answer in (first, second)] == [hurried, False]
    assert [result["scanpath"] for result in booth.served()] == [list("abc"), list("ac")]
    order = [(m["type"], m["participant"]) for m in booth.pushed if m["type"] in ("trial.start", "trial.end")]
    assert order[:3] == [("trial.start", "anna"), ("trial.end", "anna"), ("trial.start", "bert")]
    files = booth.file("anna"), booth.file("bert")
    assert results_of(*files) == booth.served()
    assert raw_stamps_us(*files) == booth.delivered_us
    assert [len(path.with_suffix(".trials.jsonl").read_bytes().splitlines()) for path in files] == [1, 1]


@pytest.mark.parametrize("stalled", [False, True])
def test_an_eye_that_rests_while_the_participant_changes_begins_no_scanpath(tmp_path, stalled):
    with Booth(tmp_path) as booth:
        for participant, points in ((None, (A, B)), ("anna", (B, C)), ("bert", (C, A)), ("anna", (A, B))):
            booth.start(participant)
            booth.look(*points, stalled=stalled)
            booth.session.note(TrialEnd(booth.now_us))
        booth.look(None)
    served = booth.served()
    assert ["".join(result["scanpath"]) for result in served] == ["ab", "c", "a", "b"]
    assert [list(result["dwell_ms"]) for result in served[1:]] == [list("bc"), list("ca"), list("ab")]
    assert [result["participant_sr"]["trials"] for result in served[1:]] == [1, 1, 2]
    files = list(tmp_path.glob("*.xdf"))
    assert sorted(results_of(*files), key=lambda result: result["start_s"]) == served
    assert sorted(raw_stamps_us(*files)) == booth.delivered_us


def test_a_file_gets_its_participants_name_however_slow_the_disk_is(tmp_path, monkeypatch):
    writing, release, append = threading.Event(), threading.Event(), xdf_disk.append

    def slow_append(file, data):
        writing.set()
        release.wait(PATIENCE_S)
        append(file, data)

    monkeypatch.setattr(xdf_disk, "append", slow_append)
    with Booth(tmp_path) as booth:
        writing.wait(PATIENCE_S)
        result = booth.trial("anna", A, B)
        release.set()
    assert sorted(path.name.split("_", 2)[2] for path in tmp_path.iterdir()) == [
        "anna_rig.trials.jsonl",
        "anna_rig.xdf",
    ]
    assert results_of(booth.file("anna")) == [result]


def test_a_newcomers_trial_that_is_sent_late_has_all_its_gaze(tmp_path):
    with Booth(tmp_path) as booth:
        booth.start("anna")
        booth.look(A, B)
        end_us = booth.now_us
        booth.look(C, A, B)
        booth.session.note(TrialEnd(end_us))
        booth.start("bert", end_us + 1)
        booth.session.note(TrialEnd(booth.now_us))
    assert [result["scanpath"] for result in booth.served()] == [list("ab"), list("cab")]
    assert results_of(booth.file("anna"), booth.file("bert")) == booth.served()


def replace_file(booth, remove):
    until(lambda: "anna" in (booth.session.file_name or ""))
    name = booth.session.file_name
    remove(booth.folder / name)
    until(lambda: booth.tick() or "moved" in str(booth.session.alarms()), "the alarm")


@pytest.mark.parametrize("remove", [os.remove, lambda path: path.rename(path.parent.with_name("moved.xdf"))])
@pytest.mark.parametrize("chained", [False, True])
def test_a_file_that_goes_in_mid_trial_takes_only_the_ended_trials_with_it(tmp_path, remove, chained):
    with Booth(tmp_path / "recordings") as booth:
        booth.validate(10)
        erased = booth.start("anna")
        booth.look(B, A, stalled=chained)
        booth.session.note(TrialEnd(booth.now_us))
        booth.start("anna")
        booth.look(C, B)
        booth.session.note(LayoutUpdate(booth.now_us, LAYOUT))
        replace_file(booth, remove)
        booth.look(A, C)
        result = json.loads(booth.session.note(TrialEnd(booth.now_us)).result(0))
    assert (result["scanpath"], accuracy(result), result["participant_sr"]["trials"]) == (list("cbac"), 10, 1)
    (path,) = booth.folder.glob("*.xdf")
    assert results_of(path) == [result]
    assert f'"{erased}"'.encode() not in path.read_bytes()


@only_on("linux", "darwin", reason="Windows does not tell a read of a file from a write to it")
@pytest.mark.parametrize("then", ["waits", "goes on", "stops"])
def test_trials_that_end_between_a_files_copying_and_its_deletion_are_kept(tmp_path, monkeypatch, then):
    archived = tmp_path / "archived.xdf"
    with Booth(tmp_path / "recordings") as booth:
        booth.validate(10)
        booth.trial("anna", A, B)
        path = booth.file("anna")
        archived.write_bytes(path.read_bytes())
        booth.trial("anna", C, A)
        monkeypatch.setattr(session_recording, "local_clock", lambda: local_clock() + 100)
        booth.trial("anna", B, C)
        if then == "stops":
            path.unlink()
        else:
            if then == "goes on":
                booth.start("anna")
            booth.look(A)
            replace_file(booth, os.remove)
            assert "with the trials that no copy can have" in str(booth.session.alarms())
            if then == "waits":
                booth.start("anna")
            booth.look(B)
            last = json.loads(booth.session.note(TrialEnd(booth.now_us)).result(0))
            assert last["participant_sr"]["trials"] == 3
    (path,) = booth.folder.glob("*.xdf")
    found, served = results_of(archived, path), booth.served()
    for key in ("trial", "scanpath", "dwell_ms", "excluded"):
        assert [result[key] for result in found] == [result[key] for result in served]
    assert {accuracy(result) for result in found} == {10}
    assert sorted(raw_stamps_us(archived, path)) == booth.delivered_us
    assert len(path.with_suffix(".trials.jsonl").read_bytes().splitlines()) == len(served) - 1


@pytest.mark.parametrize(("next_one", "expected"), [("anna", 10), ("bert", None)])
def test_an_erased_participant_does_not_come_back(tmp_path, next_one, expected):
    with Booth(tmp_path / "recordings") as booth:
        booth.validate(10)
        booth.trial("anna", A, B)
        booth.look(C)
        replace_file(booth, lambda path: shutil.rmtree(path.parent))
        booth.look(A)
        until(lambda: booth.session.file_name)
        assert not any(b"anna" in path.name.encode() + path.read_bytes() for path in booth.folder.iterdir())
        result = booth.trial(next_one, B, C)
    assert (accuracy(result), result["participant_sr"]["trials"]) == (expected, 1)
    assert results_of(booth.file(next_one)) == [result]


def test_an_earlier_session_leaves_the_mean_as_soon_as_it_is_erased(tmp_path):
    with Booth(tmp_path) as booth:
        booth.trial("anna", A, B)
    earlier = booth.file("anna")
    with Booth(tmp_path) as booth:
        assert booth.trial("anna", C, A)["participant_sr"]["trials"] == 2
        earlier.unlink()
        assert booth.trial("anna", B, C)["participant_sr"]["trials"] == 2


def test_a_mean_carries_on_within_a_study_and_without_one_for_twelve_hours(tmp_path, monkeypatch):
    def trials(booth, study):
        return booth.trial("p01", A, B, study=study)["participant_sr"]["trials"]

    with Booth(tmp_path) as booth:
        assert [trials(booth, study) for study in (None, "one", "one")] == [1, 1, 2]
    with Booth(tmp_path) as booth:
        assert [trials(booth, study) for study in ("two", "one", None)] == [1, 3, 2]
        tomorrow_s = time.time() + 13 * 3600
        monkeypatch.setattr(time, "time", lambda: tomorrow_s)
        assert [trials(booth, study) for study in (None, "one")] == [1, 4]


@pytest.mark.parametrize(("next_one", "expected"), [("anna", 10), ("bert", None)])
def test_the_validation_and_drift_correction_outlast_a_restart_for_the_same_participant(
    tmp_path, next_one, expected
):
    with Booth(tmp_path) as booth:
        booth.validate(10)
        booth.trial("anna", A, B)
        booth.look(A, A)
        booth.session.note(DriftCheck(booth.now_us, booth.now_us - 300_000, A[0] + 5, A[1], apply=True))
    with Booth(tmp_path):
        pass
    with Booth(tmp_path) as booth:
        result = booth.trial(next_one, B, A)
    assert accuracy(result) == expected
    first = next(message for message in booth.pushed if message["type"] == "fixation.end")
    assert first["x_px"] == pytest.approx(B[0] + (5 if expected else 0), abs=1)
    assert result in results_of(*tmp_path.glob("*.xdf"))


def test_a_review_goes_in_the_file_that_has_its_trial(tmp_path):
    with Booth(tmp_path) as booth:
        name = booth.trial("anna", A, B)["trial"]
        booth.trial("bert", C, A)
        booth.session.note(Review(name, name, "anna", bad=True, note="sneezed"))
        assert booth.pushed[-1]["type"] == "trial.review"
        assert [len(notes_of(booth.file(who), Review)) for who in ("anna", "bert")] == [1, 0]
        assert pyxdf.load_xdf(booth.file("anna"))[0]
        assert booth.trial("anna", B, C)["participant_sr"]["trials"] == 1
        listed = map(json.loads, Journal(tmp_path).results("rig"))
        assert [result["scanpath"] for result in listed] == [list("bc")]
        booth.session.note(Review(name, name, "anna", bad=False))
        assert booth.trial("anna", A, C)["participant_sr"]["trials"] == 3
    assert results_of(max(tmp_path.glob("*anna*.xdf"))) == booth.served()[2:]
    assert b"anna" not in booth.file("bert").read_bytes()


def test_a_review_while_the_next_person_is_in_the_chair_mixes_nothing_up(tmp_path, monkeypatch):
    with Booth(tmp_path) as booth:
        name = booth.trial("anna", A, B)["trial"]
        last_us = booth.now_us
        booth.look(C)
        booth.session.note(Review(name, name, "anna", bad=True))
        booth.look(A, B)
        until(lambda: len(raw_stamps_us(booth.file("anna"))) >= len(booth.delivered_us) - 140)
        monkeypatch.setattr(session_recording, "local_clock", lambda: local_clock() + 300)
        booth.look(C)
        booth.validate(20)
        booth.session.note(Review(name, name, "anna", bad=True, note="sneezed"))
        assert accuracy(booth.trial("bert", C, A)) == 20
    others = *tmp_path.glob("*between-participants.xdf"), booth.file("bert")
    assert [review.note for review in notes_of(booth.file("anna"), Review)] == [None, "sneezed"]
    assert [b"anna" in path.read_bytes() for path in others] == [False, False]
    assert raw_stamps_us(booth.file("anna"))[-1] == last_us
    assert raw_stamps_us(booth.file("anna"), *others) == booth.delivered_us


def test_a_command_that_causes_a_fault_is_in_the_file_and_a_refused_one_is_not(tmp_path, monkeypatch):
    with Booth(tmp_path) as booth:
        booth.validate(10)
        booth.trial("anna", A, B)
        booth.start("anna")
        with pytest.raises(TrialError):
            booth.start("bert")
        booth.look(C, A)
        waiting = booth.session.note(Target(booth.now_us + 10**6, booth.now_us, *A))
        monkeypatch.setattr(booth.session.pipeline, "feed", lambda entry: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            booth.session.note(Marker(booth.now_us, "the culprit"))
        booth.session.restart()
        assert isinstance(waiting.exception(0), ServiceError)
        result = booth.trial("anna", B, C)
    assert (accuracy(result), result["participant_sr"]["trials"]) == (10, 2)
    first, second = sorted(tmp_path.glob("*.xdf"))
    assert b"the culprit" in first.read_bytes()
    assert b"bert" not in first.read_bytes()
    assert [r["excluded"] for r in results_of(first, second)] == [None, "interrupted", None]
    assert raw_stamps_us(first, second) == booth.delivered_us


@pytest.mark.parametrize("name", ["../../x", "CON", 'a:b*?"<>|. ', "\U00020000" * 200, "...", "x.y"])
def test_any_participants_name_makes_a_plain_file_name(tmp_path, name):
    with Booth(tmp_path / "recordings") as booth:
        result = booth.trial(name, A)
        booth.trial(name.swapcase() + " ", B)
    files = list(booth.folder.glob("*.xdf"))
    assert len(files) == 2
    assert all(path.stem.replace("-", "").replace("_", "").isalnum() for path in files)
    assert result in results_of(*files)


@pytest.mark.parametrize("facts", [{}, {"simulated": "true"}, {"replay": "script"}])
def test_a_watch_that_is_made_before_there_is_a_stream_holds_and_opens_no_file(tmp_path, facts):
    watch = Watch(0, "left", "enter", shape=Aoi("left", (0, 0, 200, 200)))
    with Booth(tmp_path, connected=False) as booth:
        booth.session.note(watch)
    assert list(tmp_path.iterdir()) == []
    with Booth(tmp_path, connected=False) as booth:
        booth.session.note(watch)
        booth.connect(**facts)
        booth.look(C, A)
    assert [message["name"] for message in booth.pushed if message["type"] == "trigger"] == ["left"]
    (path,) = tmp_path.iterdir()
    assert notes_of(path, Watch) == [watch]


def test_a_trial_that_a_crash_cut_off_is_listed_with_the_results(tmp_path):
    with Booth(tmp_path / "running") as booth:
        booth.trial("anna", A, B)
        booth.start("anna")
        booth.look(C, C)
        booth.session.note(Target(booth.now_us, booth.now_us - 1000, *C))  # Its answer waits for the disk.
        shutil.copytree(booth.folder, tmp_path / "crashed")
    listed = map(json.loads, Journal(tmp_path / "crashed").results("rig"))
    assert [(row["participant"], row["excluded"]) for row in listed] == [
        ("anna", None),
        ("anna", "interrupted"),
    ]
