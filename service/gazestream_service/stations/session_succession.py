"""Goes from one sitting to the next, when the participant changes or the file is taken away."""

import logging
import time
from collections.abc import Callable

from pylsl import local_clock

from gazestream.core.errors import ServiceError
from gazestream.core.events import Event
from gazestream.core.inputs import Calibration, End, Note, Source
from gazestream.core.samples import Floats, Ints
from gazestream.core.settings import Settings
from gazestream.pipeline.configuration import resolve
from gazestream.pipeline.pipeline import Pipeline
from gazestream.recordings.xdf_disk import safe_name
from gazestream.recordings.xdf_recorder import Connection
from gazestream_service.options import StationOptions
from gazestream_service.stations.session_files import Files
from gazestream_service.stations.session_journal import VALIDATION_LASTS_S
from gazestream_service.stations.session_recording import Remembered, SittingRecording
from gazestream_service.stations.session_sitting import Sitting

log = logging.getLogger("gazestream")


class Succession:
    """`current` gets the commands. Those in `finishing` have ended, but a trial still waits for samples."""

    def __init__(
        self,
        options: StationOptions,
        name: Callable[[], str | None],
        publish: Callable[[Sitting, Event], bytes],
        on_gaze: Callable[[Ints, Floats, Floats], None] | None,
    ) -> None:
        self.settings = resolve(None, options.choices)
        self.simulated = False
        self.files = Files()
        self.finishing: list[Sitting] = []
        self._options, self._name, self._publish, self._on_gaze = options, name, publish, on_gaze
        self._bequest: tuple[float, str | None, Calibration] | None = None
        self.current: Sitting
        self._begin([Source(options.screen)])

    @property
    def all(self) -> list[Sitting]:
        return [*self.finishing, self.current]

    def open_file(self, connection: Connection | None = None) -> None:
        """Give the current sitting its file, if it has none yet."""
        sitting, folder = self.current, self._options.record
        if folder and not sitting.recording:
            recording = SittingRecording(folder, self.label(), self.settings, connection)
            self.files.add(recording.file)
            sitting.record(recording)

    def label(self) -> str:
        """Name the file for the participant and the stream, as far as these are known."""
        sitting = self.current
        sitting.stream, sitting.simulated = self._name(), self.simulated
        names = (name for name in (sitting.participant, sitting.stream or "gaze") if name is not None)
        label = "_".join(map(safe_name, names))
        if sitting.recording and not sitting.has_results:
            sitting.recording.file.label = label
        return label

    def seat(self, participant: str | None, from_us: int, anew: bool = False, stranger: bool = False) -> None:
        """Make the current sitting this participant's, or begin one that is, for a command at `from_us`.

        `anew` begins one in any case. A `stranger` has the last participant's name, but is someone else.
        """
        old = self.current
        changed = old.recording is not None and participant != old.participant
        if old.claimed and (changed or anew or stranger):
            validated_for = old.participant or old.validated_for
            same = not stranger and (participant is None or validated_for in (None, participant))
            old.cut()
            blocks = old.recording.since_seam() if old.recording and not old.endings else []
            if old.recording and blocks:
                self._carry_on(participant, blocks, from_us, same)
                old.recording.close(self.current.recording, blocks[0])
            else:
                notes = old.standing().notes
                self._begin(notes if same else _with_calibration(notes, Calibration()), participant)
                self.open_file(old.connection)
                self.finishing.append(old)
                self.current.held = []
                self.settle()
        if not self.current.claimed:
            self.current.participant, self.current.claimed = participant, True
            self.label()
        self._inherit()

    def settle(self) -> None:
        """Close the sittings that have their last result, and let the next be heard."""
        for sitting in self.all if self.finishing else ():
            sitting.release()
            if sitting is not self.current and not sitting.pipeline.waiting:
                self.finishing.remove(sitting)
                sitting.close()
            if sitting.unanswered:
                return

    def replace_file(self) -> None:
        """The file was moved or deleted. The new one gets the trial under way, and what was not written."""
        old, recording = self.current, self.current.recording
        assert recording
        self.files.tell_moved(local_clock())
        recording.cut()
        blocks = max(recording.since_seam(), recording.unwritten(), key=len)
        if not blocks[0].standing:
            self.restart()
            return
        # Between trials, the new file has nothing of the participant's, who may have asked to be erased.
        theirs = old.in_trial or blocks[0].position.size < recording.seam.position.size
        self._carry_on(
            old.participant if theirs else None, blocks, old.pipeline.history.newest_us, same=theirs
        )
        recording.file.close()
        if theirs:
            self.current.claimed = old.claimed
            self.current.keep()
        else:
            self.bequeath(old.validated_for, old.calibration())

    def restart(self) -> None:
        """End every trial, and go on with the same stream."""
        old = self.current
        self.end(self.settings, screen=Source(old.pipeline.screen))
        if old.recording:
            self.open_file(old.connection)
        self.bequeath(old.validated_for, old.calibration())

    def end(self, settings: Settings | None = None, screen: Source | None = None) -> None:
        """End every trial and file. The next sitting has a replay's `settings`, or else the operator's."""
        sittings, self.finishing = self.all, []
        for sitting in sittings:
            try:
                sitting.release()
                sitting.note(End())
            except Exception:
                log.exception("The last trial could not be ended.")
            for wait in sitting.unanswered:
                wait.answer.set_exception(
                    ServiceError("the service met a fault; the gaze is in the recording")
                )
            sitting.close()
        self.settings, self._bequest = resolve(settings, self._options.choices), None
        self._begin([screen or Source(self._options.screen)])

    def bequeath(self, participant: str | None, calibration: Calibration) -> None:
        """Offer an earlier file's validation to its participant or, if it has none, to whoever comes next."""
        self._bequest = time.time() + VALIDATION_LASTS_S, participant, calibration
        self._inherit()

    def _inherit(self) -> None:
        sitting = self.current
        if self._bequest is None or not sitting.claimed:
            return
        (until_s, participant, calibration), self._bequest = self._bequest, None
        own = sitting.calibration()
        if participant in (None, sitting.participant) and not own.errors_px and time.time() < until_s:
            if any(own.correction_px):
                calibration = Calibration(calibration.errors_px, own.correction_px)
            if calibration != own:
                sitting.feed(calibration)
            sitting.validated_for = sitting.participant
            sitting.record_validation()

    def _carry_on(self, participant: str | None, blocks: list[Remembered], from_us: int, same: bool) -> None:
        """Begin a file with the last blocks of the old one, and bring a new pipeline to their end."""
        old, recording = self.current, self.current.recording
        assert recording

        def standing(remembered: Remembered) -> list[Note]:
            assert remembered.standing
            notes, newcomer, _ = remembered.standing
            is_fresh = recording.has_validation and remembered is not recording.seam
            return notes if same else _with_calibration(notes, newcomer if is_fresh else Calibration())

        self._begin(standing(blocks[0]), participant)
        self.open_file(blocks[0].block.connection)
        start, from_us = recording.needed(blocks, from_us)
        if passed := [remembered.block for remembered in blocks[:start] if remembered.movable]:
            self.current.pass_over(passed, standing(blocks[start]))
        earlier = [] if passed else recording.samples_before(blocks[0], from_us)
        self.current.catch_up(
            earlier, [remembered.block for remembered in blocks[start:] if remembered.movable]
        )
        self.current.take_over(old)

    def _begin(self, notes: list[Note], participant: str | None = None) -> None:
        pipeline = Pipeline(self.settings)
        pipeline.on_gaze = self._on_gaze
        self.current = Sitting(pipeline, self._publish, notes, recorded=self._options.record is not None)
        self.current.participant = participant


def _with_calibration(notes: list[Note], calibration: Calibration) -> list[Note]:
    return [calibration if isinstance(note, Calibration) else note for note in notes]
