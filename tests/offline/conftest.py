import pytest

from tests.support import run


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """A folder of two simulated EyeLink files with three trials each."""
    folder = tmp_path_factory.mktemp("study")
    done = run("simulate", "files", folder, "--participants", 2, "--trials", 3)
    assert done.returncode == 0, done.stderr
    return folder
