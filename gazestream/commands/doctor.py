"""`gazestream doctor`: what is installed, which streams are in reach, and what to mend."""

import importlib.util
import platform
import struct
from collections.abc import Iterable, Iterator
from importlib.metadata import version

import typer

from gazestream.commands.findings import Finding
from gazestream.commands.options import Channels, DistanceMm, Lab, ScreenMm, ScreenPx, pairs_from, screen_from
from gazestream.core import sdks
from gazestream.core.errors import GazestreamError

app = typer.Typer()


@app.command("doctor")
def doctor(
    lab: Lab = False,
    screen_px: ScreenPx = None,
    screen_mm: ScreenMm = None,
    distance_mm: DistanceMm = None,
    channels: Channels = None,
) -> None:
    """List SDKs, streams, rates and clocks, and say what to mend. Contacts no tracker."""
    screen, user_map = screen_from(screen_px, screen_mm, distance_mm), pairs_from(channels, "--channels")

    def streams() -> Iterator[Finding]:
        liblsl = sdks.load_lsl().library_version()
        yield Finding("ok", f"pylsl {version('pylsl')}, liblsl {liblsl // 100}.{liblsl % 100}")
        from gazestream.commands.diagnosis import examine_lsl

        yield from examine_lsl(lab, screen, user_map)

    faults = _show("Installation", _installation()) + _show("Streams", streams())
    print(f"{faults} to mend." if faults else "Nothing to mend.")
    raise typer.Exit(1 if faults else 0)


def _installation() -> Iterator[Finding]:
    python = f"Python {platform.python_version()} ({struct.calcsize('P') * 8}-bit) on {platform.system()}"
    yield Finding("ok", f"gazestream {version('gazestream')}, {python}")
    if importlib.util.find_spec("numba") is None:
        yield Finding(
            "note", "numba is not installed: the drivers run here, but not the service or the analysis"
        )
    for title, load in (("pylink", sdks.load_pylink), ("tobii-research", sdks.load_tobii)):
        try:
            yield Finding("ok", f"{title} {getattr(load(), '__version__', '')}")
        except GazestreamError as error:
            if error.code == sdks.NOT_INSTALLED:
                yield Finding("note", f"Only if you have that tracker: {error}")
            else:
                yield Finding("mend", str(error))


def _show(heading: str, findings: Iterable[Finding]) -> int:
    """Print findings as they come, and count those to mend."""
    print(heading)
    faults = 0
    try:
        for finding in findings:
            print(finding, flush=True)
            faults += finding.level == "mend"
    except GazestreamError as error:
        print(Finding("mend", str(error)))
        faults += 1
    return faults
