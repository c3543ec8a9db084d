"""`gazestream sr fit`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from gazestream.commands import options as o
from gazestream.core.errors import InputError

T = TypeVar("T")

app = typer.Typer()
group = typer.Typer(help="Predict scores from scanpath successor representations.", no_args_is_help=True)
app.add_typer(group, name="sr")


def _progress(steps: Iterable[T], description: str, total: int) -> Iterable[T]:
    from rich.console import Console
    from rich.progress import track

    return track(steps, description, total, console=Console(stderr=True))


def _names(text: str | None, option: str) -> list[str] | None:
    if text is None:
        return None
    names = [name.strip() for name in text.split(",")]
    if not all(names) or len(set(names)) < len(names):
        raise InputError(f"{option} takes different AOI names with commas between them, not {text!r}")
    return names


@group.command("fit")
def fit(
    scores: Annotated[Path, typer.Option(metavar="FILE", help="A table of participant and score.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets model.json, results.json and report.html.")],
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE...]", help="Recordings.")] = None,
    scanpaths: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="A table of participant, trial and aoi or scanpath. May be repeated."
        ),
    ] = None,
    aois: Annotated[str | None, typer.Option(metavar="NAMES", help="The AOIs to fit on, as 1,2,3,R.")] = None,
    cells: Annotated[
        str | None, typer.Option(metavar="NAMES", help="The nine matrix AOIs, row by row.  [default: 1 to 9]")
    ] = None,
    response: Annotated[
        str | None, typer.Option(metavar="NAMES", help="The AOIs of the response area.  [default: R]")
    ] = None,
    clip: Annotated[bool, typer.Option(help="Clip scanpaths of over 100 visits, as the paper does.")] = True,
    keep_repeats: o.KeepRepeats = None,
    decay: Annotated[
        bool, typer.Option("--decay", help="Let the learning rate fall within a trial.")
    ] = False,
    standard: Annotated[bool, typer.Option("--standard", help="Use Dayan's standard SR.")] = False,
    ica: Annotated[bool, typer.Option("--ica", help="Use independent components in place of PCA.")] = False,
    permutations: Annotated[int, typer.Option(min=19, max=100_000, help="Shuffles of the scores.")] = 999,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the shuffles.")] = 0,
    id_pattern: Annotated[
        str | None,
        typer.Option(metavar="REGEX", help="Finds the participant in the name of a recording that has none."),
    ] = None,
    layout: o.LayoutFile = None,
    screen_px: o.ScreenPx = None,
    screen_mm: o.ScreenMm = None,
    distance_mm: o.DistanceMm = None,
    columns: o.Columns = None,
    channels: o.Channels = None,
    detector: o.Detector = None,
    lines: o.Lines = None,
) -> None:
    """Fit and cross-validate the analysis of Hayes, Petrov & Sederberg (2011) on your own data."""
    if bool(files) == bool(scanpaths):
        raise InputError("give either recordings or --scanpaths FILE")
    if out.suffix.lower() in (".json", ".html") or out.is_file():
        raise InputError(f"--out takes a folder, not the file {out}")

    from gazestream.fitting.sr.cohort import Cohort
    from gazestream.fitting.sr.from_tables import from_tables, read_scores

    score_of, areas = read_scores(scores), _names(aois, "--aois")
    if files:
        from gazestream.commands.inputs import reading_from
        from gazestream.fitting.sr.from_recordings import from_recordings
        from gazestream.offline.batch import analyse_files

        reading = reading_from(o.screen_from(screen_px, screen_mm, distance_mm), layout, columns, channels)
        analyses = analyse_files(
            files, reading, detector=detector, lines=lines, keep_repeats=bool(keep_repeats)
        )
        observations = from_recordings(_progress(analyses, "Recordings", len(files)), id_pattern, areas)
    elif any((id_pattern, layout, screen_px, screen_mm, distance_mm, columns, channels, detector, lines)):
        raise InputError(
            "--id-pattern, --layout and the options after them are for recordings, not --scanpaths"
        )
    else:
        observations = from_tables(scanpaths or [], areas)
    cohort = Cohort(observations, score_of)

    from gazestream.fitting.sr.dwell import roles_for
    from gazestream.fitting.sr.findings import as_text
    from gazestream.fitting.sr.report import write_results
    from gazestream.fitting.sr.search import Method
    from gazestream.fitting.sr.study import study

    roles = roles_for(cohort.areas, _names(cells, "--cells"), _names(response, "--response"))
    method = Method(bool(keep_repeats), clip, decay, standard, ica)
    out.mkdir(parents=True, exist_ok=True)
    found = study(cohort, method, roles, permutations, seed, _progress)
    write_results(found, out)
    typer.echo(as_text(found))
    typer.echo(
        f"Wrote {out / 'report.html'}. To score live: gazestream serve --sr-model {out / 'model.json'}"
    )
