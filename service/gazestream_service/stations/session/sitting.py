"""One participant's pipeline and recording. Whatever goes into the one goes into the other, in that order."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray
from pylsl import local_clock

from gazestream.core.errors import GazestreamError
from gazestream.core.events import Drift, Event, TrialResult, Validation, encode
from gazestream.core.inputs import (
    Break,
    Calibration,
    Command,
    DriftCheck,
    Entry,
    Marker,
    Note,
    Review,
    Target,
    TrialEnd,
    TrialStart,
    Unwatch,
)
from gazestream.core.samples import Floats, Samples
from gazestream.pipeline.history import NEVER
from gazestream.pipeline.pipeline import Pipeline
from gazestream.recordings.xdf.log import Validated
from gazestream.recordings.xdf.recorder import Block, Connection
from gazestream_service.stations.session import journal
from gazestream_service.stations.session.recording import SittingRecording, Standing, entries_of

Rows: TypeAlias = tuple[NDArray[Any], Floats]
"""A tracker's own values and stamps."""

_WRITE_PATIENCE_S = 0.5
_AFTERWORD_S = 10.0
"""For this long after a trial, a marker belongs to its participant."""
_MAX_REVIEWABLE = 2000
_NEWCOMER = ""
"""No participant has this name."""


class Wait(NamedTuple):
    """A command that a client waits for. From `until_s` on, it is hurried as far as `t_us`."""

    answer: Future[bytes]
    until_s: float
    t_us: int


class Ending(NamedTuple):
    """A trial that has been ended and has no final result yet. `later` is what has come since."""

    key: tuple[str | None, str]
    wait: Wait
    scripted: bool
    later: list[Note]


