"""Prints an evaluation as tables."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from gazestream.fitting.relevance.evaluation import Evaluation, HeldOut
from gazestream.fitting.relevance.measures import Result

_LEGEND = """\
hmm-novote is scored on viewings, the live rows on every sentence read so far after each visit
to a word, and the rest on sentences at the trial's end. context-no-cue ignores the reason 'found'."""
_CALIBRATED = {"context-live": "Mid-trial", "context": "At the end", "context-no-cue": "End, no cue"}


def print_evaluation(evaluation: Evaluation) -> None:
    # A fixed width, as a narrow terminal would otherwise cut figures short; no markup, as names are users'.
    console = Console(markup=False, emoji=False, highlight=False, width=120)

    def show(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False)
        for n, name in enumerate(header):
            table.add_column(name, justify="right" if n else "left")
        for row in rows:
            table.add_row(*row)
        console.print(f"\n{title}", table, sep="\n")

    for held_out in evaluation.held_out:
        console.rule(f"Held out by {held_out.group}: {held_out.folds} folds of {evaluation.trials} trials")
        header = ["Method", "n", "Accuracy %", "95% interval", "McNemar against", "p"]
        show("Table 1. Accuracy", header, (_accuracy(*row) for row in held_out.methods.items()))
        console.print(_LEGEND)
        for method in ("discriminative", "context"):
            header = ["True class", *evaluation.classes, "Recall %"]
            show(f"Table 2. Predictions of {method}", header, _confusion(held_out.methods[method]))
        calibrated = [method for method in _CALIBRATED if method in held_out.methods]
        show(
            "Calibration of context: predicted % / observed % (n)",
            ["Probability", *(_CALIBRATED[method] for method in calibrated)],
            _calibration([held_out.methods[method] for method in calibrated]),
        )
        show(
            "Accuracy against time into the trial",
            ["Seconds", "n", "context %", "majority %"],
            _times(held_out),
        )
        console.print()


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


def _accuracy(method: str, result: Result) -> list[str]:
    test = [result.mcnemar.against, f"{result.mcnemar.p:.2g}"] if result.mcnemar else []
    return [
        method,
        str(result.n),
        _percent(result.accuracy),
        " to ".join(map(_percent, result.interval)),
        *test,
    ]


def _confusion(result: Result) -> list[list[str]]:
    rows = zip(result.recall.items(), result.confusion, strict=True)
    counts = [[name, *map(str, row), _percent(recall)] for (name, recall), row in rows]
    return [*counts, ["Precision %", *map(_percent, result.precision.values())]]


def _calibration(results: Sequence[Result]) -> list[list[str]]:
    rows = [[f"{10 * tenth} to {10 * tenth + 10}%", *("" for _ in results)] for tenth in range(10)]
    for column, result in enumerate(results, 1):
        for b in result.calibration.bins:
            rows[min(int(b.predicted * 10), 9)][column] = (
                f"{_percent(b.predicted)} / {_percent(b.observed)} ({b.n})"
            )
    rows.append(["Mean gap, points", *(_percent(result.calibration.error) for result in results)])
    rows.append(["Log loss", *(f"{result.calibration.log_loss:.3f}" for result in results)])
    return rows


def _times(held_out: HeldOut) -> list[list[str]]:
    return [
        [f"{p.from_s:g} to {p.to_s:g}", str(p.n), _percent(p.accuracy), _percent(p.majority)]
        for p in held_out.over_time
    ]
