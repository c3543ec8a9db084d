"""What the recordings in a folder say about earlier sessions: results, reviews and validations.

The results lie beside each recording, one a line, and count for as long as the recording is there.
Simulated gaze is kept apart from real gaze.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace
from pylsl import local_clock

from gazestream.core.events import TrialResult, TrialReviewed, encode
from gazestream.core.inputs import PastTrial, Review, TrialStart
from gazestream.core.samples import to_s
from gazestream.recordings.xdf import earlier as xdf_earlier
from gazestream.recordings.xdf.log import Validated

log = logging.getLogger("gazestream")

SUFFIXES = {False: ".trials.jsonl", True: ".simulated-trials.jsonl"}
SAME_VISIT_S = 12 * 3600
"""Without a study, a name means the same person for only this long."""
VALIDATION_LASTS_S = 3600
_MAX_MATRIX_AREAS = 32
_MAX_LISTED = 1000


class _Sr(msgspec.Struct):
    aois: list[str]


class _Line(msgspec.Struct):
    """A result or a review. Lines of version 1 have none of the fields from `trial_id` on."""

    trial: str
    participant: str | None
    type: str = "trial.end"
    excluded: str | None = None
    scanpath: list[str] = []
    sr: _Sr | None = None
    trial_id: str | None = None
    study: str | None = None
    stream: str | None = None
    unix_time_s: float | None = None
    areas: list[str] | None = None
    bad: bool = False
    note: str | None = None


_decode_line = msgspec.json.Decoder(_Line).decode
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Earlier(NamedTuple):
    """A trial of an earlier recording, with the operator's latest review of it."""

    recording: Path
    trial: PastTrial
    review: Review | None


@dataclass
class _Results:
    """One file of lines, as far as it has been read. Each result has its place in the file and its time."""

    recording: Path
    simulated: bool
    size: int = 0
    trials: list[tuple[_Line, int, float]] = field(default_factory=list)
    reviews: dict[str | None, Review] = field(default_factory=dict)


def result_line(result: TrialResult, stream: str | None, simulated: bool) -> tuple[str, bytes]:
    """The suffix of the file and the line. Large matrices are left out, as the recording gives them again."""
    extra: dict[str, Any] = {"stream": stream, "unix_time_s": round(time.time(), 3)}
    if result.sr and len(result.sr.aois) > _MAX_MATRIX_AREAS:
        extra["areas"] = result.sr.aois
        result = replace(result, sr=None, participant_sr=None)
    return SUFFIXES[simulated], encode(result)[:-1] + b"," + msgspec.json.encode(extra)[1:]


def review_line(review: Review, simulated: bool) -> tuple[str, bytes]:
    return SUFFIXES[simulated], encode(reviewed(review))


def reviewed(review: Review) -> TrialReviewed:
    return TrialReviewed(review.trial, review.trial_id, review.participant, review.bad, review.note)


def _interrupted(start: TrialStart) -> dict[str, Any]:
    """As much of a result as is known without analysing the recording."""
    known = ("trial", "trial_id", "participant", "study", "item", "variables")
    outcome = {"start_s": to_s(start.t_us), "reason": "interrupted", "excluded": "interrupted"}
    return {"type": "trial.end"} | {name: getattr(start, name) for name in known} | outcome


