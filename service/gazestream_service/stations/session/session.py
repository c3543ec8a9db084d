"""What a station hands its samples and commands to. It has them analysed, recorded and answered."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from numpy.typing import NDArray
from pylsl import local_clock

from gazestream.core.errors import TrialError
from gazestream.core.events import Event
from gazestream.core.inputs import (
    Break,
    Deadline,
    DriftCheck,
    Note,
    Review,
    Silence,
    Source,
    Suspect,
    Target,
    TrialStart,
    Unwatch,
    Watch,
)
from gazestream.core.samples import Floats, Ints, Samples
from gazestream.core.settings import Settings
from gazestream.lsl.channels import ChannelMap
from gazestream.lsl.description import Description
from gazestream.pipeline.pipeline import Pipeline
from gazestream.recordings.xdf.format import FIRST_GAZE_STREAM
from gazestream.recordings.xdf.recorder import Connection
from gazestream_service.options import StationOptions
from gazestream_service.protocol import Alarm
from gazestream_service.stations.session.journal import SAME_VISIT_S, Journal, reviewed
from gazestream_service.stations.session.sitting import Rows, Sitting
from gazestream_service.stations.session.succession import Succession

_CUT_S = 0.3
_MAX_NOTES_WITHOUT_FILE = 1000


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
        self.client_trial: TrialStart | None = None
        """The latest trial that a client started."""
        self.sample_count = 0
        self._journal, self._name, self._publish = journal, name, publish
        self._sittings = Succession(options, journal, name, self._publish_for, on_gaze)
        self._publishing: list[Sitting | None] = []
        """Whose message is being pushed. None is a participant whose file has been closed."""
        self._connected = False
        self._next_stream = FIRST_GAZE_STREAM
        self._raw: Rows | None = None
        self._trial_at_s = math.inf
        self._cut_s = 0.0

    @property
    def pipeline(self) -> Pipeline:
        return self._sittings.current.pipeline

    @property
    def simulated(self) -> bool:
        return self._sittings.simulated

    @property
    def file_name(self) -> str | None:
        recording = self._sittings.current.recording
        return recording.file.path.name if recording and recording.file.path else None

    def alarms(self) -> list[Alarm]:
        return self._sittings.files.alarms(local_clock())

    # The stream

    def connect(
        self, description: Description, channels: ChannelMap, settings: Settings | None = None
    ) -> None:
        """A tracker carries the session on. A replay has its own, unless a client's trial waits for it."""
        sittings = self._sittings
        replay = "replay" in description.facts
        simulated = replay or "simulated" in description.facts
        has_gaze = self.sample_count > 0
        if self.pipeline.open_trial:
            anew = has_gaze and simulated != self.simulated
        else:
            anew = settings is not None or (has_gaze and (replay or simulated != self.simulated))
        if anew:
            watches = [note for note in sittings.current.before_file if isinstance(note, Watch | Unwatch)]
            self._end(settings)
            for watch in watches:
                self.note(watch)
        was_replay = not self.real
        self.real, sittings.simulated, self._connected = not replay, simulated, True
        sittings.open_file()
        if replay or (has_gaze and was_replay):
            self.note(Break(new_clock=True))
        self.note(Source(channels.screen))
        sittings.label()
        sitting = sittings.current
        if recording := sitting.recording:
            recording.cut()
            recording.recorder.connection = Connection.of(self._next_stream, description, channels)
            self._next_stream += 1
            sitting.cut()
            is_first = not replay and not self.sample_count
            if is_first and (found := self._journal.validation(self._name(), simulated, recording.file.path)):
                sittings.bequeath(found.participant, found.calibration)

    def disconnect(self) -> None:
        if self._connected:
            self._connected = False
            if self.real or (self.client_trial and self.pipeline.open_trial):
                self.note(Break())
            else:
                self._end()

    def clock_offset(self, t_s: float, offset_s: float) -> None:
        if recording := self._sittings.current.recording:
            recording.recorder.clock_offset(t_s, offset_s)

    def raw(self, values: NDArray[Any], stamps_s: Floats) -> None:
        """The tracker's own rows. The samples that are made of them follow."""
        if self._raw:
            self._record_unused_rows()
        self._raw = values, stamps_s

    def samples(self, samples: Samples) -> None:
        sittings = self._sittings
        self.sample_count += len(samples.t_us)
        if sittings.finishing and not len(samples := self._share(samples)):
            return
        sittings.current.samples(samples, self._take_rows(len(samples.t_us)))

    def _take_rows(self, count: int) -> Rows | None:
        rows, self._raw = self._raw, None
        if rows is None or count >= len(rows[1]):
            return rows
        values, stamps_s = rows
        self._raw = values[count:], stamps_s[count:]
        return values[:count], stamps_s[:count]

    def _record_unused_rows(self) -> None:
        rows, self._raw = self._raw, None
        if rows and (recording := self._sittings.current.recording):
            recording.recorder.raw(*rows)

    def _share(self, samples: Samples) -> Samples:
        """Give earlier participants the samples up to their last trial's end, and return the rest."""
        sittings = self._sittings
        for sitting in list(sittings.finishing):
            if sitting not in sittings.finishing:
                continue
            later = samples.t_us > sitting.latest_us
            theirs = int(later.argmax()) if later.any() else len(samples)
            if theirs:
                sitting.samples(samples[:theirs], self._take_rows(theirs))
                samples = samples[theirs:]
            if len(samples):
                sitting.note(Silence(sitting.latest_us))
            sittings.settle()
        return samples

    # Commands

    def note(
        self, note: Note, until_s: float = math.inf, *, participant: str | None = None, scripted: bool = False
    ) -> Future[bytes]:
        """Raises if the note is refused. A trial's end and a point are answered once the samples reach them.

        At `until_s` they are answered without. `participant` is a point's. `scripted` notes are a replay's.
        """
        sittings = self._sittings
        is_news = isinstance(note, Break | Source | Silence | Suspect)
        if is_news:
            for sitting in sittings.finishing:
                sitting.note(note)
            sittings.settle()
        worth_a_file = not is_news and not isinstance(note, Watch | Unwatch | Review)
        if worth_a_file or len(sittings.current.before_file) > _MAX_NOTES_WITHOUT_FILE:
            sittings.open_file()
        if scripted:
            return sittings.current.note(note, until_s, scripted=True)
        if isinstance(note, TrialStart):
            return self._start_trial(note)
        if isinstance(note, Review):
            return self._review(note)
        if isinstance(note, Target | DriftCheck) and participant is not None and not self.pipeline.open_trial:
            sittings.seat(participant, note.start_us)
        return sittings.current.note(note, until_s, named=participant is not None)

    def _start_trial(self, start: TrialStart) -> Future[bytes]:
        sittings = self._sittings
        if not self.pipeline.open_trial:
            long_ago = start.study is None and time.time() - self._trial_at_s > SAME_VISIT_S
            erased = not all(path.exists() for path in sittings.current.resumed_from)
            sittings.seat(start.participant, start.t_us, anew=erased, stranger=long_ago)
            sittings.resume(start.study)
        answer = sittings.current.note(start)
        self.client_trial, self._trial_at_s = start, time.time()
        return answer

    def _review(self, review: Review) -> Future[bytes]:
        """A review goes in the file that has its trial, and in no other participant's."""
        for sitting in self._sittings.all:
            if not sitting.recorded or review.trial_id in sitting.trial_ids:
                return sitting.review(review)
        if found := self._journal.recording_of(review.trial_id):
            self._sittings.files.add_review(*found, review)
        elif self.real:
            raise TrialError(
                f"the recording of trial {review.trial!r} is no longer in its folder", "no_trial"
            )
        if review.participant == self._sittings.current.participant and self._sittings.current.claimed:
            self._sittings.current.feed_privately([review])
        answer: Future[bytes] = Future()
        answer.set_result(self._publish_for(None, reviewed(review)))
        return answer

    def expire(self, now_s: float) -> None:
        """Hurry the commands whose time is up. Without a stream, they are carried out for good."""
        for sitting in self._sittings.all:
            due_us = [wait.t_us for wait in sitting.unanswered if wait.until_s <= now_s]
            if due_us and sitting.held is None:
                sitting.note(Deadline(max(due_us)) if self._connected else Silence(max(due_us)))
        self._sittings.settle()

    # The recording

    def pushed(self, kind: str, sent: bytes) -> None:
        """Record a message as clients were sent it."""
        sitting = self._publishing[-1] if self._publishing else self._sittings.current
        if sitting and sitting.recording:
            sitting.recording.recorder.message(local_clock(), kind, sent)

    def _publish_for(self, sitting: Sitting | None, event: Event) -> bytes:
        self._publishing.append(sitting)
        try:
            return self._publish(event)
        finally:
            self._publishing.pop()

    def tick(self, now_s: float) -> None:
        """Call about ten times a second."""
        sittings = self._sittings
        self.expire(now_s)
        self._record_unused_rows()
        if (recording := sittings.current.recording) and recording.file.gone:
            sittings.replace_file()
            if sittings.current.claimed and self.client_trial:
                sittings.resume(self.client_trial.study)
        if now_s - self._cut_s >= _CUT_S:
            self._cut_s = now_s
            for sitting in sittings.all:
                sitting.cut()
            sittings.files.observe(now_s)

    # Ending

    def _end(self, settings: Settings | None = None) -> None:
        self._record_unused_rows()
        self._sittings.end(settings)
        self.client_trial, self.sample_count = None, 0

    def restart(self) -> None:
        """Go on after a fault, with a new pipeline and file. The open trial ends as interrupted."""
        self._record_unused_rows()
        self._sittings.restart()

    def close(self) -> list[str]:
        """End the open trial, and wait for every file. Returns a sentence for each that has lost data."""
        self._end()
        return self._sittings.files.finish()

    def salvage(self) -> list[str]:
        """Like `close`, from another thread, for a station that is stuck inside its pipeline."""
        for sitting in self._sittings.all:
            sitting.close()
        return self._sittings.files.finish()
