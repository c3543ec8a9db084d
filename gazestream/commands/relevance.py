"""`gazestream relevance train` and `gazestream relevance evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from gazestream.commands import options as o
from gazestream.core.errors import InputError

if TYPE_CHECKING:
    from gazestream.fitting.relevance.sources import Corpus

group = typer.Typer(no_args_is_help=True, help="Fit and cross-validate models of sentence relevance.")
app = typer.Typer()
app.add_typer(group, name="relevance")

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Recordings, or the PASCAL table.")]
Labels = Annotated[
    Path | None,
    typer.Option(help="A table of participant, trial, sentence and class. It overrides trial.end's labels."),
]
Classes = Annotated[
    int | None,
    typer.Option(min=2, max=3, help="2 counts correct as relevant.  [default: those among the labels]"),
]


@group.command()
def train(
    files: Files,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Gets the model, for serve --model.")],
    method: Annotated[
        Literal["context", "hmm-novote", "hmm-maxclass", "hmm-loglin", "discriminative"],
        typer.Option(help="The default adds the trial's context to the HMMs; the others are the paper's."),
    ] = "context",
    note: Annotated[str | None, typer.Option(help="What the data were, to be kept in the model.")] = None,
    labels: Labels = None,
    classes: Classes = None,
    end_reason: o.EndReason = None,
    layout: o.LayoutFile = None,
    participant: o.Participant = None,
    screen_px: o.ScreenPx = None,
    screen_mm: o.ScreenMm = None,
    distance_mm: o.DistanceMm = None,
    columns: o.Columns = None,
    channels: o.Channels = None,
    detector: o.Detector = None,
    lines: o.Lines = None,
) -> None:
    """Fit a model on labelled trials."""
    given = locals()
    from msgspec.structs import replace

    from gazestream.fitting.relevance.training import Training, classes_in
    from gazestream.relevance.document import FORMAT, write_document
    from gazestream.tables.textfile import head

    if out.is_file() and (start := head(out)) and FORMAT.encode() not in start:
        raise InputError(f"{out} exists and is not a relevance model; give --out a new name")
    corpus = _gather(given, [])
    document = Training(corpus.trials, classes_in(corpus.trials), corpus.preprocessing).fit(method)
    fitted_on = replace(document.fitted_on, note=note)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(write_document(replace(document, fitted_on=fitted_on)))
    typer.echo(
        f"Fitted {method} ({', '.join(document.classes)}) on {fitted_on.sentences:,} labelled sentences "
        f"in {fitted_on.trials:,} trials -> {out}"
    )
    if context := document.context:
        for when, terms in (
            ("Mid-trial", context.live),
            ("Ended as found", context.found),
            ("At the end", context.ended),
        ):
            if terms:
                *chosen, _ = terms
                typer.echo(
                    f"  {when}: {', '.join(chosen) or 'no feature helped, so it gives the base rates'}"
                )
    typer.echo("'gazestream relevance evaluate' on the same files tells how often it is wrong.")


@group.command()
def evaluate(
    files: Files,
    groups: Annotated[
        list[str] | None,
        typer.Option(
            "--group",
            metavar="COLUMN",
            help="Hold out by item (question), participant (reader), trial, file or a column of the table. "
            "May be repeated.  [default: item and participant]",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
    labels: Labels = None,
    classes: Classes = None,
    end_reason: o.EndReason = None,
    layout: o.LayoutFile = None,
    participant: o.Participant = None,
    screen_px: o.ScreenPx = None,
    screen_mm: o.ScreenMm = None,
    distance_mm: o.DistanceMm = None,
    columns: o.Columns = None,
    channels: o.Channels = None,
    detector: o.Detector = None,
    lines: o.Lines = None,
) -> None:
    """Cross-validate every model, as in tables 1 and 2 of Salojärvi et al. (2005)."""
    given = locals()
    import msgspec
    from rich.console import Console
    from rich.progress import track

    from gazestream.fitting.relevance.evaluation import cross_validate
    from gazestream.fitting.relevance.labels import group_named
    from gazestream.fitting.relevance.printing import print_evaluation

    named = {group_named(column): column for column in groups or ()}
    console = Console(stderr=True)
    evaluation = cross_validate(
        _gather(given, list(named)),
        named,
        lambda folds, title: track(
            folds, title, console=console, transient=True, disable=not console.is_terminal
        ),
    )
    if as_json:
        typer.echo(msgspec.json.format(msgspec.json.encode(evaluation)).decode())
    else:
        print_evaluation(evaluation)


def _gather(given: dict[str, Any], groups: list[str]) -> "Corpus":
    """The labelled trials, by the options that both commands have."""
    from gazestream.commands.inputs import reading_from
    from gazestream.fitting.relevance.sources import gather

    reading = reading_from(
        o.screen_from(given["screen_px"], given["screen_mm"], given["distance_mm"]),
        given["layout"],
        given["columns"],
        given["channels"],
        given["participant"],
    )
    options = {name: given[name] for name in ("end_reason", "detector", "lines")}
    corpus = gather(given["files"], reading, given["labels"], groups, given["classes"] == 2, **options)
    if given["classes"] == 3 and len({c for trial in corpus.trials for c in trial.labels.values()}) < 3:
        raise InputError("--classes 3 needs irrelevant, relevant and correct among the labels")
    for note in corpus.notes:
        typer.echo(f"Note: {note}", err=True)
    return corpus
