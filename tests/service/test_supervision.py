"""A station that freezes, dies or meets a bug costs the others nothing, and the operator is told."""

import os
from pathlib import Path

import pytest

from gazestream.core.samples import Samples
from gazestream.recordings.files import read_recording
from tests.gaze import A, B, C
from tests.service.booth import booth_at
from tests.support import serving, until

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """With the plug-in `trouble` installed. The last test stops it."""
    folder = tmp_path_factory.mktemp("trouble")
    (package := folder / "trouble-1.dist-info").mkdir()
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: trouble\nVersion: 1\n", "utf-8")
    entry = "[gazestream.analyses]\ntrouble = tests.service.trouble:Trouble\n"
    (package / "entry_points.txt").write_text(entry, "utf-8")
    path = os.pathsep.join(filter(None, (str(folder), str(ROOT), os.environ.get("PYTHONPATH"))))
    environment = os.environ | {"PYTHONPATH": path, "TROUBLE_FLAGS": str(folder)}
    with serving("--record", folder / "recordings", env=environment) as service:
        service.folder = folder
        yield service


@pytest.fixture(scope="module")
def bystander(service):
    with booth_at(service, "gaze", name="bystander") as booth:
        booth.client.pushed.clear()
        booth.before = booth.tracker.sent
        yield booth


def assert_unharmed(bystander):
    assert bystander.trial(A, B)["scanpath"] == ["a", "b"]
    assert "bystander" in [stream["name"] for stream in bystander.service.http("/health")[1]["streams"]]
    pushed = sum(len(gaze["t_s"]) for gaze in bystander.client.of("gaze"))
    assert pushed == bystander.tracker.sent - bystander.before


def samples_on_disk(service, name):
    recordings = map(read_recording, (service.folder / "recordings").glob(f"*{name}*.xdf"))
    runs = [entry for recording in recordings for entry in recording.log if isinstance(entry, Samples)]
    return len({t_us for samples in runs for t_us in samples.t_us.tolist()})


def test_a_station_frozen_in_an_analysis_holds_up_no_other_and_loses_nothing(service, bystander):
    with booth_at(service) as booth:
        booth.start(variables={"trouble": "freeze"})
        booth.tracker.look(None, A, B, C)
        until((service.folder / "frozen").exists)
        assert_unharmed(bystander)
        assert booth.client.call("clock")["t_s"] > 0
        assert "stuck" in booth.pushed("status")["alarms"][-1]["message"]
        (service.folder / "frozen").unlink()
        booth.taken()
        assert booth.end()["scanpath"] == list("abc")
        until(lambda: "fault" not in booth.alarms())


def test_a_station_whose_thread_dies_is_restarted(service, bystander):
    with booth_at(service, name="dying") as booth:
        booth.start(variables={"trouble": "die"})
        booth.tracker.look(None, A, B)
        assert_unharmed(bystander)
        booth.pushed("status", lambda status: "KeyboardInterrupt" in str(status["alarms"]))
        assert booth.trial(B, C)["scanpath"] == ["b", "c"]
        until(lambda: samples_on_disk(service, "dying") == booth.tracker.sent)


def test_a_plugin_has_a_topic_and_one_that_raises_costs_only_an_alarm(service):
    with booth_at(service, "analyses") as booth:
        assert "trouble" in booth.client.call("subscribe", topics=["trouble"])["available"]
        booth.trial(A, B)
        assert booth.pushed("trouble") == {"type": "trouble", "trial": "t", "well": True}
        result = booth.trial(B, C, variables={"trouble": "raise"})
        assert (result["scanpath"], result["excluded"]) == (["b", "c"], None)
        booth.pushed("status", lambda status: "ZeroDivisionError" in str(status["alarms"]))


def test_a_bug_in_the_pipeline_is_an_error_and_an_alarm_and_the_next_trial_is_whole(service):
    with booth_at(service) as booth:
        assert booth.client.ask("marker", name="bug")["code"] == "fault"
        booth.pushed("status", lambda status: "planted in the pipeline" in str(status["alarms"]))
        assert booth.trial(C, A)["scanpath"] == ["c", "a"]


def test_discovery_outlives_a_bug(service, bystander):
    (service.folder / "blind").touch()
    until(lambda: "fault" in bystander.alarms())
    (service.folder / "blind").unlink()
    with booth_at(service) as booth:
        assert booth.status()["samples"] and "fault" not in booth.alarms()
    until(lambda: "fault" not in bystander.alarms())


def test_stopping_with_a_frozen_station_closes_the_others_and_fails(service, bystander):
    with booth_at(service) as booth:
        booth.start(variables={"trouble": "freeze"})
        booth.tracker.look(None, A, B)
        until((service.folder / "frozen").exists)
        service.process.interrupt()
        assert service.process.wait(60) == 1
    assert f"Station {booth.name} was stuck" in service.process.output()
    assert samples_on_disk(service, "bystander") == bystander.tracker.sent
