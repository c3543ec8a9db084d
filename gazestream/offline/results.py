"""What `gazestream.analyze` returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import polars as pl


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    """The tables of `analyze`, as polars frames. Each has the name of its CSV file.

    `summaries` has what summary.json does for each input, and `notes` tell what was skipped or repaired.
    """

    trials: pl.DataFrame
    fixations: pl.DataFrame
    saccades: pl.DataFrame
    blinks: pl.DataFrame
    markers: pl.DataFrame
    triggers: pl.DataFrame
    aois: pl.DataFrame
    reading: pl.DataFrame
    words: pl.DataFrame
    plugin_messages: pl.DataFrame
    summaries: list[dict[str, Any]]
    notes: list[str]
    _read_samples: Callable[[], pl.DataFrame] = field(kw_only=True)

    @cached_property
    def samples(self) -> pl.DataFrame:
        """Every sample. The table is large, so it is made, from the files, when first asked for."""
        return self._read_samples()

    def __repr__(self) -> str:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        sizes = [
            f"{name}: {len(table):,}" for name, table in values.items() if isinstance(table, pl.DataFrame)
        ]
        return f"Results(rows of {', '.join(sizes)})" + "".join(f"\nNote: {note}" for note in self.notes)
