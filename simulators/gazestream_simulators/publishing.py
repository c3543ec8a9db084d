"""Publishes a log on LSL in its own time: samples on a gaze stream, and notes on a marker stream."""

import itertools
import time
import uuid
from collections.abc import Callable, Iterable, Iterator

import msgspec
import numpy as np
from pylsl import local_clock

from gazestream.errors import InputError
from gazestream.log import End, Entry, Fixation, Note
from gazestream.lsl import script
from gazestream.lsl.outlets import eye_channels, gaze_outlet, marker_outlet
from gazestream.samples import Floats, Ints, Samples, Screen
from gazestream.settings import Settings

LONGEST_WAIT_S = 1.0
_SHORTEST_STEP_S = 5e-6  # LSL carries about this much; any faster only fills its buffers.
_BLOCK = 4096
_LOOKAHEAD = 1000
_SERVICE_SPEED = 50  # The service works through a backlog at least this many times faster than real time.


class _Pace:
    """When each moment of the recording is due. Deadlines accumulate, so errors of sleep do not."""

    def __init__(self, speed: float) -> None:
        self.played_s = 0.0
        self._speed = speed
        self._due_s = local_clock()
        self._last_us: int | None = None

    def due_s(self, t_us: Ints) -> Floats:
        steps_s = np.maximum(
            np.diff(t_us, prepend=t_us[0] if self._last_us is None else self._last_us) / 1e6, 0
        )
        due_s: Floats = (
            self._due_s + np.clip(steps_s / self._speed, _SHORTEST_STEP_S, LONGEST_WAIT_S).cumsum()
        )
        self.played_s += float(np.minimum(steps_s, LONGEST_WAIT_S).sum())
        self._due_s, self._last_us = float(due_s[-1]), int(t_us[-1])
        return due_s


def publish(
    log: Iterable[Entry],
    name: str,
    screen: Screen,
    speed: float = 1.0,
    settings: Settings | None = None,
    tell: Callable[[str], None] = lambda _: None,
) -> None:
    """Wait for a consumer, play the log, and return when the service has taken all of it."""
    if not speed > 0:
        raise InputError(f"--speed must be above 0, not {speed}")
    first, entries = _first_samples(iter(log))
    steps_us = np.diff(first.t_us[:_BLOCK])
    rate_hz = round(1e6 / float(np.median(steps_us[steps_us > 0])), 1) if (steps_us > 0).any() else 0.0
    facts = {"replay": f"gazestream-script-{uuid.uuid4()}", "speed": str(speed), "pauses": "true"}
    facts["settings"] = msgspec.json.encode(settings).decode() if settings else ""
    channels = [*eye_channels(first.gaze.shape[1]), *script.SCRIPT_CHANNELS]
    notes = marker_outlet(f"{name} script", facts["replay"], script.REPLAY_BUFFER)
    gaze = gaze_outlet(name, "gazestream-replay", rate_hz, channels, screen, facts, script.REPLAY_BUFFER)

    tell(f"Publishing {name!r}. Waiting for a consumer, such as 'gazestream serve'.")
    while not gaze.wait_for_consumers(0.2):
        pass
    tell("Playing.")
    began_s, pace = local_clock(), _Pace(speed)
    sent = issued = 0

    def issue(note: Note) -> None:
        nonlocal issued
        notes.push_sample([script.encode(script.Placed(sent, note)).decode()])
        issued += 1

    for entry in entries:
        if not isinstance(entry, Samples):
            if isinstance(entry, Fixation):
                time.sleep(max(pace.due_s(np.array([entry.end_us]))[0] - local_clock(), 0))
            issue(entry)
            continue
        for start in range(0, len(entry), _BLOCK):
            block = entry[start : start + _BLOCK]
            rows = np.column_stack(
                (block.gaze.reshape(len(block), -1), block.t_us / 1e6, [issued] * len(block))
            )
            due_s = pace.due_s(block.t_us)
            for part in _when_due(due_s):
                gaze.push_chunk(rows[part], due_s[part].tolist())
            sent += len(block)
    issue(End())

    # LSL drops what a consumer has not yet taken when the outlet closes. The service leaves when it has all.
    backlog_s = max(pace.played_s / _SERVICE_SPEED - (local_clock() - began_s), 0)
    watched, patience_s = (notes, 10 + backlog_s) if notes.have_consumers() else (gaze, 1)
    deadline_s = local_clock() + patience_s
    while watched.have_consumers() and local_clock() < deadline_s:
        time.sleep(0.05)
        issue(End())  # liblsl notices that a consumer has left only when it sends.
    tell(f"Done: {sent:,} samples.")


def _first_samples(entries: Iterator[Entry]) -> tuple[Samples, Iterator[Entry]]:
    """The first samples, which fix the stream's channels, and the whole log again."""
    head = []
    for entry in itertools.islice(entries, _LOOKAHEAD):
        head.append(entry)
        if isinstance(entry, Samples):
            return entry, itertools.chain(head, entries)
    return Samples(np.empty(0, np.int64), np.empty((0, 2, 3))), itertools.chain(head, entries)


def _when_due(due_s: Floats) -> Iterator[slice]:
    done = 0
    while done < len(due_s):
        time.sleep(max(due_s[done] - local_clock(), 0))
        ready = max(int(due_s.searchsorted(local_clock(), "right")), done + 1)
        yield slice(done, ready)
        done = ready
