"""Environments with modules missing, or plug-ins added."""

import os

import pytest


@pytest.fixture(autouse=True)
def no_settling(monkeypatch):
    """A stand-in needs no second to finish its configuration."""
    monkeypatch.setattr("gazestream_drivers.eyelink._SETTLE_S", 0)


@pytest.fixture
def without(tmp_path):
    """An environment in which some modules are missing, and others are replaced by the source given."""

    def environment(*missing, **replaced):
        setup = f"import sys\nsys.modules.update(dict.fromkeys({missing!r}))\n"
        for module, source in {"sitecustomize": setup, **replaced}.items():
            (tmp_path / f"{module}.py").write_text(source)
        path = filter(None, (str(tmp_path), os.environ.get("PYTHONPATH")))
        return os.environ | {"PYTHONPATH": os.pathsep.join(path)}

    return environment


@pytest.fixture
def with_plugin(tmp_path, without):
    """An environment with one more package installed, whose module `booth` has the source given."""

    def environment(entry_points, source):
        (folder := tmp_path / "booth-1.dist-info").mkdir()
        (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: booth\nVersion: 1\n")
        (folder / "entry_points.txt").write_text(entry_points)
        return without(booth=source)

    return environment
