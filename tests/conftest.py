"""Keeps LSL on loopback for the tests and every process they start, and finds the public data."""

import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from gazestream.lsl.config import LOOPBACK

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    file = Path(folder.name, "lsl_api.cfg")
    # The session id hides the streams of parallel test processes from each other.
    file.write_text(LOOPBACK.replace("[lab]\n", f"[lab]\nSessionID = gazestream-test-{os.getpid()}\n"))
    os.environ["LSLAPICFG"] = str(file)
    os.environ["PYTHONIOENCODING"] = "utf-8"  # what a command prints is read back as UTF-8 on every system
    # A shell starts background jobs with Ctrl-C ignored, and the programs under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "only_on(*systems, reason): other systems cannot do what this tests")


def pytest_collection_modifyitems(config, items):
    def is_foreign(item):
        return any(sys.platform not in mark.args for mark in item.iter_markers("only_on"))

    config.hook.pytest_deselected(items=[item for item in items if is_foreign(item)])
    items[:] = [item for item in items if not is_foreign(item)]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("GAZESTREAM_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data():
    if not (folder := os.environ.get("GAZESTREAM_DATA")):
        pytest.skip("set GAZESTREAM_DATA to the folder of public recordings (see docs/development.md)")
    return Path(folder).resolve()
