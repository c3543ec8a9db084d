"""The pupil's change from its baseline, which is its mean over a trial's first 200 ms with gaze."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazestream import Analysis, TrialAnalysis

BASELINE_S = 0.2


class Pupil(Analysis):
    wants_samples = True

    def start(self, start: Any, screen: Any) -> TrialAnalysis:
        return TrialPupil()


class TrialPupil(TrialAnalysis):
    def __init__(self) -> None:
        self.baseline: list[float] = []
        self.baseline_until_s: float | None = None
        self.changes: list[float] = []
        self.t_s = 0.0

    def samples(self, t_s: NDArray, x_px: NDArray, y_px: NDArray, pupil: NDArray) -> bool:
        seen = ~np.isnan(pupil)
        if not seen.any():
            return False
        if self.baseline_until_s is None:
            self.baseline_until_s = t_s[seen][0] + BASELINE_S
        if t_s[-1] < self.baseline_until_s or not self.baseline:
            self.baseline += pupil[seen].tolist()
            return False
        self.t_s = t_s[-1]
        self.changes.append(pupil[seen].mean() / np.mean(self.baseline) - 1)
        return True

    def message(self) -> dict[str, Any] | None:
        return {"t_s": self.t_s, "change": self.changes[-1]} if self.changes else None

    def end(self, ending: Any) -> dict[str, Any] | None:
        return (
            {"mean_change": np.mean(self.changes), "peak_change": max(self.changes)} if self.changes else None
        )
