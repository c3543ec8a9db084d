"""Checks that need PsychoPy or Octave. They are outside CI: name a file to run it."""

from tests.clients.conftest import cable, eye, rig, service
from tests.conftest import pytest_configure

__all__ = ["cable", "eye", "pytest_configure", "rig", "service"]
