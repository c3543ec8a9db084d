"""An evaluation's findings as sentences and tables, for the terminal and the report."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from gazestream.fitting.output import text_table
from gazestream.fitting.relevance.measures import McNemar, Result

if TYPE_CHECKING:
    from gazestream.fitting.relevance.evaluation import Evaluation, HeldOut

CONTROL_NAMES = {"layout": "size and place with no gaze", "dwell": "dwell alone"}
_SLIGHT_GAIN = 0.01
LEGEND = (
    "AUC and balanced accuracy are of irrelevant against the rest; chance is 0.5 and 50%.",
    "The controls are layout (size and place, with no gaze) and dwell (time per word alone).",
    "A gain over a control whose AUC is under 0.5 is counted from 0.5.",
    "Rows count every labelled sentence at the trial's end, with an unread one as irrelevant.",
    "But -live counts the sentences read so far after each visit to a word, and -viewings each viewing.",
    "-no-cue ignores the reason 'found'.",
)


class Table(NamedTuple):
    """A table whose cells are text."""

    title: str
    header: list[str]
    rows: list[list[str]]


def heading(evaluation: "Evaluation", held_out: "HeldOut") -> str:
    sentences = held_out.methods["majority"].n
    return (
        f"Held out by {held_out.group}: {held_out.folds} folds of {evaluation.trials:,} trials, "
        f"with {sentences:,} labelled sentences ({evaluation.unread:,} unread)"
    )


def verdict(held_out: "HeldOut") -> list[str]:
    """What the figures show, beside the controls."""
    main = held_out.methods[held_out.main]
    sentences = [f"The row '{held_out.main}' has an AUC of {_area(main.auc)} ({_span(main.auc_interval)})."]
    for control, gain in held_out.gains.items():
        figures = f"{gain.auc:+.3f}, {_span(gain.interval)}"
        if gain.clear:
            sentences.append(f"It does better than {CONTROL_NAMES[control]} ({figures}).")
        else:
            sentences.append(f"It is not clearly better than {CONTROL_NAMES[control]} ({figures}).")
    beyond_layout = held_out.gains.get("layout")
    if beyond_layout is None or beyond_layout.auc < _SLIGHT_GAIN:
        sentences.append("So gaze adds nothing here; do not rely on the model.")
    elif not beyond_layout.clear:
        sentences.append(
            "So it may be that gaze adds nothing; collect more data before you rely on the model."
        )
    return sentences


def tables(held_out: "HeldOut") -> Iterator[Table]:
    methods, main = held_out.methods, held_out.main
    header = [
        "Method",
        "n",
        "Accuracy %",
        "95% interval",
        "Balanced %",
        "AUC",
        "95% interval",
        "Accuracy, McNemar p",
    ]
    yield Table("Methods and controls", header, [_figures(*row) for row in methods.items()])

    classes = list(methods[main].recall)
    shown = [row for row in dict.fromkeys((*CONTROL_NAMES, "discriminative", main)) if row in methods]
    yield Table(
        "Labels given, for each true class",
        ["Method: true class", *classes, "Recall %", "Precision %"],
        [line for row in shown for line in _confusion(row, methods[row])],
    )

    shown = [row for row in (*CONTROL_NAMES, main, f"{main}-no-cue", f"{main}-live") if row in methods]
    yield Table(
        "Calibration of the sentences read: predicted % / observed % (n)",
        ["Probability", *shown],
        _calibration([methods[row] for row in shown]),
    )

    if periods := held_out.over_time:
        yield Table(
            "Against time into the trial",
            ["Seconds", "n", "Accuracy %", "Majority %", *(f"AUC {row}" for row in periods[0].auc)],
            [
                [
                    f"{period.from_s:g} to {period.to_s:g}",
                    str(period.n),
                    _percent(period.accuracy),
                    _percent(period.majority),
                    *map(_area, period.auc.values()),
                ]
                for period in periods
            ],
        )


def as_text(evaluation: "Evaluation") -> str:
    """The verdicts come last, where they stay on the screen."""
    parts, verdicts = [], []
    for held_out in evaluation.held_out:
        parts.append(f"== {heading(evaluation, held_out)} ==")
        parts += [f"{title}\n{text_table(header, rows)}" for title, header, rows in tables(held_out)]
        verdicts.append("\n  ".join([f"Held out by {held_out.group}:", *verdict(held_out)]))
    return "\n\n".join([*parts, "\n".join(LEGEND), *verdicts])


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


def _area(auc: float | None) -> str:
    return "-" if auc is None else f"{auc:.3f}"


def _span(interval: tuple[float, float] | None) -> str:
    return "no interval" if interval is None else f"{interval[0]:.3f} to {interval[1]:.3f}"


def _figures(method: str, result: Result) -> list[str]:
    return [
        method,
        str(result.n),
        _percent(result.accuracy),
        " to ".join(map(_percent, result.interval)),
        _percent(result.balanced_accuracy),
        _area(result.auc),
        _span(result.auc_interval),
        _test(result.mcnemar) if result.mcnemar else "",
    ]


def _test(test: McNemar) -> str:
    sign = "=" if test.wins == test.losses else ">" if test.wins > test.losses else "<"
    return f"{sign} {test.against}, {test.p:.2g}"


def _confusion(method: str, result: Result) -> list[list[str]]:
    return [
        [
            f"{method}: {name}",
            *map(str, counts),
            _percent(result.recall[name]),
            _percent(result.precision[name]),
        ]
        for name, counts in zip(result.recall, result.confusion, strict=True)
    ]


def _calibration(results: list[Result]) -> list[list[str]]:
    rows = [[f"{10 * tenth} to {10 * tenth + 10}%", *("" for _ in results)] for tenth in range(10)]
    for column, result in enumerate(results, 1):
        for b in result.calibration.bins:
            cell = f"{100 * b.predicted:.0f} / {100 * b.observed:.0f} ({b.n})"
            rows[min(int(b.predicted * 10), 9)][column] = cell
    rows.append(["Mean gap, points", *(_percent(result.calibration.error) for result in results)])
    rows.append(["Log loss", *(f"{result.calibration.log_loss:.3f}" for result in results)])
    return rows
