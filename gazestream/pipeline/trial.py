"""One trial: puts its fixations on the layout, and feeds the SR and the relevance model."""

import math
from collections.abc import Callable

from msgspec import Struct

from gazestream.core.events import FixationEnd, FixationStart, Relevance, Sr
from gazestream.core.inputs import TrialStart
from gazestream.core.layout import Layout
from gazestream.core.samples import to_s
from gazestream.core.settings import Settings
from gazestream.pipeline.areas import AoiFinder
from gazestream.pipeline.history import NEVER
from gazestream.reading.locator import Place, WordLocator
from gazestream.relevance.model import Model
from gazestream.sr.successor import Successor

_NOWHERE = (None,) * 5


class Measured(Struct, frozen=True, gc=False):
    """A fixation before it is put on a layout. The detector knew of its start at `confirmed_us`."""

    start_us: int
    end_us: int
    confirmed_us: int
    detected_us: int
    x_px: float
    y_px: float
    pupil: float = math.nan
    squared_steps: float = 0.0
    steps: int = 0
    truncated: bool = False

    def event(
        self,
        trial: str | None = None,
        where: tuple[str | None, str | None, int | None, int | None, float | None] = _NOWHERE,
    ) -> FixationEnd:
        pupil = None if math.isnan(self.pupil) else self.pupil
        start_s, end_s, detected_s = self.start_us / 1e6, self.end_us / 1e6, self.detected_us / 1e6
        return FixationEnd(
            trial, start_s, end_s, detected_s, self.x_px, self.y_px, *where, pupil, self.truncated
        )


class _Shown(Struct, frozen=True, gc=False):
    t_us: int
    layout: Layout


class Trial:
    """A fixation falls on the layout that was in force at its start.

    The trial keeps its steps, so that it can be worked out again when a command comes too late for them.
    """

    def __init__(self, start: TrialStart, settings: Settings, model: Model) -> None:
        self.start = start
        self.from_us = start.t_us
        """Fixations that start from here on are the trial's."""
        self.revised = False
        """Whether `fixations` may differ from the events that were pushed."""
        self._settings, self._model = settings, model
        self._coming: list[_Shown] = []
        self._begin()

    def _begin(self) -> None:
        layout, settings = self.start.layout, self._settings
        self.fixations: list[FixationEnd] = []
        self.successor = Successor(layout.areas, settings.alpha, settings.gamma, settings.keep_repeats)
        self._steps: list[Measured | _Shown] = []
        self._since_clock = 0
        self._last: Measured | None = None
        self._finder = AoiFinder(layout.aois) if layout.aois else None
        self._locator = WordLocator(layout, settings.lines) if layout.sentences else None
        self._reading = self._model.start(layout) if layout.sentences else None

    @property
    def layouts(self) -> list[tuple[float, Layout]]:
        shown = [_Shown(self.start.t_us, self.start.layout), *self._steps]
        return [(to_s(step.t_us), step.layout) for step in shown if isinstance(step, _Shown)]

    @property
    def precision_px(self) -> float | None:
        measured = [step for step in self._steps if isinstance(step, Measured)]
        steps = sum(fixation.steps for fixation in measured)
        return math.sqrt(sum(fixation.squared_steps for fixation in measured) / steps) if steps else None

    def peek(self, start_us: int, detected_us: int, x_px: float, y_px: float) -> FixationStart:
        self._advance(start_us)
        where = self._where(x_px, y_px, self._locator.peek(x_px, y_px) if self._locator else None)
        return FixationStart(self.start.trial, to_s(start_us), to_s(detected_us), x_px, y_px, *where)

    def add(self, fixation: Measured) -> FixationEnd:
        if self._coming:
            self._advance(fixation.start_us)
        x_px, y_px = fixation.x_px, fixation.y_px
        place = self._locator.locate(x_px, y_px) if self._locator else None
        event = fixation.event(self.start.trial, self._where(x_px, y_px, place))
        if event.aoi is not None:
            self.successor.visit(event.aoi)
        if place and self._reading:
            self._reading.add(place.sentence, place.word, fixation.end_us - fixation.start_us)
        self._steps.append(fixation)
        self._last = fixation
        self.fixations.append(event)
        return event

    def show(self, t_us: int, layout: Layout) -> bool:
        """Change the layout from `t_us` on. Returns whether that changed fixations already placed."""
        self._coming.append(_Shown(t_us, layout))
        late = self._last is not None and self._last.start_us >= t_us
        if late:
            self._redo(lambda fixation: fixation)
        return late

    def forget_layouts_before(self, t_us: int) -> None:
        """Drop layouts that no fixation starting from `t_us` on can fall on, as scrolling makes many."""
        while len(self._coming) > 1 and self._coming[1].t_us <= t_us:
            del self._coming[0]

    def new_clock(self) -> None:
        if self._coming:
            self._install(self._coming[-1])
            self._coming.clear()
        self.from_us = NEVER
        self._since_clock = len(self._steps)
        self._last = None

    def rewind(self, t_us: int, cut: Callable[[Measured], Measured | None]) -> None:
        """Undo what was added after `t_us`. `cut` shortens a fixation that was still open then."""
        shown_later = self._steps and isinstance(step := self._steps[-1], _Shown) and step.t_us > t_us
        if shown_later or (self._last and self._last.detected_us > t_us):
            self._redo(lambda fixation: fixation if fixation.detected_us <= t_us else cut(fixation))

    def finish(self, t_us: int, reason: str | None) -> Relevance | None:
        self._advance(t_us)
        return Relevance(self.start.trial, self._reading.finish(reason)) if self._reading else None

    def sr(self) -> Sr | None:
        successor, settings = self.successor, self._settings
        if not successor.areas:
            return None
        matrix = successor.matrix.copy()
        return Sr(self.start.trial, list(successor.areas), matrix, settings.alpha, settings.gamma)

    def relevance(self) -> Relevance | None:
        return Relevance(self.start.trial, self._reading.estimate()) if self._reading else None

    def _where(
        self, x_px: float, y_px: float, place: Place | None
    ) -> tuple[str | None, str | None, int | None, int | None, float | None]:
        aoi = self._finder.find(x_px, y_px) if self._finder else place.sentence if place else None
        return (aoi, *place) if place else (aoi, None, None, None, None)

    def _advance(self, t_us: int) -> None:
        self.forget_layouts_before(t_us)
        if self._coming and self._coming[0].t_us <= t_us:
            self._install(self._coming.pop(0))

    def _install(self, shown: _Shown) -> None:
        layout = shown.layout
        self._steps.append(shown)
        self.successor.extend(layout.areas)
        self._finder = AoiFinder(layout.aois) if layout.aois else None
        if self._locator and self._reading:
            self._locator.update(layout)
            self._reading.update(layout)
        elif layout.sentences:
            self._locator = WordLocator(layout, self._settings.lines)
            self._reading = self._model.start(layout)

    def _redo(self, keep: Callable[[Measured], Measured | None]) -> None:
        settled, steps = self._steps[: self._since_clock], self._steps[self._since_clock :]
        coming = [step for step in steps if isinstance(step, _Shown)] + self._coming
        self._coming = []
        self._begin()
        for step in settled:
            if isinstance(step, _Shown):
                self._install(step)
            else:
                self.add(step)
        self._since_clock, self._last, self._coming = len(settled), None, coming
        for step in steps:
            if isinstance(step, Measured) and (fixation := keep(step)):
                self.add(fixation)
        self.revised = True