class Journal:
    """Looks at the folder anew for each question, so what has been moved or erased is forgotten."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._files: dict[Path, _Results] = {}
        self._unfinished: dict[str | None, tuple[Path, bool]] = {}
        self._lock = threading.Lock()
        self._refresh()

    def past(self, participant: str, study: str | None, simulated: bool) -> list[Earlier]:
        """The trials that a participant's mean carries on from, with those that a review has set aside."""
        since_s = time.time() - SAME_VISIT_S if study is None else 0
        found = []
        for results in self._refresh():
            for line, _, at_s in results.trials if results.simulated == simulated else ():
                theirs = (line.participant, line.study) == (participant, study)
                if theirs and at_s >= since_s and line.areas and line.excluded in (None, "bad"):
                    trial = PastTrial(line.areas, line.scanpath, line.trial_id)
                    found.append(Earlier(results.recording, trial, results.reviews.get(line.trial_id)))
        return found

    def results(self, stream: str | None) -> list[bytes]:
        """The results of a stream's latest participant in the last twelve hours, with `bad` and `note`."""
        since_s = time.time() - SAME_VISIT_S
        files = self._refresh()
        recent = [
            (at_s, line, start, results)
            for results in files
            for line, start, at_s in results.trials
            if line.stream == stream and at_s >= since_s
        ]
        recent.sort(key=lambda trial: trial[0])
        reviews = {key: review for results in files for key, review in results.reviews.items()}
        newest_first: list[tuple[str | None, dict[str, Any]]] = []
        whose = None
        if cut_off := self._cut_off(stream, {line.trial_id for _, line, _, _ in recent}):
            trial, simulated = cut_off
            whose = trial.participant, simulated
            newest_first.append((trial.trial_id, _interrupted(trial)))
        for _, line, start, results in reversed(recent[-_MAX_LISTED:]):
            whose = whose or (line.participant, results.simulated)
            if (line.participant, results.simulated) != whose:
                break
            with suppress(OSError, ValueError), _lines_of(results).open("rb") as lines:
                lines.seek(start)
                newest_first.append((line.trial_id, _decode_fields(lines.readline())))
        bodies = []
        for trial_id, fields in reversed(newest_first):
            review = reviews.get(trial_id, Review(""))
            bodies.append(msgspec.json.encode(fields | {"bad": review.bad, "note": review.note}))
        return bodies

    def _cut_off(self, stream: str | None, ended: set[str | None]) -> tuple[TrialStart, bool] | None:
        """The trial that was open when the service last crashed, and whether its gaze was simulated."""
        for path in self._recent_recordings(SAME_VISIT_S):
            with suppress(OSError, ValueError):
                found = xdf_earlier.last_start(path)
                if found and found[1].stream == stream:
                    start, validated = found
                    if start.trial_id in ended or xdf_earlier.is_closed(path):
                        return None
                    self._unfinished[start.trial_id] = path, validated.simulated
                    return start, validated.simulated
        return None

    def recording_of(self, trial_id: str | None) -> tuple[Path, bool] | None:
        """The recording that has a trial, and whether its gaze is simulated."""
        for results in self._refresh() if trial_id else ():
            if any(line.trial_id == trial_id for line, _, _ in results.trials):
                return results.recording, results.simulated
        return self._unfinished.get(trial_id)

    def validation(self, stream: str | None, simulated: bool, own: Path | None) -> Validated | None:
        """The last that is known of a stream's validation, from other recordings of the last hour."""
        for path in self._recent_recordings(VALIDATION_LASTS_S):
            with suppress(OSError, ValueError):
                found = None if path == own else xdf_earlier.last_validation(path)
                if found and (found.stream, found.simulated) == (stream, simulated):
                    return found
        return None

    def _recent_recordings(self, within_s: float) -> list[Path]:
        written_s = {}
        for path in self._folder.glob("*.xdf") if self._folder else ():
            with suppress(OSError):
                written_s[path] = path.stat().st_mtime
        recent = (path for path, at_s in written_s.items() if at_s > time.time() - within_s)
        return sorted(recent, reverse=True)  # A name begins with the time at which its recording began.

    def _refresh(self) -> list[_Results]:
        with self._lock:
            known, self._files = self._files, {}
            for path, recording, simulated in self._listing():
                with suppress(OSError):
                    status = path.stat()
                    results = known.get(path)
                    if results is None or status.st_size < results.size:
                        results = _Results(recording, simulated)
                    self._files[path] = results
                    if status.st_size > results.size:
                        _read_on(results, status.st_mtime)
            return list(self._files.values())

    def _listing(self) -> Iterator[tuple[Path, Path, bool]]:
        paths = set(self._folder.glob("*")) if self._folder else set()
        for recording in sorted(path for path in paths if path.suffix == ".xdf"):
            for simulated, suffix in SUFFIXES.items():
                if (path := recording.with_suffix(suffix)) in paths:
                    yield path, recording, simulated


def add_review(recording: Path, simulated: bool, review: Review) -> None:
    """Add a review to a recording that has been closed, or that a crash has cut off."""
    xdf_earlier.add_note(recording, review, local_clock())
    suffix, line = review_line(review, simulated)
    with recording.with_suffix(suffix).open("ab") as lines:
        lines.write(line + b"\n")


def _lines_of(results: _Results) -> Path:
    return results.recording.with_suffix(SUFFIXES[results.simulated])


def _read_on(results: _Results, written_s: float) -> None:
    path = _lines_of(results)
    area_lists: dict[tuple[str, ...], list[str]] = {}
    with path.open("rb") as lines:
        lines.seek(results.size)
        for text in lines:
            try:
                line = _decode_line(text)
            except ValueError as error:
                if not text.endswith(b"\n"):  # It is still being written.
                    return
                log.warning("A line of %s is left out of participants' means: %s", path, error)
            else:
                if line.type == "trial.review":
                    review = Review(line.trial, line.trial_id, line.participant, line.bad, line.note)
                    results.reviews[line.trial_id] = review
                else:
                    areas = line.areas or (line.sr.aois if line.sr else [])
                    line.sr, line.areas = None, area_lists.setdefault(tuple(areas), areas)
                    results.trials.append((line, results.size, min(line.unix_time_s or written_s, written_s)))
            results.size += len(text)
