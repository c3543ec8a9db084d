"""One pipeline and its recording. Whatever goes into the one goes into the other, in the same order."""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

from pylsl import local_clock

from gazestream.core.events import Event, TrialResult, Validation, to_json
from gazestream.core.inputs import Command, Deadline, Note, Target, TrialEnd
from gazestream.core.samples import Samples
from gazestream.pipeline.history import NEVER
from gazestream.pipeline.pipeline import Pipeline
from gazestream.recordings.xdf_writer import Recorder


class _Wait(NamedTuple):
    answer: Future[bytes]
    until_s: float
    t_us: int


class Session:
    """The caller holds the station's lock. `publish` pushes an event and returns its JSON, unnumbered."""

    def __init__(
        self, pipeline: Pipeline, recorder: Recorder | None, publish: Callable[[Event], bytes]
    ) -> None:
        self.pipeline = pipeline
        self.recorder = recorder
        self.participants: set[str] = set()
        self._publish = publish
        self._waits: deque[_Wait] = deque()
        self._latest_us = NEVER

    def samples(self, samples: Samples) -> None:
        try:
            for event in self.pipeline.feed(samples):
                self._emit(event)
        finally:
            if self.recorder:
                self.recorder.samples(samples)

    def note(self, note: Note, until_s: float = math.inf) -> Future[bytes]:
        """Raises if the note is refused. A trial's end and a target are answered once the samples reach them.

        They stop waiting for samples at `until_s`.
        """
        events = self.pipeline.feed(note)
        if self.recorder:
            self.recorder.note(local_clock(), note)
        answer: Future[bytes] = Future()
        answer.set_running_or_notify_cancel()  # A client that leaves cannot take a command back.
        if isinstance(note, Command):
            self._latest_us = max(self._latest_us, note.t_us) if self.pipeline.agenda.next else NEVER
        if isinstance(note, TrialEnd | Target):
            self._waits.append(_Wait(answer, until_s, self._latest_us))
        for event in events:
            self._emit(event)
        return answer

    def expire(self, now_s: float) -> None:
        if overdue := [wait.t_us for wait in self._waits if wait.until_s <= now_s]:
            self.note(Deadline(max(overdue)))

    def _emit(self, event: Event) -> None:
        body = to_json(event) if isinstance(event, Validation) else self._publish(event)
        if isinstance(event, TrialResult | Validation) and self._waits:
            self._waits.popleft().answer.set_result(body)
