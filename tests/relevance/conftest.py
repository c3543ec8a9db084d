import pytest
from typer.testing import CliRunner

from gazestream.commands.relevance import app
from gazestream.fitting.relevance.sources import gather
from tests.relevance.readers import pascal_rows, write_table


@pytest.fixture(scope="session")
def relevance():
    """Runs `gazestream relevance ...` in this process, and returns its result. Errors are raised."""

    def run(*args):
        result = CliRunner().invoke(app, ["relevance", *map(str, args)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return run


@pytest.fixture(scope="session")
def small_table(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("relevance") / "small.csv", pascal_rows())


@pytest.fixture(scope="session")
def small(small_table):
    return gather([small_table], with_means=True)


@pytest.fixture(scope="session")
def pascal(data):
    return gather([data / "relevance/pascal.csv"], with_means=True)
