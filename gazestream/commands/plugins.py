"""Adds the commands that installed packages bring. One that cannot be loaded harms no other."""

from collections.abc import Callable
from importlib.metadata import EntryPoint

import typer

from gazestream.core.errors import GazestreamError


def failure_of(point: EntryPoint, error: BaseException) -> str:
    package = point.dist.name if point.dist else point.module
    return (
        f"{point.name!r} of the package {package} cannot be loaded ({type(error).__name__}: {error}); "
        f"mend that package, or run 'pip uninstall {package}'"
    )


def add_plugin(app: typer.Typer, point: EntryPoint, build: Callable[[EntryPoint], typer.Typer]) -> None:
    """Add what `build` makes of an entry point or, if that fails, a command that says why."""
    try:
        built = build(point)
        typer.main.get_command(built)  # An option that typer cannot take raises only here.
    except (Exception, SystemExit) as error:
        failure = failure_of(point, error)

        def explain() -> None:
            raise GazestreamError(failure)

        anything = {"allow_extra_args": True, "ignore_unknown_options": True}
        app.command(point.name, help=f"Cannot be loaded: {error}", context_settings=anything)(explain)
    else:
        app.add_typer(built)
