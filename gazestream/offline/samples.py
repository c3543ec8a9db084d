"""Gives each sample its trial, and the AOI and word that it fell on."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from gazestream.core.samples import Ints
from gazestream.offline.analysis import AnalysedTrial, Analysis
from gazestream.offline.columns import INDEX, Schema, fields_of
from gazestream.offline.gaze import Block
from gazestream.pipeline.areas import AoiFinder

_PLACE: Schema = {"aoi": pl.String, "sentence": pl.String, "word": pl.Int64}
SAMPLES: Schema = {
    INDEX: pl.Int64,
    **dict.fromkeys(("t_s", "trial_ms"), pl.Float64),
    **dict.fromkeys(("x_px", "y_px", "pupil"), pl.Float32),
    **_PLACE,
}


def sample_columns(analysis: Analysis) -> Iterator[pl.DataFrame]:
    """The columns of `SAMPLES`, a block at a time. The analysis must have kept its gaze."""
    assert analysis.gaze is not None
    places: dict[int, _Places] = {}
    for number, block in analysis.gaze.by_trial([trial.result for trial in analysis.trials]):
        gaze = {"t_s": block.t_us / 1e6, "x_px": block.x_px, "y_px": block.y_px, "pupil": block.pupil}
        table = pl.DataFrame(gaze, nan_to_null=True)
        added = {name: pl.lit(None, dtype) for name, dtype in SAMPLES.items() if name not in table.columns}
        if number is not None:
            trial = analysis.trials[number]
            if number not in places:
                places = {number: _Places(trial)}
            added[INDEX] = pl.lit(number + 1, pl.Int64)
            added["trial_ms"] = ((pl.col("t_s") - trial.result.start_s) * 1000).round(3)
            added |= {column.name: pl.lit(column) for column in places[number].under(block)}
        yield table.with_columns(**added).select(*SAMPLES)


class _Places:
    """What lay under the samples of one trial.

    A sample is on the AOI that holds it. In text, where drift is allowed for, it is where its fixation is.
    """

    def __init__(self, trial: AnalysedTrial) -> None:
        self._layouts = [layout for _, layout in trial.layouts]
        self._layouts_s = np.array([t_s for t_s, _ in trial.layouts])
        self._stays = fields_of(trial.stays, _PLACE).extend(pl.DataFrame([(None,) * 3], _PLACE, orient="row"))
        self._starts_s = np.array([stay.start_s for stay in trial.stays])
        self._ends_s = np.array([*(stay.end_s for stay in trial.stays), -np.inf])

    def under(self, block: Block) -> pl.DataFrame:
        t_s = block.t_us / 1e6
        stay = np.searchsorted(self._starts_s, t_s, "right") - 1
        places = self._stays[np.where(t_s <= self._ends_s[stay], stay, len(self._starts_s))]
        if not any(layout.aois for layout in self._layouts):
            return places
        shown: Ints = np.maximum(np.searchsorted(self._layouts_s, t_s, "right") - 1, 0)
        starts = np.flatnonzero(np.diff(shown, prepend=-1)).tolist()
        aois = []
        for start, stop in zip(starts, [*starts[1:], len(shown)], strict=True):
            finder = AoiFinder(self._layouts[shown[start]].aois)
            found = finder.find_all(
                block.x_px[start:stop].astype(float), block.y_px[start:stop].astype(float)
            )
            aois.append(pl.Series("aoi", finder.names, pl.String).gather(found))
        return places.with_columns(pl.concat(aois))
