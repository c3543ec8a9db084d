"""`gazestream analyze`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gazestream.commands import options as o

app = typer.Typer()


@app.command("analyze")
def analyze(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Recordings or tables.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets a folder of results for each file.")],
    layout: o.LayoutFile = None,
    report: Annotated[bool, typer.Option("--report", help="Also draw each trial, in report.html.")] = False,
    model: o.Model = None,
    sr_model: o.SrModel = None,
    end_reason: o.EndReason = None,
    participant: o.Participant = None,
    screen_px: o.ScreenPx = None,
    screen_mm: o.ScreenMm = None,
    distance_mm: o.DistanceMm = None,
    columns: o.Columns = None,
    channels: o.Channels = None,
    detector: o.Detector = None,
    lines: o.Lines = None,
    alpha: o.Alpha = None,
    gamma: o.Gamma = None,
    keep_repeats: o.KeepRepeats = None,
) -> None:
    """Run the pipeline on recordings, at full speed."""
    from gazestream.commands.inputs import reading_from
    from gazestream.offline.batch import map_files
    from gazestream.offline.outputs import analyse_into, folders_for
    from gazestream.pipeline.configuration import choices_from

    reading = reading_from(
        o.screen_from(screen_px, screen_mm, distance_mm), layout, columns, channels, participant
    )
    choices = choices_from(
        model=model,
        sr_model=sr_model,
        end_reason=end_reason,
        detector=detector,
        lines=lines,
        alpha=alpha,
        gamma=gamma,
        keep_repeats=keep_repeats,
    )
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
