"""`gazestream serve`: the service and, if the rig's file names one, its driver."""

import logging
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer
from typing_extensions import Unpack

from gazestream.commands.children import Child
from gazestream.commands.console import operator_log
from gazestream.commands.options import Lab, shared_options, start_lsl
from gazestream.commands.rig_file import RigFile, driver_arguments
from gazestream.core.errors import InputError
from gazestream.core.options import (
    MessageOptions,
    SettingsOptions,
    StreamOptions,
    pairs_from,
    path_from,
    screen_from,
)

app = typer.Typer()

Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")]


class ServeOptions(StreamOptions, MessageOptions, SettingsOptions, total=False):
    """The options that `serve` shares with other commands."""


@app.command("serve")
@shared_options
def serve(
    context: typer.Context,
    config: RigFile = None,
    port: Port = 8765,
    stream: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Serve only this stream; repeat for several.")
    ] = None,
    record: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to record.  [default: recordings]")
    ] = None,
    no_record: Annotated[bool, typer.Option("--no-record", help="Keep nothing on disk.")] = False,
    trials_from: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Let this marker stream's messages, such as TRIALID, run the trials."
        ),
    ] = None,
    markers: Annotated[
        bool, typer.Option("--markers", help="Also publish eye events, trials, markers and triggers on LSL.")
    ] = False,
    lab: Lab = False,
    host: Annotated[
        str, typer.Option(help="The address to bind. Any but loopback needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        typer.Option(envvar="GAZESTREAM_TOKEN", help="Clients must give this. Made for you if needed."),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="ORIGIN", help="Let pages connect from, say, https://lab.example."),
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Another name by which this machine is reached.")
    ] = None,
    experiment: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="Host this folder at /experiment/.")
    ] = None,
    tls_cert: Annotated[Path | None, typer.Option(help="Speak TLS, with this PEM certificate.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="The certificate's private key.")] = None,
    **options: Unpack[ServeOptions],
) -> None:
    """Analyse and record gaze streams, and serve the results."""
    driver = driver_arguments(context)
    scope = start_lsl(lab)
    from gazestream.offline.inputs import marks_from
    from gazestream.pipeline.configuration import choices_from
    from gazestream_service.options import StationOptions, WebOptions
    from gazestream_service.server import run

    if record and no_record:
        no_record = _no_record_wins(context)
    if "*" in (allow_origin or ()):
        raise InputError("--allow-origin '*' would let any site read the participant's gaze; name the origin")
    stations = StationOptions(
        record=None if no_record else record or Path("recordings"),
        choices=choices_from(**options),
        screen=screen_from(options),
        channels=pairs_from(options.get("channels"), "--channels"),
        markers=markers,
        trials_from=trials_from,
        marks=marks_from(options),
        ias_folder=path_from(options.get("ias_folder")),
    )
    origins = tuple(origin.lower().rstrip("/") for origin in allow_origin or ())
    web = WebOptions(host, port, token, origins, tuple(allow_host or ()), experiment, tls_cert, tls_key)
    with operator_log(), ExitStack() as children:
        if config:
            logging.getLogger("gazestream").info("Settings are from %s.", config.absolute())

        def start_driver(_: str) -> None:
            if driver:
                plays_a_file = any(argument.startswith("--simulate=") for argument in driver)
                children.enter_context(closing(Child("The driver", driver, plays_a_file))).start()

        run(web, stations, stream or [], scope, start_driver)


def _no_record_wins(context: typer.Context) -> bool:
    """Of --record and --no-record, the one on the command line wins over the one in the rig's file."""
    if context.get_parameter_source("record") == context.get_parameter_source("no_record"):
        raise InputError("give --record or --no-record, not both")
    return "record" in (context.default_map or {}) and not (context.default_map or {}).get("no_record")
