"""Batching under load: with many fast trackers, one thread visits their stations in turn.

Threads that each wake for every sample spend more time fighting for the interpreter than working. Below
the load at which that begins, every station has its own thread and never waits.
"""

import threading
import time
from typing import Protocol

_CROWD_HZ = 5000
_FAST_HZ = 250  # A slower tracker would not have two samples for a visit.
_VISIT_S = 0.0002
_LONGEST_ROUND_S = 0.004


class Member(Protocol):
    def visit(self) -> None:
        """Take what has arrived, without waiting."""

    def wake(self) -> None:
        """Carry on in your own thread."""


class Crowd:
    def __init__(self) -> None:
        self.members: tuple[Member, ...] = ()
        self._rates_hz: dict[Member, float] = {}
        self._changed = threading.Condition()
        threading.Thread(target=self._run, name="crowd", daemon=True).start()

    def report(self, member: Member, rate_hz: float) -> None:
        with self._changed:
            if rate_hz >= _FAST_HZ:
                self._rates_hz[member] = rate_hz
            else:
                self._rates_hz.pop(member, None)
            crowded = len(self._rates_hz) > 2 and sum(self._rates_hz.values()) > _CROWD_HZ
            before, self.members = self.members, tuple(self._rates_hz) if crowded else ()
            if before != self.members:
                self._changed.notify()
                for released in set(before) - set(self.members):
                    released.wake()

    def _run(self) -> None:
        while True:
            with self._changed:
                members = self._changed.wait_for(lambda: self.members)
            next_s = time.perf_counter() + min(len(members) * _VISIT_S, _LONGEST_ROUND_S)
            for member in members:
                member.visit()
            time.sleep(max(next_s - time.perf_counter(), 0))