class Sitting:
    """Lasts as long as the participant stays the same and the file stays in its place.

    `participant` is None until one is named, and `claimed` once a client has run a trial or named one.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        publish: Callable[["Sitting", Event], bytes],
        standing: Iterable[Note],
        recorded: bool,
    ) -> None:
        self.pipeline = pipeline
        self.recorded = recorded
        self.recording: SittingRecording | None = None
        self.before_file: list[Note] = []
        """The notes so far, until something happens that is worth a file."""
        self.participant: str | None = None
        self.claimed = False
        self.validated_for: str | None = None
        """Whose the validation in force is. A new one goes to whoever is named next."""
        self.stream: str | None = None
        self.simulated = False
        self.has_results = False
        self.trial_ids: deque[str | None] = deque(maxlen=_MAX_REVIEWABLE)
        self.studies: set[str | None] = set()
        """Those in which the participant's mean has been carried on."""
        self.resumed: set[str | None] = set()
        """The ids of the earlier trials that it was carried on from."""
        self.resumed_from: set[Path] = set()
        self.endings: deque[Ending] = deque()
        self.points: deque[Wait] = deque()
        self.from_us = NEVER
        """When it begins, if that is while the last participant's trial waits for samples."""
        self.latest_us = NEVER
        """The time of the last command that waits for samples."""
        self.held: list[Event] | None = None
        """Events that wait for the last participant's result."""
        self._publish = publish
        self._validating = self._named_point = False
        self._ended_s = -math.inf
        for note in standing:  # Clients have been told of these already.
            with suppress(GazestreamError):
                self.feed(note)

    @property
    def connection(self) -> Connection | None:
        return self.recording.recorder.connection if self.recording else None

    # Beginning

    def record(self, recording: SittingRecording) -> None:
        self.recording = recording
        recording.stand(Standing([]), seam=True)
        while self.before_file:
            recording.recorder.note(self.before_file.pop(0))
        self.cut()

    def pass_over(self, blocks: list[Block], standing: list[Note]) -> None:
        """Record blocks without analysing them, which would hold up the first trial.

        The notes after them make a reader's pipeline forget those blocks too.
        """
        assert self.recording
        self.recording.pass_on(blocks)
        for note in (Break(new_clock=True), Unwatch(NEVER), *standing):
            with suppress(GazestreamError):
                self.feed(note)
        self.recording.cut()

    def lead_in(self, earlier: list[Samples]) -> None:
        """Take gaze that is in another file too. Clients hear only of what it means for a waiting trial."""
        assert self.recording
        self.recording.cut()
        for samples in earlier:
            self.recording.recorder.samples(samples)
            self.recording.cut()
            events = self._feed_again(samples)
            if self.in_trial or self.points:
                self._deliver(events)

    def _feed_again(self, entry: Entry) -> list[Event]:
        """Clients have had this gaze."""
        on_gaze, self.pipeline.on_gaze = self.pipeline.on_gaze, None
        try:
            return self.pipeline.feed(entry)
        finally:
            self.pipeline.on_gaze = on_gaze

    def catch_up(self, blocks: list[Block]) -> None:
        """Take over blocks of another file."""
        assert self.recording
        for block in blocks:
            self.recording.append(block)
            self.recording.recorder.connection = block.connection
        for entry in entries_of(blocks):
            with suppress(GazestreamError):
                self._feed_again(entry)
            if isinstance(entry, TrialStart):
                self.trial_ids.append(entry.trial_id)
        if self.pipeline.open_trial:
            self.trial_ids.append(self.pipeline.open_trial.trial_id)
        self.has_results = any(block.lines for block in blocks)

    def take_over(self, old: "Sitting") -> None:
        """The clients that wait for the old pipeline get their answers from this one."""
        self.points, self.endings, self.latest_us, self.held = (
            old.points,
            old.endings,
            old.latest_us,
            old.held,
        )
        self.validated_for = old.validated_for

    def close(self) -> None:
        if self.recording:
            self.recording.close()

    # Feeding

    def samples(self, samples: Samples, rows: Rows | None) -> None:
        """The pipeline comes first, as clients get their gaze from within it."""
        try:
            events = self.pipeline.feed(samples)
        finally:
            if self.recording:
                self.recording.recorder.samples(samples)
                if rows:
                    self.recording.recorder.raw(*rows)
        if events:
            self._deliver(events)

    def note(
        self, note: Note, until_s: float = math.inf, scripted: bool = False, named: bool = False
    ) -> Future[bytes]:
        """Raises if the note is refused. The future is done at once, unless the answer needs samples.

        A `named` point is known to be this participant's.
        """
        trial = self.pipeline.open_trial
        events = self.feed(note)
        answer: Future[bytes] = Future()
        answer.set_running_or_notify_cancel()  # A client that leaves cannot take a command back.
        if isinstance(note, Command):
            self.latest_us = max(self.latest_us, note.t_us) if self.pipeline.waiting else NEVER
        if isinstance(note, Command | Marker) and self.endings:
            self.endings[-1].later.append(note)
        wait = Wait(answer, until_s, self.latest_us)
        if isinstance(note, TrialEnd) and trial:
            self.endings.append(Ending((trial.trial_id, trial.trial), wait, scripted, []))
        elif isinstance(note, Target | DriftCheck):
            self.points.append(wait)
            self._validating, self._named_point = True, named
            if self.recording:
                self.recording.validation_begins(anew=isinstance(note, Target) and note.first)
        else:
            answer.set_result(b"{}")
        if isinstance(note, TrialStart) and not scripted:
            self._record_start(note)
        self._deliver(events)
        if isinstance(note, Marker) and not self._validating and local_clock() - self._ended_s < _AFTERWORD_S:
            self.keep()
        return answer

    def feed(self, note: Note) -> list[Event]:
        """Record a note and then feed it, so that one that makes the pipeline fail is in the file."""
        if self.recording is None:
            events = self.pipeline.feed(note)
            if self.recorded:
                self.before_file.append(note)
            return events
        recorder = self.recording.recorder
        recorder.note(note)
        try:
            return self.pipeline.feed(note)
        except GazestreamError:
            recorder.refused()
            raise
        except BaseException:
            recorder.failed()
            raise

    def feed_privately(self, notes: Iterable[Note]) -> None:
        """Feed notes about earlier trials. They go in no later file, as those may be erased by then."""
        self.cut()
        for note in notes:
            self.feed(note)
        if self.recording:
            self.recording.cut(movable=False)

    def review(self, review: Review) -> Future[bytes]:
        """Of one of this sitting's trials. It stays in this file, even if the next person has come."""
        self.cut()
        if self.recording:
            self.recording.recorder.lines.append(journal.review_line(review, self.simulated))
            self.has_results = True
        answer = self.note(review)
        if self.recording:
            trial = self.pipeline.open_trial
            self.recording.cut(movable=trial is not None and trial.trial_id == review.trial_id)
        return answer

    @property
    def unanswered(self) -> list[Wait]:
        waits = (*self.points, *(ending.wait for ending in self.endings))
        return [wait for wait in waits if not wait.answer.done()]

    @property
    def between_trials(self) -> bool:
        return not (self.pipeline.open_trial or self.pipeline.waiting)

    @property
    def in_trial(self) -> bool:
        return bool(self.pipeline.open_trial or self.endings)

    def release(self) -> None:
        """Tell the events that were held back."""
        held, self.held = self.held, None
        self._deliver(held or [])

    def _deliver(self, events: list[Event]) -> None:
        if self.held is not None:
            self.held += events
            return
        later, answered = None, False
        for event in events:
            if isinstance(event, TrialResult):
                since = self._finish_trial(event)
                later = later if event.partial else since
            elif isinstance(event, Validation | Drift):
                if isinstance(event, Validation):
                    self.validated_for = self.participant if self._named_point else None
                self.record_validation_privately()
                answered = True
                self._write_now()
                if self.points:
                    self.points.popleft().answer.set_result(encode(event))
            else:
                self._publish(self, event)
        if later is not None and self.recording:
            self.recording.cut()
            self.recording.stand(self.standing(later), seam=True)
        elif answered and self._named_point:
            self.keep()

    def _finish_trial(self, result: TrialResult) -> list[Note]:
        """Write, publish and answer, in that order. Returns the commands that have come since its end."""
        key = result.trial_id, result.trial
        ending = next((ending for ending in self.endings if ending.key == key), None)
        by_client = not ending.scripted if ending else result.trial_id in self.trial_ids
        if self.recording and by_client and not result.partial:
            self.recording.recorder.lines.append(journal.result_line(result, self.stream, self.simulated))
            self.has_results = True
        self._write_now()
        body = self._publish(self, result)
        if ending and not ending.wait.answer.done():
            ending.wait.answer.set_result(body)
        if result.partial:
            return []
        self._validating, self._ended_s = False, local_clock()
        later = [note for waiting in self.endings for note in waiting.later]
        if ending:
            self.endings.remove(ending)
        return later

    # The recording

    def standing(self, commands: Iterable[Note] = ()) -> Standing:
        notes = [*self.pipeline.carry_over(), *commands]
        return Standing(notes, self.calibration(_NEWCOMER), self.pipeline.history.newest_us)

    def calibration(self, participant: str | None = None) -> Calibration:
        return next(note for note in self.pipeline.carry_over(participant) if isinstance(note, Calibration))

    def _record_start(self, start: TrialStart) -> None:
        """At once, so that a crash in the trial's first moment leaves a trace of it."""
        self.validated_for = start.participant or self.validated_for
        if self.recording:
            self.trial_ids.append(start.trial_id)
            self.record_validation()
            self.recording.cut()

    def record_validation(self) -> None:
        if self.recording:
            validated = Validated(self.stream, self.simulated, self.validated_for, self.calibration())
            self.recording.recorder.validated = validated

    def record_validation_privately(self) -> None:
        """It names this participant, while the point itself may go on to the next one's file."""
        if self.recording:
            self.recording.cut()
            self.record_validation()
            self.recording.cut(movable=self.validated_for is None)

    def cut(self) -> None:
        if self.recording:
            self.recording.cut()
            if self.between_trials:
                self.recording.stand(self.standing())

    def keep(self) -> None:
        """All that has come so far is this participant's."""
        if self.recording and self.between_trials:
            self.recording.cut()
            self.recording.stand(self.standing(), seam=True)

    def _write_now(self) -> None:
        if self.recording:
            self.recording.cut()
            self.recording.file.wait_until_written(_WRITE_PATIENCE_S)
