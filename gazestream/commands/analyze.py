"""`gazestream analyze`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typing_extensions import Unpack

from gazestream.commands.options import shared_options
from gazestream.core.options import AnalysisOptions

app = typer.Typer()


@app.command("analyze")
@shared_options
def analyze(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Recordings or tables.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets a folder of results for each file.")],
    report: Annotated[bool, typer.Option("--report", help="Also draw each trial, in report.html.")] = False,
    **options: Unpack[AnalysisOptions],
) -> None:
    """Run the pipeline on recordings, at full speed."""
    from gazestream.offline.batch import map_files
    from gazestream.offline.inputs import reading_from
    from gazestream.offline.outputs import analyse_into, folders_for
    from gazestream.pipeline.configuration import choices_from

    reading, choices = reading_from(options), choices_from(**options)
    folders = folders_for(files, out)
    work = partial(analyse_into, folders=folders, reading=reading, choices=choices, report=report)
    failed = False
    for (path, folder), summary in zip(folders.items(), map_files(work, list(folders)), strict=True):
        if isinstance(summary, str):
            typer.echo(f"Error: {summary}", err=True)
            failed = True
            continue
        counts = ", ".join(f"{summary[name]:,} {name}" for name in ("samples", "fixations", "trials"))
        typer.echo(f"{path}: {counts} -> {folder}")
        for note in summary["notes"]:
            typer.echo(f"  Note: {note}", err=True)
        if left_out := ", ".join(f"{entry['trial']} ({entry['cause']})" for entry in summary["excluded"]):
            typer.echo(f"  Left out of means and training: {left_out}", err=True)
    raise typer.Exit(failed)
