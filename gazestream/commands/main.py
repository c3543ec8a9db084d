"""The `gazestream` command. Each part brings its own commands through an entry point."""

import sys
from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from gazestream.core.errors import GazestreamError


def _print_version(wanted: bool) -> None:
    if wanted:
        print(version("gazestream"))
        raise typer.Exit


def _root(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Live fixations, scanpath successor representations and sentence relevance from eye trackers."""


def main() -> None:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    points = entry_points(group="gazestream.commands")
    named = [point for point in points if [point.name] == sys.argv[1:2]]
    for point in named or points:
        app.add_typer(point.load())
    try:
        app(prog_name="gazestream")
    except (GazestreamError, OSError) as error:
        sys.exit(f"Error: {error}")
