"""`gazestream serve`."""

from pathlib import Path
from typing import Annotated

import typer

from gazestream.commands import options as o
from gazestream.core.errors import InputError

app = typer.Typer()

Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")]


@app.command("serve")
def serve(
    port: Port = 8765,
    stream: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Serve only this stream; repeat for several.")
    ] = None,
    record: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to record.  [default: recordings]")
    ] = None,
    no_record: Annotated[bool, typer.Option("--no-record", help="Keep nothing on disk.")] = False,
    model: o.Model = None,
    sr_model: o.SrModel = None,
    markers: Annotated[bool, typer.Option("--markers", help="Also publish events as LSL markers.")] = False,
    lab: o.Lab = False,
    screen_px: o.ScreenPx = None,
    screen_mm: o.ScreenMm = None,
    distance_mm: o.DistanceMm = None,
    channels: o.Channels = None,
    detector: o.Detector = None,
    lines: o.Lines = None,
    alpha: o.Alpha = None,
    gamma: o.Gamma = None,
    keep_repeats: o.KeepRepeats = None,
    end_reason: o.EndReason = None,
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
) -> None:
    """Analyse and record gaze streams, and serve the results."""
    scope = o.start_lsl(lab)
    from gazestream.pipeline.configuration import choices_from
    from gazestream_service.console import operator_log
    from gazestream_service.options import StationOptions, WebOptions
    from gazestream_service.server import run

    if record and no_record:
        raise InputError("give --record or --no-record, not both")
    if "*" in (allow_origin or ()):
        raise InputError("--allow-origin '*' would let any site read the participant's gaze; name the origin")
    stations = StationOptions(
        record=None if no_record else record or Path("recordings"),
        choices=choices_from(
            model=model,
            sr_model=sr_model,
            end_reason=end_reason,
            detector=detector,
            lines=lines,
            alpha=alpha,
            gamma=gamma,
            keep_repeats=keep_repeats,
        ),
        screen=o.screen_from(screen_px, screen_mm, distance_mm),
        channels=o.pairs_from(channels, "--channels"),
        markers=markers,
    )
    origins = tuple(origin.lower().rstrip("/") for origin in allow_origin or ())
    web = WebOptions(host, port, token, origins, tuple(allow_host or ()), experiment, tls_cert, tls_key)
    with operator_log():
        run(web, stations, stream or [], scope)
