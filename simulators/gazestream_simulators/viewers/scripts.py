"""What a task hands to a session."""

from typing import NamedTuple

from gazestream.core.inputs import TrialEnd, TrialStart
from gazestream_simulators.viewers.movements import Plan


class Script(NamedTuple):
    """A trial before it is timed. `targets` has each fixation's AOI, or its sentence and word."""

    start: TrialStart
    plan: Plan
    targets: list[tuple[str, int | None]]
    end: TrialEnd
