"""Checks each command as it arrives, and holds it until the samples reach its time."""

from collections import deque
from collections.abc import Callable

from msgspec.structs import replace

from gazestream.core.errors import TrialError
from gazestream.core.inputs import Command, LayoutUpdate, Target, TrialEnd, TrialStart
from gazestream.core.layout import MAX_AREAS, Layout
from gazestream.core.samples import to_s
from gazestream.pipeline.history import FOREVER, NEVER

HISTORY_US = 10_000_000
_OVERLAP_US = 500_000
_MAX_WAITING = 1000


class Agenda:
    """`trial` is the one that is open once every waiting command has been applied."""

    def __init__(self, check_areas: Callable[[list[str]], None]) -> None:
        self.trial: TrialStart | None = None
        self.due_us = FOREVER
        """The time of the last sample that comes before the next command."""
        self._check_areas = check_areas
        self._waiting: deque[Command] = deque()
        self._areas: dict[str, None] = {}
        self._sentences: set[str] = set()
        self.new_clock()

    def new_clock(self) -> None:
        self.start_us = self._latest_us = NEVER

    def accept(self, command: Command, newest_us: int) -> None:
        """Queue a command, or raise and change nothing."""
        earliest_us = command.start_us if isinstance(command, Target) else command.t_us
        if earliest_us < newest_us - HISTORY_US:
            raise TrialError(
                f"t_s is {to_s(newest_us - earliest_us):.3f} s before the newest sample, and only "
                f"{to_s(HISTORY_US):.0f} s are kept; t_s is in seconds, on the clock that `clock` gives",
                "bad_time",
            )
        if len(self._waiting) >= _MAX_WAITING and isinstance(command, LayoutUpdate | Target):
            raise TrialError(f"{_MAX_WAITING} commands are waiting for samples; is the tracker on?", "limit")
        if isinstance(command, TrialStart):
            command = self._start(command)
        elif isinstance(command, LayoutUpdate):
            command = self._update(command)
        elif isinstance(command, TrialEnd):
            self._end(command)
        self._waiting.append(command)
        self._look_ahead()

    @property
    def next(self) -> Command | None:
        return self._waiting[0] if self._waiting else None

    def pop(self) -> Command:
        command = self._waiting.popleft()
        self._look_ahead()
        return command

    def _look_ahead(self) -> None:
        command = self.next
        self.due_us = FOREVER if command is None else command.t_us - isinstance(command, TrialStart)

    def _start(self, command: TrialStart) -> TrialStart:
        if self.trial:
            raise TrialError(f"trial {self.trial.trial!r} is still open; end it first", "trial_open")
        if command.t_us < self._latest_us - _OVERLAP_US:
            overlap_s = to_s(self._latest_us - command.t_us)
            raise TrialError(
                f"trial {command.trial!r} would start {overlap_s:.3f} s before the last one ended", "bad_time"
            )
        self._admit(command, command.layout, {}, set())
        self.start_us = self._latest_us = max(command.t_us, self._latest_us)
        self.trial = command
        return replace(command, t_us=self.start_us)

    def _update(self, command: LayoutUpdate) -> LayoutUpdate:
        self._admit(self._open_trial(), command.layout, self._areas, self._sentences)
        self._latest_us = max(command.t_us, self._latest_us)
        return replace(command, t_us=self._latest_us)

    def _end(self, command: TrialEnd) -> None:
        name = self._open_trial().trial
        if command.t_us < self.start_us:
            early_s = to_s(self.start_us - command.t_us)
            raise TrialError(f"trial {name!r} would end {early_s:.3f} s before it started", "bad_time")
        if unknown := sorted(set(command.labels or ()) - self._sentences):
            raise TrialError(f"`labels` names {unknown[0]!r}, no sentence of trial {name!r}", "bad_request")
        self.trial = None
        self._latest_us = command.t_us

    def _open_trial(self) -> TrialStart:
        if self.trial is None:
            raise TrialError("no trial is open; send trial.start first", "no_trial")
        return self.trial

    def _admit(self, trial: TrialStart, layout: Layout, areas: dict[str, None], sentences: set[str]) -> None:
        areas = areas | dict.fromkeys(layout.areas)
        sentences = sentences | {sentence.name for sentence in layout.sentences}
        if max(len(areas), len(sentences)) > MAX_AREAS:
            raise TrialError(f"a trial may show {MAX_AREAS} AOIs and as many sentences in all", "limit")
        if areas and trial.participant is not None and not trial.practice:
            self._check_areas(list(areas))
        self._areas, self._sentences = areas, sentences
