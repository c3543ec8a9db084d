"""Puts the shared options on a command line."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, get_args

import typer

from gazestream.core.errors import InputError
from gazestream.core.options import Option, options_of
from gazestream.core.sdks import load_lsl

if TYPE_CHECKING:
    from gazestream.core.samples import Screen
    from gazestream.lsl.config import Scope

Command = TypeVar("Command", bound=Callable[..., None])

Lab = Annotated[bool, typer.Option("--lab", help="Let LSL discovery reach other machines of the lab.")]

ScreenPx = Annotated[str | None, typer.Option(metavar="WxH", help="Screen size in pixels, as 1280x1024.")]
ScreenMm = Annotated[str | None, typer.Option(metavar="WxH", help="Screen size in millimetres, as 338x270.")]
DistanceMm = Annotated[float | None, typer.Option(help="Distance from eye to screen, in millimetres.")]

LayoutFile = Annotated[
    Path | None, typer.Option("--layout", help="A JSON file with one layout, or one for each trial.")
]
Columns = Annotated[
    str | None,
    typer.Option(metavar="MAP", help="The file's own column names, as t_ms=Time,x_px=GazeX,y_px=GazeY."),
]
Channels = Annotated[
    str | None,
    typer.Option(metavar="MAP", help="The LSL stream's channels by label or number, as x=0,y=1,unit=pixels."),
]
Participant = Annotated[str | None, typer.Option(help="The participant of trials that name none.")]

Detector = Annotated[
    Literal["adaptive", "eyelink-cognitive", "eyelink-psychophysical", "tobii"] | None,
    typer.Option(help="The fixation detector.  [default: adaptive]"),
]
Lines = Annotated[
    Literal["filter", "nearest"] | None,
    typer.Option(help="How fixations are put on lines of text.  [default: filter]"),
]
Alpha = Annotated[float | None, typer.Option(help="The SR's learning rate.  [default: 0.233]")]
Gamma = Annotated[float | None, typer.Option(help="The SR's discount factor.  [default: 0.255]")]
KeepRepeats = Annotated[
    bool | None, typer.Option("--keep-repeats", help="Count consecutive fixations on one AOI separately.")
]
EndReason = Annotated[
    str | None,
    typer.Option(help="The reason of trials that end without one: 'found' if the reader ended them."),
]
Model = Annotated[Path | None, typer.Option(help="A model from 'gazestream relevance train'.")]
SrModel = Annotated[Path | None, typer.Option(help="A model from 'gazestream sr fit'.")]


def shared_options(command: Command) -> Command:
    """Give a command that takes `**options: Unpack[Group]` an option for each name of the group.

    typer reads a command's options from its signature, so the group is spelt out there.
    """
    signature = inspect.signature(command)
    *own, rest = signature.parameters.values()
    (group,) = get_args(rest.annotation)
    shared = [_parameter(name, option) for name, option in options_of(group).items()]
    command.__signature__ = signature.replace(parameters=own + shared)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in own + shared}
    return command


def _parameter(name: str, option: Option) -> inspect.Parameter:
    flag = "--" + name.replace("_", "-")
    declared = typer.Option(flag, help=option.help.text, metavar=option.help.metavar)
    annotation: Any = Annotated[option.types[0] | None, declared]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def start_lsl(lab: bool) -> "Scope":
    """Load liblsl, or say how to get it, and keep its discovery on this machine unless `lab`."""
    load_lsl()
    from gazestream.lsl.config import configure

    return configure(lab)


def screen_from(px: str | None, mm: str | None, distance_mm: float | None) -> "Screen":
    from gazestream.core.samples import Screen

    return Screen(_size(px, "--screen-px"), _size(mm, "--screen-mm"), distance_mm)


def _size(text: str | None, option: str) -> tuple[float, float] | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*[xX\u00d7]\s*(\d+(?:\.\d+)?)\s*", text)
    if match is None:
        raise InputError(f"{option} takes width x height, such as 1280x1024, not {text!r}")
    return float(match[1]), float(match[2])


def pairs_from(text: str | None, option: str) -> dict[str, str]:
    """Read `key=value,key=value`."""
    pairs = {}
    for part in text.split(",") if text else ():
        key, _, value = part.partition("=")
        if not key.strip() or not value.strip():
            raise InputError(f"{option} takes key=value pairs with commas between them, not {part!r}")
        pairs[key.strip().lower()] = value.strip()
    return pairs
