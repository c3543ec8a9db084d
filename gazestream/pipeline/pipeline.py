"""From a log of samples and commands to events. No I/O and no clock: the log alone decides the output."""

import math
from collections import deque
from collections.abc import Callable

from gazestream.core.events import (
    Blink,
    Event,
    FixationStart,
    LayoutUpdated,
    Saccade,
    TrialResult,
    TrialStarted,
)
from gazestream.core.inputs import (
    Break,
    Command,
    Deadline,
    End,
    Entry,
    Fixation,
    LayoutUpdate,
    Note,
    Resume,
    Source,
    TrialEnd,
    TrialStart,
)
from gazestream.core.samples import Floats, Ints, Samples, Screen, to_s
from gazestream.core.settings import Settings
from gazestream.detection import Detector, Kind, make_detector
from gazestream.pipeline.agenda import HISTORY_US, Agenda
from gazestream.pipeline.history import DUE, FOREVER, JUMPED, NEVER, History
from gazestream.pipeline.quality import INTERRUPTED, Accuracy, Meter, exclusion
from gazestream.pipeline.trial import Measured, Trial
from gazestream.relevance.model import load_model, shipped_document
from gazestream.sr.participants import Participants


class Pipeline:
    """Serves live use, replay, `analyze` and training.

    With `live` off it makes only fixation ends and trial events, which is all that files need.
    """

    def __init__(self, settings: Settings = Settings(), live: bool = True) -> None:
        self.settings = settings
        self.screen = Screen()
        self.history = History()
        self.trial: Trial | None = None
        self.recent: deque[Measured] = deque()
        """The fixations that a late `trial.start` may still claim."""
        self.on_gaze: Callable[[Ints, Floats, Floats], None] | None = None
        """Is shown the merged samples before the detector is."""
        self.on_trial: Callable[[Trial], None] | None = None
        """Is shown each trial as it closes."""
        self._live = live
        self._model = load_model(settings.model or shipped_document())
        self._participants = Participants(settings)
        self.agenda = Agenda(self._participants.check)
        self._accuracy = Accuracy()
        self._meter = Meter(self.history, NEVER)
        self._detector: Detector | None = None
        self._open: Measured | None = None
        self._sampled = True
        self._announced: Command | None = None
        self._events: list[Event] = []

    def feed(self, entry: Entry) -> list[Event]:
        """Take the next entry of the log. One that is refused raises, and changes nothing."""
        events = self._events = []
        if isinstance(entry, Samples):
            self._samples(entry)
        else:
            self._note(entry)
        return events

    def _samples(self, samples: Samples) -> None:
        history, agenda = self.history, self.agenda
        if self._detector is None:
            self._detector = make_detector(self.settings.detector, self.screen.px_per_deg)
        done, total = 0, len(samples.t_us)
        while done < total:
            before = history.count
            done, why = history.append(samples, done, agenda.due_us)
            if history.count > before:
                t_us, x_px, y_px = history.latest(history.count - before)
                if self.on_gaze:
                    self.on_gaze(t_us, x_px, y_px)
                if before == history.first:
                    self._meter.resume(int(t_us[0]))
                for kind, start_us, end_us, detected_us in self._detector.feed(t_us, x_px, y_px):
                    self._mark(kind, start_us, end_us, detected_us)
            if why == JUMPED:
                self._break(new_clock=True)
            elif why == DUE or agenda.due_us <= history.newest_us:
                self._apply(max(agenda.due_us, history.newest_us))

    def _note(self, note: Note) -> None:
        if isinstance(note, Fixation):
            self._row(note)
        elif isinstance(note, Source):
            self._break(new_clock=False)
            self.screen, self._detector = note.screen, None
            self.history.set_screen(note.screen)
        elif isinstance(note, Break):
            self._break(note.new_clock)
        elif isinstance(note, Deadline):
            self._apply(note.t_us)
        elif isinstance(note, Resume):
            self._participants.resume(note.participant, note.trials)
        elif isinstance(note, End):
            self._break(new_clock=False)
            if self.trial:
                last_us = self.recent[-1].end_us if self.recent else NEVER
                start_us = self.trial.start.t_us if self.history.newest_us == NEVER else self.trial.from_us
                self._note(TrialEnd(max(self.history.newest_us, last_us, start_us), INTERRUPTED))
                self._apply(FOREVER)
        else:
            self.agenda.accept(note, self.history.newest_us)
            self._apply(self.history.newest_us if self._sampled else FOREVER)

    def _break(self, new_clock: bool) -> None:
        if self._detector:
            for kind, start_us, end_us, detected_us in self._detector.flush():
                self._mark(kind, start_us, end_us, detected_us, truncated=True)
        self._apply(FOREVER)
        if new_clock:
            self.recent.clear()
            self.agenda.new_clock()
            self._meter.new_clock()
            if self.trial:
                self.trial.new_clock()
        self.history.restart(new_clock)

    # Fixations, saccades and blinks

    def _mark(self, kind: int, start_us: int, end_us: int, detected_us: int, truncated: bool = False) -> None:
        measure = self.history.measure
        if kind == Kind.FIXATION_START:
            self._open = Measured(start_us, end_us, detected_us, FOREVER, math.nan, math.nan)
            if self._live:
                self._start_fixation(start_us, detected_us, *measure(start_us, end_us)[:2])
        elif kind == Kind.FIXATION_END:
            if self._open:  # Otherwise a trial's end has cut it already.
                confirmed_us, self._open = self._open.confirmed_us, None
                measures = measure(start_us, end_us)
                fixation = Measured(start_us, end_us, confirmed_us, detected_us, *measures, truncated)
                self._end_fixation(fixation, self._trial_at(start_us))
        elif self._live:
            trial = self._trial_at(start_us)
            head = trial.start.trial if trial else None, to_s(start_us), to_s(end_us), to_s(detected_us)
            if kind == Kind.BLINK:
                self._events.append(Blink(*head))
            else:
                origin, landing = measure(start_us, start_us)[:2], measure(end_us, end_us)[:2]
                length_px = math.dist(origin, landing)
                self._events.append(
                    Saccade(*head, origin, landing, length_px, self.screen.degrees(length_px))
                )

    def _row(self, row: Fixation) -> None:
        """A table's fixation belongs to the trial that its row names, whatever the times say."""
        self._sampled = False
        self._apply(FOREVER)
        if self._live:
            self._start_fixation(row.start_us, row.start_us, row.x_px, row.y_px)
        fixation = Measured(row.start_us, row.end_us, row.start_us, row.end_us, row.x_px, row.y_px)
        self._end_fixation(fixation, self.trial)

    def _trial_at(self, t_us: int) -> Trial | None:
        return self.trial if self.trial and t_us >= self.trial.from_us else None

    def _start_fixation(self, start_us: int, detected_us: int, x_px: float, y_px: float) -> None:
        if trial := self._trial_at(start_us):
            self._events.append(trial.peek(start_us, detected_us, x_px, y_px))
        else:
            self._events.append(FixationStart(None, to_s(start_us), to_s(detected_us), x_px, y_px))

    def _end_fixation(self, fixation: Measured, trial: Trial | None) -> None:
        self.recent.append(fixation)
        while self.recent[0].end_us < fixation.end_us - HISTORY_US:
            self.recent.popleft()
        if trial is None:
            self._events.append(fixation.event())
            return
        visits = len(trial.successor.scanpath)
        event = trial.add(fixation)
        self._events.append(event)
        if self._live:
            self._report(trial, len(trial.successor.scanpath) > visits, event.sentence is not None)

    def _report(self, trial: Trial, sr: bool = True, relevance: bool = True) -> None:
        estimates = trial.sr() if sr else None, trial.relevance() if relevance else None
        self._events += filter(None, estimates)

    def _cut(self, fixation: Measured, t_us: int) -> Measured | None:
        """A fixation as it stood at `t_us`, or None if it was not yet known to be one."""
        if fixation.confirmed_us > t_us or not (middle := self.history.middle(fixation.start_us, t_us)):
            return None
        x_px, y_px, end_us = middle
        rest = self.history.measure(fixation.start_us, end_us)[2:]
        return Measured(fixation.start_us, end_us, fixation.confirmed_us, t_us, x_px, y_px, *rest, True)

    # Commands

    def _apply(self, until_us: int) -> None:
        """Carry out the commands due by `until_us`, and announce the next: it need not wait to be shown."""
        while command := self.agenda.next:
            if command is not self._announced:
                self._announce(command)
            if self.agenda.due_us > until_us:
                return
            self.agenda.pop()
            self._announced = None
            if isinstance(command, TrialStart):
                self._start_trial(command)
            elif isinstance(command, LayoutUpdate):
                self._update_layout(command)
            elif isinstance(command, TrialEnd):
                self._end_trial(command)
            else:
                self._events.append(self._accuracy.measure(command, self.history, self.screen))

    def _announce(self, command: Command) -> None:
        self._announced = command
        if isinstance(command, TrialStart):
            facts = command.participant, command.item, command.practice, command.layout
            self._events.append(TrialStarted(command.trial, to_s(command.t_us), *facts))
            self.trial = Trial(command, self.settings, self._model)
        elif isinstance(command, LayoutUpdate) and self.trial:
            self._events.append(LayoutUpdated(self.trial.start.trial, to_s(command.t_us), command.layout))

    def _start_trial(self, start: TrialStart) -> None:
        assert self.trial
        self._meter = Meter(self.history, start.t_us)
        self._accuracy.meet(start.participant)
        for fixation in self.recent if self._sampled else ():
            if fixation.start_us >= start.t_us:
                self.trial.add(fixation)
                self.trial.revised = True
        if self.trial.revised and self._live:
            self._report(self.trial)

    def _update_layout(self, update: LayoutUpdate) -> None:
        assert self.trial
        if self.trial.show(update.t_us, update.layout) and self._live:
            self._report(self.trial)

    def _end_trial(self, end: TrialEnd) -> None:
        assert self.trial
        trial, start, t_us = self.trial, self.trial.start, end.t_us
        if self._sampled:
            trial.rewind(t_us, lambda fixation: self._cut(fixation, t_us))
        if self._open and self._trial_at(self._open.start_us) and (cut := self._cut(self._open, t_us)):
            self._open = None
            self._end_fixation(cut, trial)
        self.trial = None

        reason = end.reason or self.settings.end_reason
        relevance = trial.finish(t_us, reason)
        quality = self._meter.quality(trial, t_us, self.screen, self._accuracy.px, self._sampled)
        excluded = exclusion(trial, end, quality)
        areas, scanpath = trial.successor.areas, list(trial.successor.scanpath)
        mean = None
        if start.participant is not None and areas:
            mean = self._participants.add(start.participant, start.trial, areas, scanpath, excluded)
        if relevance and self._live:
            self._events.append(relevance)
        self._events.append(
            TrialResult(
                trial=start.trial,
                participant=start.participant,
                item=start.item,
                start_s=to_s(t_us - self._meter.duration_us(t_us)),
                end_s=to_s(t_us),
                reason=reason,
                correct=end.correct,
                labels=end.labels,
                excluded=excluded,
                scanpath=scanpath,
                sr=trial.sr(),
                relevance=relevance,
                quality=quality,
                participant_sr=mean,
            )
        )
        if self.on_trial:
            self.on_trial(trial)
