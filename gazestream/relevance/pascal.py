"""Reads the table of the PASCAL 2005 challenge, in which a row is one visit to a word."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazestream.errors import InputError
from gazestream.layout import Layout, Sentence, Word
from gazestream.reading.words import FEATURES
from gazestream.relevance.classes import ClassName
from gazestream.relevance.labels import classes_from, group_column
from gazestream.relevance.trials import MIN_FIXATION_MS, Look, Trial
from gazestream.samples import Floats, Ints
from gazestream.tables import Table, read_table
from gazestream.tables.header import Header, Top
from gazestream.tables.reading import read_parts

_PUBLISHED = ["lineNo", "assgNo", *FEATURES, "nWordsInTitle", "titleNo", "wordNo", "label"]
_REQUIRED = ["assgNo", "fixcount", "totalFixDur", "nWordsInTitle", "titleNo", "wordNo", "label"]
_NUMBERS = re.compile(rf"\d+([ \t,;])(?:-?[\d.]+\1){{{len(_PUBLISHED) - 2}}}[012]")
_WORD = Word("", (0, 0, 1, 1))
MAX_COUNT = 1000


def open_pascal(path: Path) -> Table | None:
    """The file's table, or None if it is not of this kind.

    Without the usual header (in ARFF, say), rows of 28 numbers are taken in the published order.
    """
    try:
        top = Top(path)
    except InputError:
        return None
    named = [header for header in top.headers() if len(header.missing(["titleNo", "wordNo", "fixcount"])) < 2]
    if named and "#assg" not in named[0]:
        return read_table(path, _REQUIRED)
    for line, text in enumerate(top.lines):
        if (match := _NUMBERS.fullmatch(text.strip())) and _mean_fits(text.strip().split(match[1])):
            parts = list(read_parts(top, Header(path, _PUBLISHED, match[1], line)))
            table = replace(parts[0], frame=pl.concat(part.frame for part in parts))
            return table.only(~table.cells("lineNo").str.starts_with("%").fill_null(False).to_numpy())
    return None


def _mean_fits(cells: list[str]) -> bool:
    """Tells these rows from other tables' with as many columns."""
    count, total, mean = (cells[_PUBLISHED.index(name)] for name in ("fixcount", "totalFixDur", "meanFixDur"))
    try:
        return float(total) > 0 and abs(float(count) * float(mean) - float(total)) < 1
    except ValueError:
        return False


def pascal_trials(table: Table, groups: Sequence[str], reason: str) -> list[Trial]:
    """A visit's time is shared equally among its fixations. `groups` names further columns to keep."""
    names = _filled(table, "assgNo")
    titles, words, lengths, counts = (
        _counts(table, name) for name in ("titleNo", "wordNo", "nWordsInTitle", "fixcount")
    )
    total_ms = table.numbers("totalFixDur")
    _check(table, (total_ms >= 0) & (total_ms < 1e7), "totalFixDur must be a duration in milliseconds")
    _check(table, words <= lengths, "wordNo is beyond nWordsInTitle")
    labels = classes_from(table, "label")
    absent = np.full(len(table), np.nan)
    features = np.column_stack([table.numbers(name) if name in table else absent for name in FEATURES])
    columns = {group: group_column(table, group) for group in ("item", "participant", *groups)}
    values = {group: _filled(table, column) for group, column in columns.items() if column}

    rows_of: dict[str, list[int]] = {}
    for row in np.argsort(table.numbers("lineNo"), kind="stable") if "lineNo" in table else range(len(table)):
        rows_of.setdefault(names[row], []).append(int(row))
    pages = [_page(table, rows, titles, lengths, labels) for rows in rows_of.values()]
    trials = []
    for (name, rows), page, item in zip(rows_of.items(), pages, _items(pages), strict=True):
        layout = Layout(sentences=tuple(Sentence(title, (_WORD,) * page[title][0]) for title in page))
        looks, end_s = [], 0.0
        for row in rows:
            duration_ms = float(total_ms[row] / counts[row])
            for _ in range(counts[row]):
                end_s += duration_ms / 1000
                if duration_ms >= MIN_FIXATION_MS:
                    looks.append(
                        Look(str(titles[row]), int(words[row]) - 1, round(duration_ms * 1000), end_s, layout)
                    )
        held_by = {"trial": f"{table.header.path}: {name}", "file": str(table.header.path), "item": item}
        for group, column in values.items():
            held_by[group] = column[rows[0]]
            if len({column[row] for row in rows}) > 1:
                raise InputError(
                    f"{table.where(rows[0])}: {columns[group]!r} changes within assgNo {name}; "
                    "whole trials are held out, so each needs one value"
                )
        means: dict[str, Floats] = {t: features[rows][titles[rows] == int(t)].mean(axis=0) for t in page}
        if looks:
            known = {title: label for title, (_, label) in page.items() if label}
            trials.append(Trial(looks, known, reason, held_by, means))
    return trials


Page = dict[str, tuple[int, ClassName | None]]
"""The length and class of each title that was read in a trial."""


def _page(table: Table, rows: list[int], titles: Ints, lengths: Ints, labels: list[ClassName | None]) -> Page:
    page: Page = {}
    for row in rows:
        facts = int(lengths[row]), labels[row]
        if page.setdefault(str(titles[row]), facts) != facts:
            raise InputError(
                f"{table.where(row)}: this title had another length or label earlier in the trial"
            )
    if sum(length for length, _ in page.values()) > 10 * MAX_COUNT:
        raise InputError(f"{table.where(rows[0])}: this trial has over {10 * MAX_COUNT} words, the limit")
    return page


def _items(pages: list[Page]) -> list[str]:
    """The published table does not say which question was asked, but a question's titles repeat exactly."""
    questions: list[Page] = []
    items = [""] * len(pages)
    for n in sorted(range(len(pages)), key=lambda n: -len(pages[n])):
        page = pages[n]
        fits = (q for q, known in enumerate(questions) if all(known.get(t, page[t]) == page[t] for t in page))
        question = max(fits, key=lambda q: len(page.keys() & questions[q].keys()), default=len(questions))
        if question == len(questions):
            questions.append({})
        questions[question] |= page
        items[n] = f"titles {question}"
    return items


def _filled(table: Table, name: str) -> list[str]:
    texts = table.text(name)
    _check(table, np.array([text is not None for text in texts]), f"{name!r} is empty")
    return [text or "" for text in texts]


def _counts(table: Table, name: str) -> Ints:
    values = table.numbers(name)
    whole = (values >= 1) & (values <= MAX_COUNT) & (values == np.round(values))
    _check(table, whole, f"{name} must be a whole number from 1 to {MAX_COUNT}")
    return values.astype(np.int64)


def _check(table: Table, holds: NDArray[np.bool_], fault: str) -> None:
    if not holds.all():
        raise InputError(f"{table.where(int(holds.argmin()))}: {fault}")
