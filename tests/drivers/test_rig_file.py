"""The rig's TOML file, and the driver that `serve` keeps running."""

import os
import re
import signal

import pylsl
import pytest
import typer

from gazestream.commands.rig_file import driver_arguments
from gazestream.core.errors import InputError
from gazestream_service.commands.serve import app
from tests.drivers.rig import unique_name
from tests.support import PATIENCE_S, WINDOWS, Service, free_port, run, running, until

RIG = """\
port = 9000
screen-px = [1920, 1080]
distance_mm = 600
record = 'Bär'
channels = { x = 0, y = 1 }
stream = "EyeLink"

[driver]
kind = "eyelink"
address = "127.0.0.1"
own = true
"""


def parsed(file, *arguments):
    return typer.main.get_command(app).make_context("serve", ["--config", str(file), *arguments])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_fills_in_what_the_command_line_leaves_out(tmp_path, encoding):
    (file := tmp_path / "booth.toml").write_text(RIG, encoding, newline="\r\n")
    context = parsed(file, "--distance-mm", "650", "--lab")
    options = context.params
    assert (options["port"], options["distance_mm"], options["screen_px"]) == (9000, 650, "1920x1080")
    assert (options["channels"], list(options["stream"])) == ("x=0,y=1", ["EyeLink"])
    assert str(options["record"]) == str(tmp_path / "Bär")
    shared = ["--screen-px=1920x1080", "--distance-mm=650.0", "--lab"]
    assert driver_arguments(context) == ["driver", "eyelink", *shared, "--address=127.0.0.1", "--own"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prot = 1", "did you mean 'port'"),
        ("port = 'many'", "port cannot be 'many'"),
        ("lab = 'no'", "lab cannot be 'no'"),
        ("detector = 'best'", "detector cannot be 'best'"),
        (r'record = "C:\data"', "single ones"),
        (r'record = "C:\recordings"', "single quotes"),
        ("[driver]\nkind = 'eyelnk'", "one of 'eyelink'"),
        ("[driver]\nkind = 'eyelink'\nmarkers = true", r"go above \[driver\]"),
        ("[[driver]]\nkind = 'eyelink'", "name one driver"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, text, message):
    (file := tmp_path / "booth.toml").write_text(text)
    with pytest.raises(InputError, match=f"booth.toml.*{message}"):
        driver_arguments(parsed(file))


def test_a_bad_option_of_the_driver_stops_the_service_from_starting(tmp_path):
    (tmp_path / "gazestream.toml").write_text("[driver]\nkind = 'tobii-tet'\nlibrary = 'absent.dll'")
    result = run("serve", "--port", 0, cwd=tmp_path, timeout=PATIENCE_S)
    assert result.returncode == 2
    assert "absent.dll" in result.stderr


@pytest.mark.windows
def test_one_command_runs_the_rig_restarts_its_driver_and_takes_it_along_when_killed(tmp_path):
    name, port = unique_name(), free_port()
    rows = "".join(f"{20 * number},100,200\n" for number in range(9000))
    (tmp_path / "gaze.csv").write_text(f"t_ms,x_px,y_px\n{rows}")
    (tmp_path / "gazestream.toml").write_text(
        f"port = {port}\nscreen_px = '1280x1024'\nrecord = 'kept'\n"
        f"[driver]\nkind = 'tobii-tet'\nsimulate = 'gaze.csv'\nname = '{name}'\n"
    )
    with running("serve", "--no-record", cwd=tmp_path) as process:
        service = Service(process, port)
        until(service.ready, "the service")
        service.wait_until_live()
        driver = int(re.search(r"The driver runs as process (\d+)", process.output())[1])
        os.kill(driver, signal.SIGTERM if WINDOWS else signal.SIGKILL)
        until(lambda: process.output().count(f"The driver: Publishing '{name}'") == 2, "a new driver")
        with service.socket("gaze") as client:
            client.wait_for("gaze")
        assert "WARNING  The driver ended" in process.output()
        process.kill()
        until(lambda: not pylsl.resolve_byprop("name", name, timeout=1), "the driver's end")
    assert not (tmp_path / "kept").exists()
