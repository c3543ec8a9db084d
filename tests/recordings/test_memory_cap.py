"""Under a cap on memory, a command ends in a plain message, however the libraries fail."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")


def run_capped(megabytes, code):
    cap = f"import resource; resource.setrlimit(resource.RLIMIT_AS, ({megabytes << 20},) * 2)\n"
    return subprocess.run([sys.executable, "-c", cap + code], capture_output=True, text=True, timeout=120)


GUARDED = "from gazestream.commands.memory import report_running_out; report_running_out()\n"


def test_an_abort_inside_polars_becomes_a_message():
    done = run_capped(900, GUARDED + "import polars; polars.int_range(10**9, eager=True)")
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("Error: the work was stopped, as memory ran out")


def test_other_ends_pass_through():
    done = run_capped(900, GUARDED + "print('once'); raise SystemExit(3)")
    assert (done.returncode, done.stdout, done.stderr) == (3, "once\n", "")


def test_a_cap_too_small_for_the_libraries_is_refused_at_once():
    assert (
        run_capped(400, GUARDED).stderr
        == "Error: memory is capped at 400 MB, and this command needs 700 MB\n"
    )
