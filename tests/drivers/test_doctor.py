"""`doctor` on streams with known troubles."""

import os
import threading
import time
from random import Random

import pylsl
import pytest

from gazestream.commands.doctor import firewall, streams
from gazestream.core.samples import Screen
from gazestream.lsl.config import LOOPBACK
from gazestream.lsl.outlets import eye_channels, gaze_outlet, marker_outlet
from tests.drivers.rig import SCREEN
from tests.support import run


def report_on(name, report):
    """A stream's line and those indented under it."""
    first, *rest = report[report.index(f"'{name}' on") :].splitlines()
    details = next(i for i, line in enumerate([*rest, ""]) if line[8:10] != "  ")
    return "\n".join([first, *rest[:details]])


@pytest.fixture
def troubled_lab():
    """One sound stream, and one for each trouble that `doctor` knows."""

    def outlet(name, rate_hz=100, unit="pixels", screen=SCREEN, **facts):
        return gaze_outlet(name, "", rate_hz, eye_channels(1, unit), screen, facts)

    sending = [(outlet("sound"), 0), (outlet("boastful", 600), 0), (outlet("epoch"), 1.7e9)]
    arriving = outlet("arriving")
    replay = outlet("played", replay="script")
    silent = [outlet("fractions", unit="normalized", screen=Screen()), marker_outlet("keys", "")]
    silent += [outlet("twin", pauses="true") for _ in range(2)]
    random = Random(0)
    stop, started = threading.Event(), threading.Event()

    def send():
        due_s = pylsl.local_clock()
        while not stop.is_set():
            due_s += 0.01
            time.sleep(max(due_s - pylsl.local_clock(), 0))
            for stream, ahead_s in sending:
                stream.push_sample([1, 2, 3], due_s + ahead_s)
            arriving.push_sample([1, 2, 3], due_s - random.uniform(0, 0.008))
            if replay.have_consumers():
                started.set()

    thread = threading.Thread(target=send)
    thread.start()
    yield started
    stop.set()
    thread.join()


def test_it_lists_every_stream_with_its_remedy_even_without_numba(troubled_lab, without):
    result = run("doctor", env=without("numba", "tobii_research", pylink=""))
    report = result.stdout
    assert (result.returncode, result.stderr) == (1, "")
    assert "numba is not installed" in report
    assert "unrelated package" in report
    assert "tobii-research is not installed" in report
    assert "measured 100 Hz" in report_on("sound", report)
    assert "1280x1024" in report_on("sound", report)
    assert "stamps of arrival" not in report_on("sound", report)
    assert "MEND" not in report_on("sound", report)
    assert "stamps of arrival" in report_on("arriving", report)
    assert "claims 600 Hz" in report_on("boastful", report)
    assert "ahead of its LSL clock" in report_on("epoch", report)
    assert "--screen-px" in report_on("fractions", report)
    assert "no samples; check" in report_on("fractions", report)
    assert "usual between trials" in report_on("twin", report)
    assert "2 gaze streams are named 'twin'" in report
    assert "Markers" in report_on("keys", report)
    assert "replay" in report_on("played", report)
    assert not troubled_lab.is_set()


def test_no_stream_is_no_fault_and_gets_a_hint(tmp_path):
    (file := tmp_path / "lsl_api.cfg").write_text(
        LOOPBACK.replace("[lab]\n", f"[lab]\nSessionID = {tmp_path.name}\n")
    )
    result = run("doctor", env=os.environ | {"LSLAPICFG": str(file)})
    faults = [line for line in result.stdout.splitlines() if "MEND" in line]
    assert all("firewall" in fault.lower() for fault in faults)  # which is this machine's own affair
    assert (result.returncode, result.stderr) == (len(faults), "")
    assert "No gaze stream found" in result.stdout
    assert str(file) in result.stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[lab]\n# booth 2\n", "line 2, is not"),
        ("[a]\nb=1\n[c]\nb=1\nb = 2\n", "line 5, repeats b"),
        ("a =", "line 1"),
    ],
)
def test_a_configuration_that_would_broadcast_is_reported_and_not_used(monkeypatch, tmp_path, text, message):
    (file := tmp_path / "lsl_api.cfg").write_text(text)
    monkeypatch.setattr(streams, "own_configuration", lambda: file)
    monkeypatch.setattr(streams, "pylsl", None)
    (finding,) = streams.examine_lsl(streams.Examination(False, Screen(), {}, [], False), [])
    assert finding.level == "mend"
    assert message in finding.text


PYTHON = r"C:\Python310\python.exe"
RULE = r"v2.30|Action=Allow|Active=TRUE|Dir=In|Protocol=6|Profile=Public|App=C:\python310\python.exe|Name=P|"


@pytest.mark.parametrize(
    ("public", "rule", "code"),
    [
        (0, "", "firewall_off"),
        (1, RULE, "firewall_open"),
        (1, RULE.replace("Allow", "Block"), ""),
        (1, RULE.replace("TRUE", "FALSE"), ""),
        (1, RULE.replace("python310", "other"), ""),
    ],
)
def test_windows_firewall_is_judged_by_its_switches_and_rules(public, rule, code):
    assert firewall.judge_windows({"private": 1, "public": public}, [rule], PYTHON).code == code


def test_the_firewall_of_macos_is_judged_by_its_answers():
    on, off = "Firewall is enabled. (State = 1)", "Firewall is disabled. (State = 0)"
    assert firewall.judge_macos(off, "").level == "mend"
    assert firewall.judge_macos(on, "Firewall has block all state set to disabled.").level == "note"
    assert firewall.judge_macos(on, "Firewall has block all state set to enabled.").level == "ok"
