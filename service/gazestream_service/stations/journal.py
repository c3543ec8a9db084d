"""Each participant's trials so far, so that their mean SR carries on after a restart or on another day.

The results lie beside each recording, one a line. Simulated gaze is kept apart from real gaze.
"""

import logging
from collections import defaultdict
from pathlib import Path

import msgspec

from gazestream.core.inputs import PastTrial

log = logging.getLogger("gazestream")

SUFFIXES = {False: ".trials.jsonl", True: ".simulated-trials.jsonl"}


class _Sr(msgspec.Struct):
    aois: list[str]


class _Result(msgspec.Struct):
    participant: str | None
    excluded: str | None
    scanpath: list[str]
    sr: _Sr | None


class Journal:
    def __init__(self, folder: Path | None) -> None:
        self._trials: dict[tuple[bool, str], list[PastTrial]] = defaultdict(list)
        for recording in sorted(folder.glob("*.xdf")) if folder else ():
            for simulated, suffix in SUFFIXES.items():
                if (path := recording.with_suffix(suffix)).exists():
                    self._load(path, simulated)

    def add(self, result: bytes, simulated: bool) -> None:
        trial = msgspec.json.decode(result, type=_Result)
        if trial.participant is not None and trial.sr and not trial.excluded:
            self._trials[simulated, trial.participant].append(PastTrial(trial.sr.aois, trial.scanpath))

    def past(self, participant: str, simulated: bool) -> list[PastTrial]:
        return list(self._trials.get((simulated, participant), ()))

    def _load(self, path: Path, simulated: bool) -> None:
        with path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    self.add(line, simulated)
                except ValueError as error:
                    log.warning("%s, line %d, is left out of participants' means: %s", path, number, error)
