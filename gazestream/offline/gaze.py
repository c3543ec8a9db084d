"""Keeps the samples as the pipeline saw them: the eyes merged, lost gaze blank, and drift corrected."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazestream.core.events import TrialResult
from gazestream.core.layout import Aoi
from gazestream.core.samples import Floats, Ints, to_us
from gazestream.pipeline.history import NEVER
from gazestream.pipeline.pipeline import Pipeline
from gazestream.pipeline.trial import TrialState

if TYPE_CHECKING:
    from gazestream.offline.analysis import AnalysedTrial


class Block(NamedTuple):
    """Samples whose time rises. Single precision is finer than any tracker, and an hour has millions."""

    t_us: Ints
    x_px: NDArray[np.float32]
    y_px: NDArray[np.float32]
    pupil: NDArray[np.float32]

    def part(self, start: int, stop: int) -> "Block":
        return Block._make(column[start:stop] for column in self)


class _TrialEnd(NamedTuple):
    """How things stood when a trial closed. A clock is known by the number of its first sample."""

    blocks: int
    clock: int
    was_reset: bool


class KeptGaze:
    """Collects a pipeline's samples. Call `end_trial` as each trial closes.

    `aois` has, for each trial by its place, the AOIs that it showed and the time from which they held.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self._history = pipeline.history
        self._blocks: list[Block] = []
        self._clocks: list[int] = []
        self._ends: list[_TrialEnd] = []
        self.aois: dict[int, list[tuple[float, tuple[Aoi, ...]]]] = {}
        pipeline.on_gaze = self._keep

    def show(self, trial: int, t_s: float, aois: tuple[Aoi, ...]) -> None:
        shown = self.aois.setdefault(trial, [])
        if not shown or shown[-1][1] != aois:
            shown.append((t_s, aois))

    def end_trial(self, trial: TrialState) -> None:
        self._ends.append(_TrialEnd(len(self._blocks), self._history.first, trial.from_us == NEVER))

    def by_trial(self, trials: Sequence["AnalysedTrial"]) -> Iterator[tuple[int | None, float, Block]]:
        """All samples in their order, in blocks, each with its trial's place and start on the block's clock.

        Between trials these are None and NaN.
        """
        spans: dict[int, list[tuple[int, float, int, int]]] = {}
        for place, (trial, end) in enumerate(zip(trials, self._ends, strict=True)):
            own = list(self._spans_of(trial.result, end))
            for number, start, stop in own:
                clock, first_clock = self._clocks[number], self._clocks[own[-1][0]]
                if trial.on_one_clock or clock == first_clock != end.clock:
                    start_s = trial.start_s
                else:
                    start_s = trial.result.start_s if clock == end.clock else math.nan
                spans.setdefault(number, []).append((place, start_s, start, stop))
        for number, block in enumerate(self._blocks):
            done = 0
            for place, start_s, start, stop in spans.get(number, ()):
                if start > done:
                    yield None, math.nan, block.part(done, start)
                if stop > max(start, done):
                    yield place, start_s, block.part(max(start, done), stop)
                done = max(done, start, stop)
            if done < len(block.t_us):
                yield None, math.nan, block.part(done, len(block.t_us))

    def _keep(self, t_us: Ints, x_px: Floats, y_px: Floats) -> None:
        pupil = self._history.between(int(t_us[0]), int(t_us[-1]))[3]
        self._clocks.append(self._history.first)
        self._blocks.append(
            Block(t_us.copy(), *(column.astype(np.float32) for column in (x_px, y_px, pupil)))
        )

    def _spans_of(self, result: TrialResult, end: _TrialEnd) -> Iterator[tuple[int, int, int]]:
        """A trial's rows in each block, last first. Across a reset of the clock, only counting tells."""
        missing = result.quality.samples
        for number in reversed(range(end.blocks)):
            t_us, same_clock = self._blocks[number].t_us, self._clocks[number] == end.clock
            if not (same_clock or end.was_reset):
                return
            stop = int(np.searchsorted(t_us, to_us(result.end_s), "right")) if same_clock else len(t_us)
            start = (
                max(stop - missing, 0) if end.was_reset else int(np.searchsorted(t_us, to_us(result.start_s)))
            )
            yield number, start, stop
            missing -= stop - start
            if start > 0 or missing <= 0:
                return
