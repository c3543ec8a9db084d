"""`gazestream replay`: a recording in place of the tracker."""

from pathlib import Path
from typing import Annotated

import typer
from typing_extensions import Unpack

from gazestream.commands.options import Lab, shared_options, start_lsl
from gazestream.core.options import FileOptions

app = typer.Typer()


@app.command("replay")
@shared_options
def replay(
    file: Annotated[Path, typer.Argument(help="A recording or table.")],
    speed: Annotated[float, typer.Option(help="Times real time. It changes no result.")] = 1.0,
    name: Annotated[str, typer.Option(help="The stream's name.")] = "Replay",
    lab: Lab = False,
    **options: Unpack[FileOptions],
) -> None:
    """Publish a recording on LSL, with its trials and layouts."""
    start_lsl(lab)
    from gazestream.offline.inputs import reading_from
    from gazestream.recordings.files import read_recording
    from gazestream_simulators.publishing import publish

    recording = read_recording(file, reading_from(options))
    for note in recording.notes:
        typer.echo(f"Note: {note}", err=True)
    origin = {"copy_of": file.name, "simulated": "true" if recording.simulated else ""}
    publish(recording.log, name, recording.screen, speed, recording.settings, typer.echo, origin)
