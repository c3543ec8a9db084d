"""Other people's drivers and commands, installed beside ours."""

from tests.drivers.rig import Reader, unique_name
from tests.support import run, running

DRIVER = '''
import time

from pylsl import local_clock

from gazestream_drivers.device import Batch, Format


class Booth:
    name = "Booth"

    def __init__(self, screen, x_px):
        self.format = Format("booth-1", 100, screen)
        self.x_px = x_px

    def connect(self): ...

    def read(self):
        time.sleep(0.01)
        return Batch([(self.x_px, 2, 3, self.x_px, 2, 3, local_clock())], [local_clock()])

    def close(self): ...


def create(setup, x_px: float = 1):
    """Publish the booth's tracker."""
    return Booth(setup.screen, x_px)
'''


def test_a_driver_needs_only_an_entry_point_and_gets_the_shared_options(with_plugin):
    environment, name = with_plugin("[gazestream.drivers]\nbooth = booth:create\n", DRIVER), unique_name()
    assert "Publish the booth's tracker." in run("driver", "--help", env=environment).stdout
    assert "has no stand-in" in run("driver", "booth", "--simulate", "p01.asc", env=environment).stderr
    with running("driver", "booth", "--x-px", 7, "--screen-px", "800x600", "--name", name, env=environment):
        reader = Reader(name)
        assert reader.first(3)[0][:, 0].tolist() == [7, 7, 7]
    assert reader.description.screen.size_px == (800, 600)


def test_a_plugin_that_fails_to_import_is_named_and_breaks_no_other_command(with_plugin):
    points = "[gazestream.drivers]\nbooth = booth:create\n[gazestream.commands]\nextra = booth:app\n"
    environment = with_plugin(points, "import a_missing_sdk")
    for command, sound in ((["--help"], "serve"), (["driver", "--help"], "eyelink")):
        result = run(*command, env=environment)
        assert (result.returncode, result.stderr) == (0, "")
        assert sound in result.stdout
        assert "Cannot be loaded" in result.stdout
    for command in (["extra", "--any"], ["driver", "booth"], ["doctor"]):
        result = run(*command, env=environment)
        assert result.returncode == 1
        assert "a_missing_sdk" in result.stdout + result.stderr
        assert "pip uninstall booth" in result.stdout + result.stderr
        assert "Traceback" not in result.stderr


def test_running_out_of_memory_ends_in_a_plain_message(with_plugin):
    source = "import typer\napp = typer.Typer()\n@app.command()\ndef greedy():\n    bytearray(2**60)\n"
    result = run("greedy", env=with_plugin("[gazestream.commands]\ngreedy = booth:app\n", source))
    assert result.returncode == 1
    assert result.stderr.startswith("Error: this computer ran out of memory.")
