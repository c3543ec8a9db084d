"""A station's pipelines and recordings. It begins a new pair whenever the participant changes."""

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from numpy.typing import NDArray
from pylsl import local_clock

from gazestream.core.errors import ServiceError, TrialError
from gazestream.core.events import Event
from gazestream.core.inputs import (
    Break,
    Calibration,
    Command,
    Deadline,
    DriftCheck,
    End,
    Note,
    Resume,
    Review,
    Silence,
    Source,
    Suspect,
    Target,
    TrialStart,
)
from gazestream.core.samples import Floats, Ints, Samples
from gazestream.core.settings import Settings
from gazestream.lsl.channels import ChannelMap
from gazestream.lsl.description import Description
from gazestream.pipeline.configuration import resolve
from gazestream.pipeline.history import FOREVER
from gazestream.pipeline.pipeline import Pipeline
from gazestream.recordings import xdf_format as xdf
from gazestream.recordings.xdf_disk import safe_name
from gazestream.recordings.xdf_log import Validated
from gazestream.recordings.xdf_recorder import Connection
from gazestream_service.options import StationOptions
from gazestream_service.protocol import Alarm
from gazestream_service.stations import session_journal
from gazestream_service.stations.session_files import Files
from gazestream_service.stations.session_journal import SAME_VISIT_S, Journal
from gazestream_service.stations.session_recording import Remembered, SittingRecording, entries_of
from gazestream_service.stations.session_sitting import Sitting

log = logging.getLogger("gazestream")

_CUT_S = 0.3


