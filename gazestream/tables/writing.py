"""Writes tables that are safe to open in a spreadsheet."""

from pathlib import Path

import polars as pl

FORMULA_START = r"[=+\-@\t\r]"
_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which `read_table` takes off."""
    names = pl.DataFrame({"name": frame.columns}, {"name": pl.String}).select(_as_text("name")).to_series()
    texts = frame.select(pl.col(pl.String, pl.Categorical, pl.Enum)).columns
    frame = frame.with_columns(_as_text(name) for name in texts).fill_nan(None)
    with Path(path).open("wb") as file:
        frame.rename(dict(zip(frame.columns, names, strict=True))).write_csv(file)


def _as_text(name: str) -> pl.Expr:
    text = pl.col(name).cast(pl.String)
    is_formula = text.str.contains(f"^{FORMULA_START}") & ~text.str.contains(_NUMBER)
    return pl.when(is_formula).then("'" + text).otherwise(text).alias(name)
