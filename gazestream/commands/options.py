"""Puts the shared options on a command line."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, get_args

import typer

from gazestream.core.options import Option, options_of
from gazestream.core.sdks import load_lsl

if TYPE_CHECKING:
    from gazestream.lsl.config import Scope

Command = TypeVar("Command", bound=Callable[..., None])

Lab = Annotated[bool, typer.Option("--lab", help="Let LSL discovery reach other machines of the lab.")]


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
