"""liblsl broadcasts whenever it cannot use its configuration, so ours is checked against liblsl itself."""

import os
import subprocess
import sys

import pytest

from gazestream.core.errors import StreamError
from gazestream.lsl import config

# Asking for the protocol version loads the configuration and opens no socket.
PROBE = """
import pylsl
from gazestream.lsl import config
config.LOOPBACK = config.LOOPBACK.replace("level = -3", "level = 0")
print(config.configure())
pylsl.library_info(), pylsl.protocol_version()
"""


def test_liblsl_accepts_the_loopback_configuration(tmp_path):
    env = {key: value for key, value in os.environ.items() if key != "LSLAPICFG"} | {"HOME": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", PROBE], env=env, cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.strip() == "machine"
    assert "Configuration loaded" in done.stderr and "default" not in done.stderr.lower()


def test_a_named_configuration_that_cannot_be_read_is_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("LSLAPICFG", str(tmp_path / "typo.cfg"))
    with pytest.raises(StreamError, match="would broadcast"):
        config.configure()
