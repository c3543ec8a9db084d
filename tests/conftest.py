"""Keeps LSL on loopback for the tests and every process they start, and finds the public data."""

import os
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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data():
    if not (folder := os.environ.get("GAZESTREAM_DATA")):
        pytest.skip("set GAZESTREAM_DATA to the folder of public recordings (see docs/development.md)")
    return Path(folder).resolve()
