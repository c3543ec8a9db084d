"""Writes tables that are safe to open in a spreadsheet."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

FORMULA_START = r"'*(?:\s*[=+\-@]|[\t\r])"
"""What gets an apostrophe. Text that has one there already gets another, so that it reads back the same."""
_NO_FORMULA = r"^\s*(?:[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|[=+\-@\s]*)$"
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
    names = pl.DataFrame({"name": frame.columns}, {"name": pl.String}).select(_as_text(0)).to_series()
    texts = [place for place, kind in enumerate(frame.dtypes) if kind in (pl.String, pl.Categorical, pl.Enum)]
    frame = frame.with_columns(_as_text(place) for place in texts).fill_nan(None)
    frame.columns = names.to_list()
    return frame


def _as_text(column: int) -> pl.Expr:
    text = pl.nth(column).cast(pl.String)
    is_safe = ~text.str.contains(f"^{FORMULA_START}") | text.str.contains(_NO_FORMULA)
    return pl.when(is_safe).then(text).otherwise("'" + text)
