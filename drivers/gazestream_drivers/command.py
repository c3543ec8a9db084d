"""`gazestream driver`: one command for each vendor API."""

import logging
import signal
import threading
from collections.abc import Callable
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from gazestream.commands.options import (
    DistanceMm,
    Lab,
    ScreenMm,
    ScreenPx,
    pairs_from,
    screen_from,
    start_lsl,
)
from gazestream.core import sdks
from gazestream.core.errors import InputError

if TYPE_CHECKING:
    from gazestream.core.samples import Screen
    from gazestream_drivers.device import Device

app = typer.Typer()
group = typer.Typer(help="Publish an eye tracker on LSL.", no_args_is_help=True)
app.add_typer(group, name="driver")

Name = Annotated[str | None, typer.Option(help="The LSL stream's name.  [default: the tracker's]")]
Simulate = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Run on a stand-in for the vendor's SDK that plays this recording."),
]
Faults = Annotated[
    str | None,
    typer.Option(
        metavar="MAP", help="For --simulate, as loss=0.01,stall_ms=150,drift_ppm=100,disconnect_s=5."
    ),
]


def _file(help: str) -> Any:
    return typer.Option(exists=True, dir_okay=False, resolve_path=True, metavar="FILE", help=help)


@group.command("eyelink")
def eyelink(
    address: Annotated[str, typer.Option(help="The Host PC's address.")] = "100.1.1.1",
    own: Annotated[bool, typer.Option("--own", help="Take the tracker, if it is free, and record.")] = False,
    name: Name = None,
    screen_px: ScreenPx = None,
    screen_mm: ScreenMm = None,
    distance_mm: DistanceMm = None,
    lab: Lab = False,
    simulate: Simulate = None,
    faults: Faults = None,
) -> None:
    """Listen to an EyeLink beside the experiment that is connected to it."""
    run = _Run("eyelink", screen_from(screen_px, screen_mm, distance_mm), lab, simulate, faults, free=own)
    from gazestream_drivers.eyelink import Listener, Owner

    run.publish((Owner if own else Listener)(run.sdk(sdks.load_pylink), address, run.screen), name, "EyeLink")


@group.command("tobii")
def tobii(
    address: Annotated[str | None, typer.Option(help="The tracker's address, if there are several.")] = None,
    rate: Annotated[float | None, typer.Option(metavar="HZ", help="Set the tracker's rate.")] = None,
    license: Annotated[list[Path] | None, _file("A licence to apply; may be repeated.")] = None,
    name: Name = None,
    screen_px: ScreenPx = None,
    screen_mm: ScreenMm = None,
    distance_mm: DistanceMm = None,
    lab: Lab = False,
    simulate: Simulate = None,
    faults: Faults = None,
) -> None:
    """Publish a tracker that the Tobii Pro SDK drives. For a 1750, see tobii-tet."""
    run = _Run("tobii", screen_from(screen_px, screen_mm, distance_mm), lab, simulate, faults)
    from gazestream_drivers.tobii import Tobii

    run.publish(Tobii(run.sdk(sdks.load_tobii), address, run.screen, rate, license or ()), name, "Tobii")


@group.command("tobii-tet")
def tobii_tet(
    library: Annotated[Path | None, _file("The lab's tet.dll.")] = None,
    python32: Annotated[Path | None, _file("A 32-bit python.exe to load a 32-bit library in.")] = None,
    api: Annotated[Literal["2004", "2005"], typer.Option(help="The library's year; 2005 if later.")] = "2005",
    host: Annotated[str, typer.Option(help="Where TETServer runs.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="TETServer's port.")] = 4455,
    calibration: Annotated[Path | None, _file("A saved calibration to load.")] = None,
    latency_ms: Annotated[
        float, typer.Option(min=0, max=1000, help="The tracker's delay, which is taken off the stamps.")
    ] = 0,
    name: Name = None,
    screen_px: ScreenPx = None,
    screen_mm: ScreenMm = None,
    distance_mm: DistanceMm = None,
    lab: Lab = False,
    simulate: Simulate = None,
    faults: Faults = None,
) -> None:
    """Publish a Tobii 1750 or x50 through the lab's own TET library."""
    if library is None and simulate is None:
        raise InputError("give the lab's tet.dll with --library; it came with ClearView or Tobii's SDK")
    run = _Run("tobii-tet", screen_from(screen_px, screen_mm, distance_mm), lab, simulate, faults)
    from gazestream_drivers.tet import Bridge, Tet, in_python
    from gazestream_drivers.tet_bridge import Settings, track

    bridge: Bridge = partial(track, run.sdk(lambda: str(library)))
    if python32 and not simulate:
        bridge = in_python(python32, str(library))
    settings = Settings(host, port, api, str(calibration) if calibration else None)
    run.publish(Tet(bridge, settings, run.screen, latency_ms / 1e3), name, "Tobii-1750")


class _Run:
    """What the commands share: LSL's scope, the stand-in if there is one, and stopping on a signal.

    A stand-in has an `sdk`, the `screen` of its recording, `play()` and `finished`.
    """

    def __init__(
        self, kind: str, screen: "Screen", lab: bool, file: Path | None, faults: str | None, **options: bool
    ) -> None:
        if faults and not file:
            raise InputError("--faults needs --simulate")
        start_lsl(lab)
        self.screen = screen
        self._standin: Any = None
        if file:
            try:
                create = entry_points(group="gazestream.standins")[kind].load()
                self._standin = create(file, screen, pairs_from(faults, "--faults"), **options)
            except ModuleNotFoundError as error:
                raise InputError(f"--simulate needs the whole of gazestream installed: {error}") from error
            self.screen = self._standin.screen

    def sdk(self, load: Callable[[], Any]) -> Any:
        return self._standin.sdk if self._standin else load()

    def publish(self, device: "Device", name: str | None, tracker: str) -> None:
        from gazestream_drivers.publishing import Publisher, publish

        standin = self._standin
        # A name of its own keeps a rehearsal out of a service that waits for the real tracker.
        publisher = Publisher(name or (f"{tracker}-simulated" if standin else tracker), bool(standin))
        logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
        if standin:
            logging.info("The recording plays once a program reads the stream.")
        stop = threading.Event()

        def ask_to_stop(number: int, _: object) -> None:
            stop.set()
            signal.signal(number, signal.SIG_DFL)  # a second signal ends a driver that an SDK has hung

        def done() -> bool:
            if standin and publisher.has_consumers:
                standin.play()
            return stop.is_set() or bool(standin and standin.finished)

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, ask_to_stop)
        publish(device, publisher, done)
