"""Imports the native libraries and vendor SDKs on demand, and says how to get those that are missing."""

import contextlib
import importlib
import io
import sys
from typing import Any

from gazestream.core.errors import DeviceError, StreamError

NOT_INSTALLED = "not_installed"


def load_lsl() -> Any:
    try:
        return importlib.import_module("pylsl")
    except (ImportError, OSError, RuntimeError) as error:
        raise StreamError(
            "pylsl cannot load liblsl, its native library. Run 'conda install -c conda-forge liblsl', or "
            "get it from github.com/sccn/liblsl/releases, and set PYLSL_LIB to the library's file. "
            f"pylsl says: {str(error).strip().partition(chr(10))[0]}"
        ) from error


def load_pylink() -> Any:
    install = "pip install sr-research-pylink"
    pylink = _load("pylink", "SR Research's pylink", f"run '{install}'")
    if not hasattr(pylink, "EyeLinkListener"):
        raise DeviceError(
            "the installed 'pylink' is an unrelated package of the same name; "
            f"run 'pip uninstall pylink pylink-square', then '{install} --force-reinstall'"
        )
    return pylink


def load_tobii() -> Any:
    remedy = "run 'pip install tobii-research'"
    if sys.version_info[:2] != (3, 10):
        remedy = (
            "Tobii builds it for Python 3.10 only, so give the driver a Python of its own: in gazestream's "
            "folder, run 'uvx --python 3.10 --with tobii-research --from . gazestream driver tobii'"
        )
    return _load("tobii_research", "tobii-research", remedy)


def _load(module: str, title: str, remedy: str) -> Any:
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # pylink prints its version
            return importlib.import_module(module)
    except (ImportError, OSError) as error:
        if isinstance(error, ModuleNotFoundError) and error.name == module:
            raise DeviceError(f"{title} is not installed; {remedy}", NOT_INSTALLED) from error
        raise DeviceError(f"{title} does not load ({error}); uninstall it, and {remedy}") from error
