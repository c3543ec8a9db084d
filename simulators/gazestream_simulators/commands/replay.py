"""`gazestream replay`."""

from pathlib import Path
from typing import Annotated

import typer

from gazestream.commands import options as o

app = typer.Typer()


@app.command("replay")
def replay(
    file: Annotated[Path, typer.Argument(help="A recording or table.")],
    speed: Annotated[float, typer.Option(help="Times real time. It changes no result.")] = 1.0,
    name: Annotated[str, typer.Option(help="The stream's name.")] = "Replay",
    layout: o.LayoutFile = None,
    participant: o.Participant = None,
    screen_px: o.ScreenPx = None,
    screen_mm: o.ScreenMm = None,
    distance_mm: o.DistanceMm = None,
    columns: o.Columns = None,
    channels: o.Channels = None,
    lab: o.Lab = False,
) -> None:
    """Publish a recording on LSL, with its trials and layouts."""
    o.start_lsl(lab)
    from gazestream.commands.inputs import reading_from
    from gazestream.recordings.files import read_recording
    from gazestream_simulators.publishing import publish

    reading = reading_from(
        o.screen_from(screen_px, screen_mm, distance_mm), layout, columns, channels, participant
    )
    recording = read_recording(file, reading)
    for note in recording.notes:
        typer.echo(f"Note: {note}", err=True)
    publish(recording.log, name, recording.screen, speed, recording.settings, typer.echo)
