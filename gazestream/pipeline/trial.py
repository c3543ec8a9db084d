"""One trial as it runs: puts its fixations on the layout, and feeds its analyses."""

import copy
import math
from collections.abc import Callable
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from gazestream.core.events import Event, FixationEnd
from gazestream.core.inputs import TrialStart
from gazestream.core.layout import Layout
from gazestream.core.samples import Floats, Ints, Screen, to_s
from gazestream.core.settings import Settings
from gazestream.pipeline.analyses import Analyses, TrialAnalyses
from gazestream.pipeline.dwell import clipped, stays_of
from gazestream.pipeline.fixation import Measured, Where
from gazestream.pipeline.history import FOREVER, NEVER, History
from gazestream.pipeline.places import Places, Shown

BLOCK_US = 50_000
"""Analyses get samples in blocks on this grid, so that how the samples arrived makes no difference."""


class _Block(Struct, frozen=True, gc=False):
    until_us: int
    columns: tuple[Ints, Floats, Floats, Floats]


class _UnderWay(Struct, frozen=True, gc=False):
    """A fixation that began before the trial. It counts toward dwell, and not toward the scanpath."""

    fixation: Measured


class TrialState:
    """A trial's fixations, `stays` and analyses. A fixation falls on the layout in force at its start.

    The trial keeps its steps, so that it can be worked out again when a command comes too late for them.
    """

    analyses: TrialAnalyses
    _places: Places

    def __init__(self, start: TrialStart, settings: Settings, analyses: Analyses) -> None:
        self.start = start
        self.from_us = start.t_us
        """Fixations that start from here on are the trial's."""
        self.block_due_us = start.t_us + BLOCK_US - 1 if analyses.want_samples else FOREVER
        """The last moment of the block of samples that the analyses get next."""
        self.revised = False
        """Whether `fixations` may differ from the events that were pushed."""
        self.doubt: str | None = None
        """Why the trial must be excluded, whatever its gaze looks like."""
        self.fixations: list[FixationEnd] = []
        self.has_areas = False
        self._settings, self._analyses = settings, analyses
        self._first = Shown(start.t_us, start.layout)
        self._shown = [self._first]  # The recent layouts, and those still to come.
        self._blind_us = NEVER
        self._steps: list[Measured | _UnderWay | Shown | _Block] = []
        self._stays: list[list[FixationEnd]] = []  # For each fixation among the steps.
        self._since_clock = 0
        self._last: Measured | None = None
        self._preview: Places | None = None

    def begin(self, screen: Screen) -> None:
        """Start the analyses. That waits until the trial before has ended, since they may build on it."""
        self._screen = screen
        self._redo()

    @property
    def layouts(self) -> list[tuple[float, Layout]]:
        """The layouts that fixations started on, and the first and last."""
        return [(to_s(s.t_us), s.layout) for s in (self._first, *self._steps) if isinstance(s, Shown)]

    @property
    def stays(self) -> list[FixationEnd]:
        """Each stretch of a fixation on one place. All but a fixation's own beginning are `resting`."""
        return [stay for stays in self._stays for stay in stays]

    @property
    def scanpath(self) -> list[str]:
        names = [fixation.aoi for fixation in self.fixations if fixation.aoi is not None]
        return names if self._settings.keep_repeats else [name for name, _ in groupby(names)]

    @property
    def precision_px(self) -> float | None:
        measured = [step for step in self._steps if isinstance(step, Measured)]
        steps = sum(fixation.steps for fixation in measured)
        return math.sqrt(sum(fixation.squared_steps for fixation in measured) / steps) if steps else None

    @property
    def last_us(self) -> int:
        """The end of the latest fixation."""
        return self._last.end_us if self._last else NEVER

    def off_layout(self, latest: int = 0) -> float | None:
        """The share of the fixations, or of the `latest` so many, that are on no AOI and no word."""
        fixations = self.fixations[-latest:]
        if not self.has_areas or len(fixations) < max(latest, 1):
            return None
        return sum(f.aoi is None and f.sentence is None for f in fixations) / len(fixations)

    # Layouts

    def show(self, t_us: int, layout: Layout) -> bool:
        """Change the layout from `t_us` on. Returns whether that changed fixations already placed."""
        self._shown.append(Shown(t_us, layout))
        late = bool(self._steps) and self.last_us >= t_us
        if late:
            self._redo()
            self.revised = True
        return late

    def shown_at(self, t_us: int) -> Shown:
        return next((shown for shown in reversed(self._shown) if shown.t_us <= t_us), self._shown[0])

    def forget_layouts(self, before_us: int, unseen: bool = False) -> None:
        """Scrolling makes many. If their samples are `unseen` and do come, the trial is excluded."""
        while len(self._shown) > 1 and self._shown[1].t_us <= before_us:
            del self._shown[0]
            if unseen:
                self._blind_us = self._shown[0].t_us

    def advance(self, t_us: int) -> None:
        """Take up the layout of a fixation that starts at `t_us`, ahead of its end."""
        shown = self.shown_at(t_us)
        if shown is not self._places.shown and self._places.shown.t_us <= shown.t_us <= t_us:
            self._install(shown)

    def peek(self, shown: Shown, x_px: float, y_px: float) -> Where:
        """Where an open fixation falls on a layout, which may have come after its start."""
        if shown is self._places.shown:
            return self._places.find(x_px, y_px)
        self._preview = self._preview or self._places.fork()
        self._preview.show(shown)
        return self._preview.find(x_px, y_px)

    # Fixations and samples

    def add(self, fixation: Measured) -> list[Event]:
        """Take a fixation that started in the trial. Returns its event and the analyses' messages."""
        if fixation.start_us < self._blind_us:
            self.doubt = "late"
        self.advance(fixation.start_us)
        news = self._place(fixation)
        return [self.fixations[-1], *self.analyses.messages(news)] if news else [self.fixations[-1]]

    def add_under_way(self, fixation: Measured) -> None:
        """Take a fixation that started before the trial, if it lasted into it."""
        if fixation.end_us >= self.from_us:
            self._place_under_way(fixation)

    def take_samples(self, history: History, until_us: int, next_us: int = NEVER) -> list[Event]:
        """Give the analyses the next block, up to `until_us`. `next_us` is the next sample's time."""
        block = _Block(until_us, history.between(self.block_due_us - BLOCK_US + 1, until_us))
        self.block_due_us += BLOCK_US * max((next_us - self.block_due_us - 1) // BLOCK_US + 1, 1)
        return self.analyses.messages(self._give(block)) if len(block.columns[0]) else []

    # The end

    def new_clock(self) -> None:
        latest = self._shown[-1]
        if latest is not self._places.shown:
            self._install(latest)
        self._places.shown = Shown(NEVER, latest.layout)
        self._shown = [self._places.shown]
        self.from_us = self._blind_us = NEVER
        self.block_due_us = FOREVER
        self._since_clock = len(self._steps)
        self._last = None

    def resume(self, t_us: int) -> None:
        """The first sample of a new clock has come."""
        if self.block_due_us == FOREVER and self._analyses.want_samples:
            self.block_due_us = t_us + BLOCK_US - 1

    def rewind(self, t_us: int, history: History) -> None:
        """Undo what was added after `t_us`, and cut the fixation that was open then."""
        steps = self._steps[self._since_clock :]
        if any(_known_us(step) > t_us for step in steps[-3:]):
            if self.block_due_us != FOREVER:
                self.block_due_us -= BLOCK_US * ((self.block_due_us - t_us - 1) // BLOCK_US)
            self._redo(t_us, lambda fixation: fixation.cut(t_us, history))
            self.revised = True

    def finish(self, t_us: int) -> None:
        self.advance(t_us)
        if self._last and self._last.start_us < t_us < self._last.end_us:  # A file's own fixation.
            self._stays[-1] = clipped(self._stays[-1], t_us)

    def copy(self, screen: Screen) -> "TrialState":
        """The same trial with analyses of its own, which can be ended while this one goes on."""
        other = copy.copy(self)
        other._shown = list(self._shown)
        other.begin(screen)
        return other

    def _install(self, shown: Shown) -> None:
        self._steps.append(shown)
        self._places.show(shown)
        self.has_areas = self.has_areas or bool(shown.layout.aois or shown.layout.sentences)
        self.analyses.tell(lambda analysis: analysis.layout(shown.layout))

    def _place(self, fixation: Measured) -> list[str]:
        event = fixation.event(self.start.trial, self._places.find(fixation.x_px, fixation.y_px, learn=True))
        self.fixations.append(event)
        self._steps.append(fixation)
        self._share(event, fixation)
        return self.analyses.tell(lambda analysis: analysis.fixation(event))

    def _place_under_way(self, fixation: Measured) -> None:
        self._steps.append(_UnderWay(fixation))
        rest = replace(fixation, start_us=self.start.t_us)
        where = self._places.find(rest.x_px, rest.y_px)
        self._share(rest.event(self.start.trial, where, resting=True), rest)

    def _share(self, event: FixationEnd, fixation: Measured) -> None:
        since = self._places.shown
        changes = [s for s in self._shown if s is not since and since.t_us <= s.t_us <= fixation.end_us]
        self._stays.append(stays_of(event, fixation, changes, self._places))
        self._last, self._preview = fixation, None

    def _give(self, block: _Block) -> list[str]:
        self._steps.append(block)
        t_us, *columns = block.columns
        return self.analyses.tell(
            lambda analysis: analysis.samples(t_us / 1e6, *(column.copy() for column in columns)),
            samples=True,
        )

    def _redo(
        self, until_us: int = FOREVER, cut: Callable[[Measured], Measured | None] | None = None
    ) -> None:
        """Work the trial out from its steps, as far as they were known at `until_us`."""
        steps, old_stays, settled = self._steps, iter(self._stays), self._since_clock
        recent, self._shown = self._shown, []
        self._steps, self._stays, self.fixations = [], [], []
        self._last = self._preview = None
        self._places = Places(self._first, self._settings.lines, self._screen)
        self.has_areas = bool(self.start.layout.aois or self.start.layout.sentences)
        self.analyses = TrialAnalyses(self._analyses, self.start, self._screen)
        for step in steps[:settled]:
            self._repeat(step)
            if isinstance(step, Measured | _UnderWay):
                self._stays[-1] = next(old_stays)
        self._shown, self._last = recent, None
        if settled:
            self._places.shown = (
                recent[0] if recent[0].t_us == NEVER else Shown(NEVER, self._places.shown.layout)
            )

        for step in steps[settled:]:
            if isinstance(step, Shown | _Block):
                if _known_us(step) <= until_us:
                    self._repeat(step)
                continue
            stays = next(old_stays)
            fixation = step if isinstance(step, Measured) else step.fixation
            if cut and fixation.detected_us > until_us:
                if (shorter := cut(fixation)) is None:
                    continue
                fixation, stays = shorter, clipped(stays, until_us)
            if isinstance(step, _UnderWay):
                self.add_under_way(fixation)
            else:
                self.advance(fixation.start_us)
                self._place(fixation)
            if self._stays and max(fixation.start_us, self.from_us) < recent[0].t_us:
                self._stays[-1] = stays  # The layouts that split it are forgotten.

    def _repeat(self, step: Measured | _UnderWay | Shown | _Block) -> None:
        if isinstance(step, Measured):
            self._place(step)
        elif isinstance(step, _UnderWay):
            self._place_under_way(step.fixation)
        elif isinstance(step, _Block):
            self._give(step)
        elif step is not self._places.shown:
            self._install(step)


def _known_us(step: Measured | _UnderWay | Shown | _Block) -> int:
    if isinstance(step, Shown):
        return step.t_us
    if isinstance(step, _Block):
        return step.until_us
    return (step if isinstance(step, Measured) else step.fixation).detected_us
