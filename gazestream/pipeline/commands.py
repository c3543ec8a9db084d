"""Carries out the commands: runs the trials, validations, drift checks and watches."""

from collections import deque

from msgspec.structs import replace

from gazestream.core.events import Event, LayoutUpdated, MarkerEvent, TrialStarted, Trigger
from gazestream.core.inputs import (
    Command,
    DriftCheck,
    LayoutUpdate,
    Target,
    TrialEnd,
    TrialStart,
    Unwatch,
    Watch,
)
from gazestream.core.samples import Screen, to_s, to_us
from gazestream.core.settings import Settings
from gazestream.pipeline.analyses import Analyses
from gazestream.pipeline.calibration import Calibrating
from gazestream.pipeline.eye import Eye
from gazestream.pipeline.history import FOREVER, NEVER, History
from gazestream.pipeline.quality import INTERRUPTED, Meter
from gazestream.pipeline.results import Overrule, Results
from gazestream.pipeline.schedule import Rules, Schedule, Waiting
from gazestream.pipeline.trial import TrialState
from gazestream.pipeline.watches import Watches

_LAYOUTS_KEPT_US = 2_000_000  # Longer than any detector takes to know of a fixation's start.


class Commands:
    """A command is told to clients as it comes, and carried out when the samples reach its time."""

    def __init__(
        self, settings: Settings, history: History, eye: Eye, analyses: Analyses, overrule: Overrule | None
    ) -> None:
        self.rules = Rules(analyses.check)
        self.schedule = Schedule()
        self.watches = Watches(history)
        self.calibrating = Calibrating(history)
        self.results = Results(settings.end_reason, overrule)
        self.due_us = FOREVER
        """The time of the last sample before something is to be done."""
        self.sampled = True
        """False among the rows of a fixation table, where no command waits."""
        self.latest: TrialState | None = None
        """The trial that is open once every waiting command has been applied."""
        self.closed: deque[TrialState] = deque()
        self._settings, self._history, self._eye, self._analyses = settings, history, eye, analyses
        self._meter: Meter | None = None  # Set once the samples have reached the trial's start.

    def accept(self, command: Command) -> None:
        """Queue a command, or raise and change nothing."""
        command = self.rules.admit(command, self._history.newest_us)
        self.watches.expect(command, in_trial=self.latest is not None)
        if isinstance(command, TrialStart):
            self.latest = TrialState(command, self._settings, self._analyses)
        self.schedule.add(Waiting(command, self.latest))
        if isinstance(command, TrialEnd):
            self.latest = None
        self.apply(self._history.newest_us if self.sampled else FOREVER)
        while self.schedule.overfull:
            command, trial = self.schedule.next or (command, None)
            self.apply(self.schedule.due_us)
            if trial and isinstance(command, LayoutUpdate):
                trial.forget_layouts(command.t_us, unseen=True)

    def reach(self, t_us: int, next_us: int = NEVER) -> None:
        """All samples up to `t_us` are in. `next_us` is the time of the next, if that is known."""
        if (trial := self._eye.trial) and self._meter and trial.block_due_us <= t_us:
            next_us = min(next_us, self.schedule.due_us + 1)
            self._emit(*trial.take_samples(self._history, trial.block_due_us, next_us))
        self.apply(t_us)

    def apply(self, until_us: int) -> None:
        """Carry out the commands that are due by `until_us`."""
        self._announce()
        while self.schedule.next and self.schedule.due_us <= until_us:
            self._carry_out(*self.schedule.pop())
            self._announce()
        trial = self._eye.trial
        self.due_us = min(self.schedule.due_us, trial.block_due_us if trial and self._meter else FOREVER)

    def hurry(self, until_us: int) -> None:
        """Answer the commands up to `until_us` from the samples that there are. A trial goes on waiting."""
        schedule = self.schedule
        while schedule.untold and schedule.untold[0].command.t_us <= until_us:
            command, trial = schedule.untold[0]
            if trial and isinstance(command, TrialEnd):
                if self._analyses.live:
                    self._finish(trial, command, partial=True)
                schedule.told.append(schedule.untold.popleft())
            else:
                self._carry_out(*schedule.pop(untold=True))
            self._announce()
        self.apply(self._history.newest_us)

    def doubt(self, cause: str) -> None:
        waiting = (trial for _, trial in (*self.schedule.told, *self.schedule.untold))
        for trial in filter(None, (self._eye.trial, *waiting)):
            trial.doubt = cause

    def interrupt(self) -> None:
        """End the open trial where the input ended."""
        if trial := self._eye.trial:
            start_us = trial.start.t_us if self._history.newest_us == NEVER else trial.from_us
            self.accept(TrialEnd(max(self._history.newest_us, trial.last_us, start_us), INTERRUPTED))
            self.apply(FOREVER)

    def trial_name(self, t_us: int) -> str | None:
        """The trial that a moment falls in, as far as is known."""
        if self.latest and t_us >= self.latest.from_us:
            return self.latest.start.trial
        ends = (w for w in (*self.schedule.told, *self.schedule.untold) if isinstance(w.command, TrialEnd))
        return next((t.start.trial for end, t in ends if t and t.from_us <= t_us <= end.t_us), None)

    def fire(self, trigger: Trigger) -> None:
        self.record(replace(trigger, trial=self._eye.trial_name(to_us(trigger.t_s))))

    def record(self, moment: MarkerEvent | Trigger) -> None:
        self.results.note(moment, in_trial=self._eye.trial is not None)
        self._emit(moment)

    # The stream

    def set_screen(self, screen: Screen) -> None:
        changed, self._eye.screen = screen != self._eye.screen, screen
        self.watches.set_screen(screen)
        if changed and self._eye.trial and not self._eye.trial.fixations:
            self._eye.trial.begin(screen)

    def new_clock(self) -> None:
        """Call before the history forgets the old clock. `resume` follows with the new clock's first time."""
        trial = self._eye.trial
        self.results.new_clock(trial)
        if trial and self._meter:
            self._give_last_samples(trial, self._history.newest_us, self._eye.events)
            self._meter.new_clock()
            trial.new_clock()
        self._eye.recent.clear()
        self.rules.new_clock()
        self.watches.new_clock()
        self.due_us = FOREVER

    def resume(self, t_us: int) -> None:
        if self._eye.trial and self._meter:
            self._meter.resume(t_us)
            self._eye.trial.resume(t_us)
            self.due_us = min(self.schedule.due_us, self._eye.trial.block_due_us)

    # Telling and doing

    def _emit(self, *events: Event) -> None:
        self._eye.events.extend(events)

    def _announce(self) -> None:
        """Tell of the commands that need no answer, as far as the first that does."""
        schedule, eye = self.schedule, self._eye
        while True:
            if eye.trial is None and schedule.next and (trial := schedule.next.trial):
                trial.begin(eye.screen)
                eye.trial = trial
            if not schedule.untold or isinstance(schedule.untold[0].command, TrialEnd | Target | DriftCheck):
                return
            command, trial = waiting = schedule.untold.popleft()
            schedule.told.append(waiting)
            if isinstance(command, TrialStart):
                facts = command.participant, command.item, command.practice, command.layout, command.variables
                self._emit(
                    TrialStarted(command.trial, to_s(command.t_us), *facts, command.study, command.trial_id)
                )
            elif trial and isinstance(command, LayoutUpdate):
                self._emit(LayoutUpdated(trial.start.trial, to_s(command.t_us), command.layout))
                if trial.show(command.t_us, command.layout) and self._analyses.live:
                    self._emit(*trial.analyses.messages())
            if trial is eye.trial and isinstance(command, TrialStart | LayoutUpdate):
                eye.tell_resting(command.t_us, self._history.newest_us)

    def _carry_out(self, command: Command, trial: TrialState | None) -> None:
        eye, history = self._eye, self._history
        if isinstance(command, Target):
            self._emit(self.calibrating.validate(command, eye.screen))
        elif isinstance(command, DriftCheck):
            self._emit(drift := self.calibrating.check_drift(command, eye.screen))
            eye.tell_resting(history.newest_us, history.newest_us, moved=drift.applied)
        elif isinstance(command, Watch):
            for trigger in self.watches.add(command, in_trial=trial is not None):
                self.fire(trigger)
        elif isinstance(command, Unwatch):
            self.watches.remove(command)
        elif isinstance(command, TrialEnd):
            assert trial
            self._finish(trial, command, partial=False)
            self.watches.remove(command)
            self.closed.append(trial)
            eye.trial = self._meter = None
        else:
            assert trial
            if isinstance(command, TrialStart):
                self._start(trial)
            self.watches.show(command.layout)
            eye.tell_resting(command.t_us, history.newest_us)
            if self.sampled:
                trial.forget_layouts(min(history.newest_us - _LAYOUTS_KEPT_US, eye.open_since_us()))

    def _start(self, trial: TrialState) -> None:
        """A start that comes late claims the fixations and samples since its time."""
        history, start_us = self._history, trial.start.t_us
        self._meter = Meter(history, start_us)
        self.calibrating.start_trial(trial.start.participant)
        claimed = []
        for fixation in reversed(self._eye.recent):
            if fixation.end_us < start_us:
                break
            claimed.append(fixation)
        for fixation in reversed(claimed):
            while trial.block_due_us < min(fixation.detected_us, history.newest_us):
                trial.take_samples(history, trial.block_due_us)
            if fixation.start_us < start_us:
                trial.add_under_way(fixation)
            elif self.sampled:
                trial.add(fixation)
                trial.revised = True
        if trial.revised and self._analyses.live:
            self._emit(*trial.analyses.messages())
        while trial.block_due_us <= history.newest_us:
            self._emit(*trial.take_samples(history, trial.block_due_us))

    def _finish(self, trial: TrialState, end: TrialEnd, partial: bool) -> None:
        eye, history = self._eye, self._history
        meter = self._meter if self._meter and trial is eye.trial else Meter(history, trial.start.t_us)
        if partial:
            trial = trial.copy(eye.screen)
        if self.sampled and self._settings.detector != "tracker":
            trial.rewind(end.t_us, history)
        eye.cut(trial, end.t_us, for_good=not partial)
        self._give_last_samples(trial, end.t_us, [] if partial else eye.events)
        trial.finish(end.t_us)
        quality = meter.quality(trial, end.t_us, eye.screen, self.calibrating.accuracy_px, self.sampled)
        self._emit(*self.results.finish(trial, end, quality, meter.start_us(end.t_us), partial))

    def _give_last_samples(self, trial: TrialState, end_us: int, events: list[Event]) -> None:
        if trial.block_due_us != FOREVER:
            events += trial.take_samples(self._history, min(end_us, trial.block_due_us))
