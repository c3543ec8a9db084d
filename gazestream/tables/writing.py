"""Writes tables that are safe to open in a spreadsheet."""

import re
from collections.abc import Iterable
from pathlib import Path

import polars as pl

FORMULA_START = r"'*(?:\s*[=+\-@]|[\t\r])"
"""What gets an apostrophe. Text that has one there already gets another, so that it reads back the same."""
_FORMULA = re.compile(FORMULA_START)
_NO_FORMULA = re.compile(r"\s*[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?|[=+\-@\s]*")
"""A number, or signs with nothing to work on, such as the name of a fixation cross."""


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which `read_table` takes off."""
    write_csv_parts([frame], path)


def write_csv_parts(parts: Iterable[pl.DataFrame], path: Path) -> None:
    """As `write_csv`, for a long table that comes in parts with the same columns."""
    with Path(path).open("wb") as file:
        for number, part in enumerate(parts):
            _escaped(part).write_csv(file, include_header=number == 0)


def csv_cell(text: str) -> bytes:
    """One text as `write_csv` writes it."""
    return (
        _escaped(pl.DataFrame({"text": [text]})).write_csv(include_header=False).removesuffix("\n").encode()
    )


def _escaped(frame: pl.DataFrame) -> pl.DataFrame:
    """A long table has few distinct texts and hardly ever a formula, so each is looked at once."""
    columns = []
    for column in frame.get_columns():
        if column.dtype == pl.String and column.null_count() < len(column):
            formulas = list(filter(_is_formula, column.unique().drop_nulls().to_list()))
            if formulas:
                column = column.replace(formulas, ["'" + text for text in formulas])
        columns.append(column.alias("'" + column.name) if _is_formula(column.name) else column)
    return pl.DataFrame(columns).fill_nan(None)


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NO_FORMULA.fullmatch(text)
