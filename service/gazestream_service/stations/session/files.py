"""Watches over a station's files until they are safe on disk, and says when the operator must act."""

import math
from pathlib import Path

from gazestream.core.errors import ServiceError
from gazestream.core.inputs import Review
from gazestream.recordings.xdf.file import RecordingFile
from gazestream_service.protocol import Alarm
from gazestream_service.stations.session.journal import add_review

LOW_DISK_MINUTES = 60
_MOVED_ALARM_S = 10.0
_RATE_STEP_S = 2.0
_CLOSING_PATIENCE_S = 2.0


class Files:
    """The latest file is the one that is being recorded."""

    def __init__(self) -> None:
        self._files: list[RecordingFile] = []
        self._moved_s, self._moved = -math.inf, ""
        self._measured: tuple[RecordingFile, float, int] | None = None
        self._bytes_per_s = 0.0
        self._minutes_left = math.inf

    def add(self, file: RecordingFile) -> None:
        self._files.append(file)

    def tell_moved(self, now_s: float, with_trials: bool) -> None:
        kept = ", with the trials that no copy can have" if with_trials else ""
        self._moved_s = now_s
        self._moved = (
            f"The recording was moved or deleted. It goes on in a new file{kept}. "
            "Participants' means count only the trials that are still in the folder."
        )

    def observe(self, now_s: float) -> None:
        self._files = [file for file in self._files if not file.done]
        if not self._files:
            self._minutes_left = math.inf
            return
        file = self._files[-1]
        if self._measured and self._measured[0] is file:
            _, then_s, size = self._measured
            if now_s - then_s < _RATE_STEP_S:
                return
            rate = (file.position.size - size) / (now_s - then_s)
            # A pause in the gaze must not make the disk seem larger.
            self._bytes_per_s += (rate - self._bytes_per_s) * (0.5 if rate > self._bytes_per_s else 0.01)
            if self._bytes_per_s and file.free_bytes is not None:
                self._minutes_left = file.free_bytes / self._bytes_per_s / 60
        self._measured = file, now_s, file.position.size

    def alarms(self, now_s: float) -> list[Alarm]:
        if problem := next((file.problem for file in self._files if file.problem and not file.gone), None):
            outlook = (
                "" if any(file.lost for file in self._files) else "; data wait in memory until you make room"
            )
            return [Alarm("recording", f"Not recording: {problem}{outlook}.")]
        alarms = []
        if now_s - self._moved_s < _MOVED_ALARM_S:
            alarms.append(Alarm("recording", self._moved))
        if self._minutes_left < LOW_DISK_MINUTES:
            minutes = int(self._minutes_left if self._minutes_left < 10 else self._minutes_left // 5 * 5)
            room = f"about {minutes} more minutes" if minutes > 1 else "a minute or so"
            alarms.append(Alarm("disk", f"The disk has room for {room} of recording. Make room now."))
        return alarms

    def add_review(self, recording: Path, simulated: bool, review: Review) -> None:
        """To a file that is closed, or about to be."""
        for file in self._files:
            if file.path == recording:
                file.join(_CLOSING_PATIENCE_S)
                if not file.done:
                    raise ServiceError(f"{recording.name} is still being written; try again")
        try:
            add_review(recording, simulated, review)
        except OSError as error:
            raise ServiceError(f"cannot add the review to {recording.name}: {error.strerror}") from None

    def finish(self) -> list[str]:
        """Wait for the files, which have all been closed. The newest is first, as the others wait for it."""
        files, self._files = self._files, []
        return [loss for file in reversed(files) if (loss := file.finish())]
