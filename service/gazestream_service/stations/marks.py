"""What a station does with the markers of other LSL streams: records them, and runs trials by them."""

import logging
import uuid
from collections import deque

from msgspec.structs import replace
from pylsl import local_clock

from gazestream.core.errors import GazestreamError
from gazestream.core.inputs import Command, Marker, Note, Silence, TrialEnd, TrialStart
from gazestream.core.samples import to_us
from gazestream.recordings.messages.interpreter import Interpreter
from gazestream_service.stations.callers import CATCH_UP_S
from gazestream_service.stations.station import Station

log = logging.getLogger("gazestream")

_STARTED, _STOPPED = "RECORDING_STARTED", "RECORDING_STOPPED"
_SAME_STAMP_US = 2000  # Two inlets measure one clock's offset a little differently.
_EARLY_US = 10_000_000  # Markers wait this long for their station's gaze to connect.
_MOST_EARLY = 20_000


class RecordingStops:
    """An EyeLink is silent between trials, and its driver says so. A trial's end then need not wait."""

    def __init__(self, station: Station) -> None:
        self.started_us = 0
        self._station = station
        self._stopped_us: int | None = None
        self._pauses: deque[tuple[int, int]] = deque(maxlen=16)
        self._ended_trial: tuple[int, int] | None = None

    @property
    def stopped_us(self) -> int | None:
        """The time of the last sample, if it has come and the tracker has stopped since."""
        newest_us = self._station.session.pipeline.history.newest_us
        if self._stopped_us is None or abs(newest_us - self._stopped_us) > _SAME_STAMP_US:
            return None
        return newest_us

    def hear(self, marker: Marker) -> None:
        if marker.name == _STOPPED:
            self._stopped_us = marker.t_us
            self.settle()
        elif marker.name == _STARTED:
            if self._stopped_us is not None:
                self._pauses.append((self._stopped_us, marker.t_us))
            self._stopped_us, self.started_us = None, marker.t_us

    def last_recorded_us(self, t_us: int) -> int:
        """That time or, if the tracker was not recording then, when it had stopped."""
        for stopped_us, started_us in self._pauses:
            if stopped_us <= t_us < started_us:
                return stopped_us
        return min(t_us, self.stopped_us or t_us)

    def trial_ended(self, start_us: int, end_us: int) -> None:
        self._ended_trial = start_us, end_us

    def settle(self) -> None:
        """A trial that began after the stop still waits: a frozen driver may owe us its samples."""
        station = self._station
        if self._ended_trial is None or (stopped_us := self.stopped_us) is None:
            return
        start_us, end_us = self._ended_trial
        if start_us <= stopped_us and end_us <= station.timing.now_us(local_clock()):
            self._ended_trial = None
            station.note(Silence(end_us))


class Marks:
    """One station's share of the markers on LSL."""

    def __init__(self, station: Station, stops: RecordingStops) -> None:
        self._station, self._stops = station, stops
        options = station.options
        self._interpreter = Interpreter(
            options.marks, areas_folder=options.ias_folder, stream=options.trials_from
        )
        self._early: deque[Marker] = deque(maxlen=_MOST_EARLY)
        self._trial_id: str | None = None
        self._told: set[str] = set()

    def take(self, markers: list[Marker]) -> None:
        """A booth that is out of use gets none. Nor does a replay, which runs on another clock."""
        station = self._station
        if station.source is None and not (station.snapshot.in_use and station.open_trial):
            self._early += markers
            return
        recent_us = to_us(local_clock()) - _EARLY_US
        early = [marker for marker in self._early if marker.t_us > recent_us]
        self._early.clear()
        if station.session.real:
            for marker in early + markers:
                self._hear(replace(marker, t_us=marker.t_us + to_us(station.timing.ahead_s)))

    def tick(self, now_s: float) -> None:
        station = self._station
        if self._early and station.source:
            self.take([])
        if self._interpreter.trials:
            flowing = station.snapshot.status.state == "live" and self._stops.stopped_us is None
            gaze_since_us = self._stops.started_us if flowing else None
            self._run(self._interpreter.due(station.timing.now_us(now_s), gaze_since_us))
        trials = self._interpreter.trials
        station.silence_expected = bool(trials) and (trials[0].end_us or self._stops.stopped_us) is not None
        self._stops.settle()

    def finish(self) -> None:
        """Give out the trials whose end has been heard. An open one is left to end as interrupted."""
        trials = self._interpreter.trials
        if trials and trials[-1].end_us is not None:
            self._run(self._interpreter.finish(trials[-1].end_us))

    def _hear(self, marker: Marker) -> None:
        if marker.stream == self._station.options.trials_from:
            self._interpreter.screen = self._station.session.pipeline.screen
            for note in self._interpreter.read(marker.t_us, marker.name):
                self._note(note)
        else:
            self._note(marker)
        self._stops.hear(marker)

    def _run(self, commands: list[Command]) -> None:
        """A trial that was refused, or that a client has replaced, leaves the open one alone."""
        station = self._station
        for command in commands:
            running = station.open_trial
            if isinstance(command, TrialStart):
                self._trial_id = uuid.uuid4().hex
                self._note(replace(command, trial_id=self._trial_id))
            elif running and running.trial_id == self._trial_id:
                if isinstance(command, TrialEnd):
                    end_us = max(self._stops.last_recorded_us(command.t_us), running.t_us)
                    command = replace(command, t_us=end_us)
                    self._stops.trial_ended(running.t_us, end_us)
                self._note(command)
        if commands:
            for note in self._interpreter.notes():
                if (kind := note.partition(":")[0]) not in self._told:  # A count follows the colon.
                    log.warning("%s: %s", station, note)
                    self._told.add(kind)

    def _note(self, note: Note) -> None:
        try:
            self._station.note(note, local_clock() + CATCH_UP_S)
        except GazestreamError as error:
            log.warning("%s: a marker stream's message was refused: %s", self._station, error)
