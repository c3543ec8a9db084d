"""What every reader returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from gazestream.core.inputs import Command, Entry, TrialEnd
from gazestream.core.samples import Samples, Screen
from gazestream.core.settings import Settings


@dataclass
class Recording:
    """`log` is the pipeline's input, less the opening `Source` and closing `End`, which `screen` implies.

    `notes` tell the user what was skipped or repaired. Only the service's own recordings have `settings`.
    """

    log: Iterable[Entry]
    screen: Screen = field(default_factory=Screen)
    notes: list[str] = field(default_factory=list)
    settings: Settings | None = None
    stated_rate_hz: float | None = None
    """The rate that the file claims, which is reported only where the samples are too few to measure it."""
    simulated: bool = False
    """The gaze came from a simulator, and not from a person."""
    copy: bool = False
    """The gaze was played from another recording, so it would count twice beside that one."""


def interleave(samples: Samples, commands: Iterable[Command]) -> list[Entry]:
    """Put commands, in their order, at their places among samples whose time does not run backwards."""
    log: list[Entry] = []
    done = 0
    for command in commands:
        place = int(
            np.searchsorted(samples.t_us, command.t_us, "right" if isinstance(command, TrialEnd) else "left")
        )
        if place > done:
            log.append(samples[done:place])
            done = place
        log.append(command)
    if done < len(samples):
        log.append(samples[done:])
    return log
