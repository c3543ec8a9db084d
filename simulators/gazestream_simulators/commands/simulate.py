"""`gazestream simulate`."""

import os
import sys
import threading
from collections.abc import Callable
from typing import Annotated, Any, Literal

import typer

from gazestream.commands.options import Lab, start_lsl

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Publish a synthetic viewer, or the mouse, on LSL.")
app.add_typer(group, name="simulate")

Rate = Annotated[float, typer.Option(min=30, max=2000, help="1000 for an EyeLink, 50 for a Tobii 1750.")]
Seed = Annotated[int, typer.Option(help="Picks the viewer. The same seed gives the same gaze.")]
Trials = Annotated[int | None, typer.Option(min=1, help="Stop after this many trials.  [default: never]")]
Speed = Annotated[float, typer.Option(help="Times real time.")]
Name = Annotated[str, typer.Option(help="The stream's name.")]


@group.command()
def raven(
    rate: Rate = 1000,
    seed: Seed = 0,
    strategy: Annotated[
        Literal["systematic", "toggling"] | None,
        typer.Option(help="How the viewer scans.  [default: a mixture]"),
    ] = None,
    trials: Trials = None,
    speed: Speed = 1.0,
    name: Name = "Simulated",
    lab: Lab = False,
) -> None:
    """A viewer who solves matrix problems with ten AOIs."""
    _simulate("raven", name, rate, speed, lab, typer.echo, seed=seed, trials=trials, strategy=strategy)


@group.command()
def reading(
    rate: Rate = 1000,
    seed: Seed = 0,
    trials: Trials = None,
    speed: Speed = 1.0,
    name: Name = "Simulated",
    lab: Lab = False,
) -> None:
    """A reader who searches ten titles for the answer to a question."""
    _simulate("reading", name, rate, speed, lab, typer.echo, seed=seed, trials=trials)


@group.command()
def mouse(rate: Rate = 250, name: Name = "Mouse", lab: Lab = False) -> None:
    """The mouse pointer as gaze, to pilot an experiment with no tracker."""
    start_lsl(lab)
    from gazestream_simulators.mouse import publish_mouse

    publish_mouse(name, rate)


@group.command(hidden=True)
def demo(name: str) -> None:
    """Both tasks in turn, until standard input closes."""

    def watch_parent() -> None:
        sys.stdin.read()
        os._exit(0)

    threading.Thread(target=watch_parent, daemon=True).start()
    _simulate("both", name, 1000, 1.0, False, lambda _: None)


def _simulate(
    task: Literal["raven", "reading", "both"],
    name: str,
    rate_hz: float,
    speed: float,
    lab: bool,
    tell: Callable[[str], None],
    **viewer: Any,
) -> None:
    start_lsl(lab)
    from gazestream_simulators.publishing import publish
    from gazestream_simulators.viewers import screen_for, session

    publish(session(task, rate_hz, **viewer), name, screen_for(rate_hz), speed, tell=tell)
