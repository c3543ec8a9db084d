"""Goes from one sitting to the next, when the participant changes or the file is taken away."""

import logging
import time
from collections.abc import Callable

from pylsl import local_clock

from gazestream.core.errors import ServiceError
from gazestream.core.events import Event
from gazestream.core.inputs import Calibration, End, Note, Resume, Source
from gazestream.core.samples import Floats, Ints
from gazestream.core.settings import Settings
from gazestream.pipeline.configuration import resolve
from gazestream.pipeline.history import NEVER
from gazestream.pipeline.pipeline import Pipeline
from gazestream.recordings.xdf.disk import safe_name
from gazestream.recordings.xdf.recorder import Connection
from gazestream_service.options import StationOptions
from gazestream_service.stations.session.files import Files
from gazestream_service.stations.session.journal import VALIDATION_LASTS_S, Journal
from gazestream_service.stations.session.recording import Remembered, SittingRecording
from gazestream_service.stations.session.sitting import Sitting

log = logging.getLogger("gazestream")

_LEAD_IN_US = 100_000
"""A file has this much gaze from before its first trial, or a resting eye would seem to have just landed."""


class Succession:
    """`current` gets the commands. Those in `finishing` have ended, but a trial still waits for samples."""

    def __init__(
        self,
        options: StationOptions,
        journal: Journal,
        name: Callable[[], str | None],
        publish: Callable[[Sitting, Event], bytes],
        on_gaze: Callable[[Ints, Floats, Floats], None] | None,
    ) -> None:
        self.settings = resolve(None, options.choices)
        self.simulated = False
        self.files = Files()
        self.finishing: list[Sitting] = []
        self._options, self._name, self._publish, self._on_gaze = options, name, publish, on_gaze
        self._journal = journal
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
            blocks = old.recording.for_newcomer() if old.recording and not old.endings else []
            if old.recording and blocks:
                self._carry_on(participant, blocks, from_us, same)
                old.recording.close(self.current.recording, blocks[0])
            else:
                notes = old.standing().notes
                self._begin(notes if same else _with_calibration(notes, Calibration()), participant)
                self.open_file(old.connection)
                self.finishing.append(old)
                self.current.held, self.current.from_us = [], from_us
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
                self._finish(sitting)
            if sitting.unanswered:
                return

    def _finish(self, sitting: Sitting) -> None:
        """Those that began while it waited get its last gaze and, if it was theirs, its last results."""
        later = self.all[self.all.index(sitting) + 1 :]
        self.finishing.remove(sitting)
        sitting.close()
        for again in later:
            if again.participant == sitting.participant:
                for study in again.studies:
                    self._add_earlier_trials(again, study)
        if sitting.recording and later[0].pipeline.history.newest_us == NEVER:
            later[0].lead_in(sitting.recording.samples_since(later[0].from_us - _LEAD_IN_US))

    def resume(self, study: str | None) -> None:
        """Let the participant's mean carry on from the recordings that are in the folder now."""
        if study not in self.current.studies:
            self.current.studies.add(study)
            self._add_earlier_trials(self.current, study)

    def _add_earlier_trials(self, sitting: Sitting, study: str | None) -> None:
        participant = sitting.participant
        if participant is None or not sitting.recording:
            return
        known = {*filter(None, sitting.trial_ids), *sitting.resumed}
        past = self._journal.past(participant, study, self.simulated)
        if past := [earlier for earlier in past if earlier.trial.trial_id not in known]:
            log.info("Participant %r carries on from %d earlier trials.", participant, len(past))
            sitting.resumed |= {earlier.trial.trial_id for earlier in past}
            sitting.resumed_from |= {earlier.recording for earlier in past}
            resume = Resume(participant, [earlier.trial for earlier in past], study)
            sitting.feed_privately([resume, *(earlier.review for earlier in past if earlier.review)])

    def replace_file(self) -> None:
        """The file was moved or deleted. The new one gets the trial under way, and what no copy can have."""
        old, recording = self.current, self.current.recording
        assert recording
        recording.cut()
        blocks = max(recording.since_seam(), recording.unsaved(recording.file.saved), key=len)
        kept = any(remembered.block.lines for remembered in blocks)
        self.files.tell_moved(local_clock(), kept)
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
            sitting.record_validation_privately()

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
        else:
            self.current.lead_in(recording.samples_since(from_us - _LEAD_IN_US, before=blocks[0]))
        self.current.catch_up([remembered.block for remembered in blocks[start:] if remembered.movable])
        self.current.take_over(old)

    def _begin(self, notes: list[Note], participant: str | None = None) -> None:
        pipeline = Pipeline(self.settings)
        pipeline.on_gaze = self._on_gaze
        self.current = Sitting(pipeline, self._publish, notes, recorded=self._options.record is not None)
        self.current.participant = participant


def _with_calibration(notes: list[Note], calibration: Calibration) -> list[Note]:
    return [calibration if isinstance(note, Calibration) else note for note in notes]