class Session:
    """Only the station's thread calls it. `publish` pushes an event and returns its JSON, unnumbered.

    `pipeline` is replaced with each new file, so that the file alone gives the answers that were served.
    """

    def __init__(
        self,
        options: StationOptions,
        journal: Journal,
        name: Callable[[], str | None],
        publish: Callable[[Event], bytes],
        on_gaze: Callable[[Ints, Floats, Floats], None] | None = None,
    ) -> None:
        self.real = False
        """Whether the latest stream was a tracker's, which is expected back, rather than a replay."""
        self.simulated = False
        self.client_trial: TrialStart | None = None
        """The latest trial that a client started."""
        self.sample_count = 0
        self._options, self._journal, self._name = options, journal, name
        self._publish, self._on_gaze = publish, on_gaze
        self._settings = resolve(None, options.choices)
        self._files = Files()
        self._connected = False
        self._next_stream = xdf.FIRST_GAZE_STREAM
        self._raw: tuple[NDArray[Any], Floats] | None = None
        self._inherited: Validated | None = None
        self._trial_at_s = math.inf
        self._cut_s = 0.0
        self._finishing: list[Sitting] = []
        """Earlier participants whose last trial still waits for its samples."""
        self._publishing: Sitting | None = None
        self._sitting = self._idle_sitting()

    @property
    def pipeline(self) -> Pipeline:
        return self._sitting.pipeline

    @property
    def file_name(self) -> str | None:
        path = self._sitting.recording and self._sitting.recording.file.path
        return path.name if path else None

    def alarms(self) -> list[Alarm]:
        return self._files.alarms(local_clock())

    # The stream

    def connect(
        self, description: Description, channels: ChannelMap, settings: Settings | None = None
    ) -> None:
        """A tracker carries the session on. A replay has its own, unless a client's trial waits for it."""
        replay = "replay" in description.facts
        simulated = replay or "simulated" in description.facts
        has_gaze = self.pipeline.history.count > 0
        if self.pipeline.open_trial:
            anew = has_gaze and simulated != self.simulated
        else:
            anew = replay or simulated != self.simulated
        if anew:
            self._end(settings if replay else None)
        if replay or (not self.real and has_gaze):
            self.note(Break(new_clock=True))
        self.real, self.simulated, self._connected = not replay, simulated, True
        self.note(Source(channels.screen))
        sitting = self._sitting
        self._label(sitting)
        if recording := sitting.recording:
            recording.cut()
            recording.recorder.connection = Connection.of(self._next_stream, description, channels)
            self._next_stream += 1
            sitting.cut()
            if not replay and not self.sample_count:
                self._inherited = self._journal.validation(self._name(), simulated, recording.file.path)
                self._inherit()

    def disconnect(self) -> None:
        if self._connected:
            self._connected = False
            if self.real or (self.client_trial and self.pipeline.open_trial):
                self.note(Break())
            else:
                self._end()

    def clock_offset(self, t_s: float, offset_s: float) -> None:
        if self._sitting.recording:
            self._sitting.recording.recorder.clock_offset(t_s, offset_s)

    def raw(self, values: NDArray[Any], stamps_s: Floats) -> None:
        """The tracker's own rows. The samples that are made of them follow."""
        if self._raw:
            self._record_raw(self._sitting, FOREVER)
        self._raw = values, stamps_s

    def samples(self, samples: Samples) -> None:
        self.sample_count += len(samples.t_us)
        if self._finishing:
            samples = self._share(samples)
            if not len(samples):
                return
        self._record_raw(self._sitting, len(samples.t_us))
        self._sitting.samples(samples)

    def _record_raw(self, sitting: Sitting, rows: int) -> None:
        raw, self._raw = self._raw, None
        if raw and sitting.recording:
            values, stamps_s = raw
            if rows < len(stamps_s):
                self._raw = values[rows:], stamps_s[rows:]
                values, stamps_s = values[:rows], stamps_s[:rows]
            sitting.recording.recorder.raw(values, stamps_s)

    def _share(self, samples: Samples) -> Samples:
        """Give earlier participants the samples up to their last trial's end, and return the rest."""
        for sitting in self._finishing:
            later = samples.t_us > sitting.latest_us
            theirs = int(later.argmax()) if later.any() else len(samples)
            if theirs:
                self._record_raw(sitting, theirs)
                sitting.samples(samples[:theirs])
                samples = samples[theirs:]
            if len(samples):
                sitting.note(Silence(sitting.latest_us))
        self._settle()
        return samples

    # Commands

    def note(
        self, note: Note, until_s: float = math.inf, *, participant: str | None = None, scripted: bool = False
    ) -> Future[bytes]:
        """Raises if the note is refused. A trial's end and a point are answered once the samples reach them.

        At `until_s` they are answered without. `participant` is a point's. `scripted` notes are a replay's.
        """
        if isinstance(note, Break | Source | Silence | Suspect):
            for sitting in self._finishing:
                sitting.note(note)
            self._settle()
        self._start_recording()
        if scripted:
            return self._sitting.note(note, until_s, scripted)
        if isinstance(note, TrialStart):
            return self._start_trial(note)
        if isinstance(note, Review):
            return self._review(note)
        if isinstance(note, Target | DriftCheck) and participant is not None and not self.pipeline.open_trial:
            self._seat(participant, note.start_us)
        return self._sitting.note(note, until_s, named=participant is not None)

    def _start_trial(self, start: TrialStart) -> Future[bytes]:
        if not self.pipeline.open_trial:
            long_ago = start.study is None and time.time() - self._trial_at_s > SAME_VISIT_S
            earlier = self._sitting.resumed.values()
            erased = not all(
                path.exists() for path in {trial.recording for past in earlier for trial in past}
            )
            self._seat(start.participant, start.t_us, anew=long_ago or erased)
            self._resume(start)
        answer = self._sitting.note(start)
        self.client_trial, self._trial_at_s = start, time.time()
        sitting = self._sitting
        sitting.validated_for = start.participant or sitting.validated_for
        if sitting.recording:
            sitting.trial_ids.add(start.trial_id)
            sitting.record_validation()
        return answer

    def _resume(self, start: TrialStart) -> None:
        sitting, participant = self._sitting, start.participant
        if participant is None or (participant, start.study) in sitting.resumed:
            return
        past = self._journal.past(participant, start.study, self.simulated)
        past = [earlier for earlier in past if (earlier.trial.trial_id or "") not in sitting.trial_ids]
        sitting.resumed[participant, start.study] = past
        if past:
            log.info("Participant %r carries on from %d earlier trials.", participant, len(past))
            resume = Resume(participant, [earlier.trial for earlier in past], start.study)
            sitting.feed_privately([resume, *(earlier.review for earlier in past if earlier.review)])

    def _review(self, review: Review) -> Future[bytes]:
        """A review goes in the file that has its trial, and in no other participant's."""
        current = self._sitting
        for sitting in (current, *self._finishing):
            if sitting.recording is None or review.trial_id in sitting.trial_ids:
                if sitting.recording:
                    sitting.recording.recorder.lines.append(
                        session_journal.review_line(review, self.simulated)
                    )
                answer = sitting.note(review)
                sitting.keep()
                return answer
        if found := self._journal.recording_of(review.trial_id):
            self._files.add_review(*found, review)
        elif self.real:
            raise TrialError(
                f"the recording of trial {review.trial!r} is no longer in its folder", "no_trial"
            )
        if review.participant == current.participant:
            current.feed_privately([review])
        answer = Future()
        answer.set_result(self._publish(session_journal.reviewed(review)))
        return answer

    def expire(self, now_s: float) -> None:
        """Hurry the commands whose time is up. Without a stream, they are carried out for good."""
        for sitting in (*self._finishing, self._sitting):
            if sitting.held is None and (due := [w.t_us for w in sitting.unanswered if w.until_s <= now_s]):
                sitting.note(Deadline(max(due)) if self._connected else Silence(max(due)))
        self._settle()

    def pushed(self, kind: str, sent: bytes) -> None:
        """Record a message as clients were sent it."""
        if recording := (self._publishing or self._sitting).recording:
            recording.recorder.message(local_clock(), kind, sent)

    def tick(self, now_s: float) -> None:
        self.expire(now_s)
        if (recording := self._sitting.recording) and recording.file.gone:
            self._replace_file(recording)
        if now_s - self._cut_s >= _CUT_S:
            self._cut_s = now_s
            self._record_raw(self._sitting, FOREVER)
            for sitting in (*self._finishing, self._sitting):
                sitting.cut()
            self._files.observe(now_s)

    # From one file to the next

    def _seat(self, participant: str | None, from_us: int, anew: bool = False) -> None:
        """Make the present file this participant's, or begin one that is."""
        old = self._sitting
        if anew or (old.claimed and old.recording and participant != old.participant):
            same = participant is None or (old.participant or old.validated_for) in (None, participant)
            old.cut()
            blocks = old.recording.since_seam() if old.recording and not old.endings else []
            if old.recording and blocks:
                self._carry_on(participant, blocks, from_us, same)
                assert self._sitting.recording
                old.recording.close(self._sitting.recording, blocks[0])
            else:
                self._begin(participant, old.standing().notes, None if same else Calibration())
                self._finishing.append(old)
                self._sitting.held = []
                self._settle()
        sitting = self._sitting
        if not sitting.claimed:
            sitting.participant, sitting.claimed = participant, True
            self._label(sitting)
        self._inherit()

    def _carry_on(self, participant: str | None, blocks: list[Remembered], from_us: int, same: bool) -> None:
        """Begin a file with the last blocks of the old one, and bring a new pipeline to their end."""
        old, first = self._sitting, blocks[0]
        assert old.recording
        assert first.standing
        moved = [remembered.block for remembered in blocks if remembered.movable]
        entries = list(entries_of(moved))
        calibration = (
            None if same else Calibration() if first is old.recording.seam else first.standing.newcomer
        )
        self._begin(participant, first.standing.notes, calibration, first.block.connection)
        sitting = self._sitting
        assert sitting.recording
        commands = [entry for entry in (*first.standing.notes, *entries) if isinstance(entry, Command)]
        for command in commands:
            from_us = min(
                from_us, command.start_us if isinstance(command, Target | DriftCheck) else command.t_us
            )
        sitting.catch_up(old.recording.samples_before(first, from_us), moved, entries)
        sitting.take_over(old)
        sitting.pipeline.on_gaze = self._on_gaze

    def _replace_file(self, recording: SittingRecording) -> None:
        """The file was moved or deleted. The new one gets the trial under way, and what was not written."""
        old = self._sitting
        self._files.tell_moved(local_clock())
        recording.cut()
        blocks = max(recording.since_seam(), recording.unwritten(), key=len)
        if not blocks[0].standing:
            self.restart()
            return
        # Between trials, the new file has nothing of the participant's, who may have asked to be erased.
        theirs = old.in_trial or blocks[0].position.size < recording.seam.position.size
        participant = old.participant if theirs else None
        self._carry_on(participant, blocks, FOREVER, same=theirs)
        recording.file.close()
        sitting = self._sitting
        sitting.participant, sitting.claimed = participant, theirs and old.claimed
        if not theirs:
            self._inherited = Validated(None, self.simulated, old.validated_for, old.calibration())
        elif self.client_trial:
            sitting.keep()
            self._resume(self.client_trial)

    def _inherit(self) -> None:
        """After a restart, the validation holds on if the participant is the same and has no new one."""
        sitting, inherited = self._sitting, self._inherited
        if inherited and sitting.claimed:
            self._inherited = None
            own = sitting.calibration()
            if inherited.participant in (None, sitting.participant) and not own.errors_px:
                correction_px = (
                    own.correction_px if any(own.correction_px) else inherited.calibration.correction_px
                )
                if (calibration := Calibration(inherited.calibration.errors_px, correction_px)) != own:
                    sitting.feed(calibration)
                sitting.validated_for = sitting.participant or inherited.participant
                sitting.record_validation()

    def _begin(
        self,
        participant: str | None,
        notes: list[Note],
        calibration: Calibration | None = None,
        connection: Connection | None = None,
    ) -> None:
        old = self._sitting.recording
        self._sitting = sitting = Sitting(Pipeline(self._settings), None, self._tell)
        sitting.participant = participant
        if calibration is not None:
            notes = [calibration if isinstance(note, Calibration) else note for note in notes]
        self._start_recording(connection or (old.recorder.connection if old else None), notes)
        sitting.pipeline.on_gaze = None if connection else self._on_gaze

    def _idle_sitting(self) -> Sitting:
        """One that gets a file only when something happens."""
        sitting = Sitting(Pipeline(self._settings), None, self._tell)
        sitting.pipeline.on_gaze = self._on_gaze
        sitting.feed(Source(self._options.screen))
        return sitting

    def _start_recording(self, connection: Connection | None = None, notes: list[Note] | None = None) -> None:
        sitting, folder = self._sitting, self._options.record
        if folder and not sitting.recording:
            sitting.recording = SittingRecording(folder, self._label(sitting), self._settings, connection)
            self._files.add(sitting.recording.file)
            sitting.begin([Source(self._options.screen)] if notes is None else notes)
        elif notes:
            sitting.begin(notes)

    def _label(self, sitting: Sitting) -> str:
        sitting.stream, sitting.simulated = self._name(), self.simulated
        names = (name for name in (sitting.participant, sitting.stream or "gaze") if name is not None)
        label = "_".join(map(safe_name, names))
        if sitting.recording and not sitting.has_results:
            sitting.recording.file.label = label
        return label

    def _tell(self, sitting: Sitting, event: Event) -> bytes:
        self._publishing = sitting
        try:
            return self._publish(event)
        finally:
            self._publishing = None

    def _settle(self) -> None:
        """Close the files of earlier participants that have their last result, and let the next be heard."""
        if not self._finishing:
            return
        for sitting in (*self._finishing, self._sitting):
            sitting.release()
            if sitting is not self._sitting and not sitting.pipeline.waiting:
                self._finishing.remove(sitting)
                sitting.close()
            if sitting.unanswered:
                return

    # Ending

    def _end(self, settings: Settings | None = None) -> None:
        sittings = *self._finishing, self._sitting
        self._record_raw(self._sitting, FOREVER)
        self._finishing = []
        for sitting in sittings:
            try:
                sitting.release()
                sitting.note(End(), scripted=True)
            except Exception:
                log.exception("The last trial could not be ended.")
            for wait in sitting.unanswered:
                wait.answer.set_exception(
                    ServiceError("the service met a fault; the gaze is in the recording")
                )
            sitting.close()
        self._settings = resolve(settings, self._options.choices)
        self._sitting = self._idle_sitting()
        self.client_trial = self._inherited = None
        self.sample_count = 0

    def restart(self) -> None:
        """Go on after a fault, with a new pipeline and file. The open trial ends as interrupted."""
        old, settings, count = self._sitting, self._settings, self.sample_count
        inherited = None
        with suppress(Exception):
            inherited = Validated(None, self.simulated, old.validated_for, old.calibration())
        self._end(settings)
        connection = old.recording.recorder.connection if old.recording else None
        self._start_recording(connection, [Source(old.pipeline.screen)])
        self._inherited, self.sample_count = inherited, count

    def close(self) -> list[str]:
        """End the open trial, and wait for every file. Returns a sentence for each that has lost data."""
        self._end()
        return self._files.finish()

    def salvage(self) -> list[str]:
        """Like `close`, from another thread, for a station that is stuck inside its pipeline."""
        for sitting in (*self._finishing, self._sitting):
            sitting.close()
        return self._files.finish()
