"""Finds a table's trials, and their variables, in its labels."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from gazestream.core.errors import InputError, listed
from gazestream.core.inputs import Variables
from gazestream.core.samples import Ints
from gazestream.recordings.recording import WHOLE_RECORDING
from gazestream.recordings.tabular.columns import Columns, Labels
from gazestream.recordings.tabular.formats import FIXATION_REPORT, LABELS
from gazestream.recordings.tabular.plan import Plan
from gazestream.recordings.variables import is_missing, value_of

_AS_FLOAT = re.compile(r"\d{1,15}\.0+|\d(\.\d+)?[eE]\+0\d")


@dataclass
class Section:
    """The rows from `first` up to `stop`, of one participant and one trial, or None between trials."""

    first: int
    stop: int
    trial: str | None
    participant: str | None
    item: str | None
    variables: Variables = field(default_factory=dict)


def find_sections(plan: Plan, columns: Columns, start_us: Ints, one_layout: bool) -> list[Section]:
    """With `one_layout`, a table that marks no trials has one for each participant."""
    firsts = [first for first, _ in columns.runs]
    texts = list(zip(*(labels for _, labels in columns.runs), strict=True))
    trials, participants, items = map(tidy_names, texts[: len(LABELS)])
    variables = dict(zip(plan.variables, texts[len(LABELS) :], strict=True))
    trials = [None if name in plan.format.not_trials else name for name in trials]
    items = [None if name in plan.format.not_trials or name == "." else name for name in items]
    unnamed = plan.format is FIXATION_REPORT and "trial" not in plan.columns
    if one_layout and not any(trials):
        trials = [WHOLE_RECORDING] * len(firsts)

    sections: list[Section] = []
    for first, trial, who, item in zip(firsts, trials, participants, items, strict=True):
        previous = sections[-1] if sections else None
        # Spreadsheets often name a participant on the first row only.
        who = who or (previous.participant if previous and trial == previous.trial else None)
        who = who or plan.participant
        if previous is None or (trial, who) != (previous.trial, previous.participant):
            if previous:
                previous.stop = first
            sections.append(Section(first, len(start_us), trial, who, item))
    if unnamed:
        sections = _numbered(sections, start_us, firsts, items, list(variables.values()))
        columns.notes.append("the report has no TRIAL_INDEX, so each participant's trials were numbered")
    _add_variables(sections, firsts, variables, columns.notes)
    _check_names(sections, plan, columns)
    return sections


def tidy_names(names: Labels) -> list[str | None]:
    """Undo what R, pandas and numpy do to labels: NA for none, and 12.0 or 1.2e+01 for 12."""
    kept = [None if name in ("NA", "NaN", "nan", "n/a") else name for name in names]
    if all(_AS_FLOAT.fullmatch(name) and float(name).is_integer() for name in kept if name):
        return [name and str(int(float(name))) for name in kept]
    return kept


def _numbered(
    people: list[Section], start_us: Ints, firsts: list[int], items: list[str | None], variables: list[Labels]
) -> list[Section]:
    """Data Viewer's time restarts with each trial. A trial's variables show the restarts that it hides."""
    edges = {section.first for section in people}
    edges |= set((np.flatnonzero(start_us[1:] <= start_us[:-1]) + 1).tolist())
    hidden: set[int] = set()
    for texts in variables:
        changes = {firsts[run] for run in range(1, len(firsts)) if texts[run] != texts[run - 1]}
        if len(changes - edges) <= len(changes & edges) / 4:
            hidden |= changes
    starts = sorted(edges | hidden)
    counts: Counter[str | None] = Counter()
    sections = []
    for first, stop in zip(starts, [*starts[1:], len(start_us)], strict=True):
        who = people[bisect_right(people, first, key=lambda section: section.first) - 1].participant
        counts[who] += 1
        sections.append(Section(first, stop, str(counts[who]), who, items[bisect_right(firsts, first) - 1]))
    return sections


def _add_variables(
    sections: list[Section], firsts: list[int], variables: dict[str, Labels], notes: list[str]
) -> None:
    """A column is a variable if most trials have no more than one value in it."""
    trials = [section for section in sections if section.trial is not None]
    runs = [slice(bisect_right(firsts, s.first) - 1, bisect_left(firsts, s.stop)) for s in trials]
    changing = []
    for name, texts in variables.items():
        values = [
            {value_of(text) for text in set(texts[own]) if text and not is_missing(text)} for own in runs
        ]
        mixed = sum(len(own) > 1 for own in values)
        changing += [name] if mixed else []
        if mixed <= len(trials) / 2:
            for section, own in zip(trials, values, strict=True):
                if len(own) == 1:
                    section.variables[name] = own.pop()
    if changing:
        notes.append(f"columns that change within a trial give it no variable: {listed(changing)}")


def _check_names(sections: list[Section], plan: Plan, columns: Columns) -> None:
    named = [section for section in sections if section.trial is not None]
    with_gaps = len(sections) >= max(2 * len(named) - 1, 2)
    if named and with_gaps and all(section.stop - section.first == 1 for section in named):
        raise InputError(
            f"{plan.header.path}, line {columns.lines[named[0].first]}: each trial is named on one row only; "
            "fill its name down all its rows"
        )
    counts = Counter((section.trial, section.participant) for section in named)
    if repeated := [name for (name, _), count in counts.items() if count > 1]:
        columns.notes.append(
            f"trials that recur were read once for each time: {len(repeated)}, the first {repeated[0]!r}"
        )
