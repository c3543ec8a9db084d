"""The data of a fit: participants with their trials and scores."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gazestream.core.errors import InputError, listed
from gazestream.core.samples import Floats
from gazestream.core.settings import DetectorName, LineMethod
from gazestream.fitting.distinct import NOT_REAL_OR_DISTINCT, LeftOut
from gazestream.fitting.sr.names import in_natural_order
from gazestream.offline.selection import BY_NAME

MIN_PARTICIPANTS = 5
MIN_IN_GROUP = 3
MAX_AREAS = 100


class TimedFixations(NamedTuple):
    """A trial's fixations for the dwell measures, timed from its start. One on no AOI has None."""

    aois: list[str | None]
    start_s: Floats
    duration_s: Floats
    latency_s: float


class ScanpathTrial(NamedTuple):
    """One trial of a participant, as the AOIs that were fixated."""

    participant: str
    name: str
    scanpath: list[str]
    item: str | None = None
    correct: bool | None = None
    fixations: TimedFixations | None = None


@dataclass
class Observations:
    """What recordings or tables hold. Only recordings know their `detector` and `lines`."""

    areas: list[str]
    trials: list[ScanpathTrial]
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    detector: DetectorName | None = None
    lines: LineMethod | None = None


class Cohort:
    """Joins each participant's trials, from however many days, to their score.

    With two `groups`, the score is 0 in the first and 1 in the second.
    """

    def __init__(
        self, observations: Observations, scores: dict[str, float], groups: tuple[str, str] | None = None
    ) -> None:
        by_participant: dict[str, list[ScanpathTrial]] = defaultdict(list)
        for trial in observations.trials:
            by_participant[trial.participant].append(trial)
        # Whoever was left out on purpose may stay in the table of scores.
        dropped = {
            t.participant for t in observations.left_out if t.cause in (BY_NAME, *NOT_REAL_OR_DISTINCT)
        }
        scores = {
            name: score for name, score in scores.items() if name in by_participant or name not in dropped
        }
        _check_matched(set(by_participant), set(scores), observations.left_out)
        self.observations = observations
        self.groups = groups
        self.areas = observations.areas
        self.participants = in_natural_order(scores)
        self.trials = [by_participant[name] for name in self.participants]
        self.scores: Floats = np.array([scores[name] for name in self.participants], np.float64)
        self._check_size()

    def _check_size(self) -> None:
        if len(self.participants) < MIN_PARTICIPANTS:
            raise InputError(
                f"a cross-validated fit needs at least {MIN_PARTICIPANTS} participants, "
                f"and there are {len(self.participants)}"
            )
        if not 2 <= len(self.areas) <= MAX_AREAS:
            raise InputError(
                f"a fit takes 2 to {MAX_AREAS} AOIs, and there are {len(self.areas)}: {listed(self.areas)}"
            )
        for code, group in enumerate(self.groups or ()):
            if (count := int((self.scores == code).sum())) < MIN_IN_GROUP:
                raise InputError(
                    f"a group needs {MIN_IN_GROUP} participants or more, and {group!r} has {count}"
                )
        if np.ptp(self.scores) == 0:
            raise InputError(f"every score is {self.scores[0]:g}, so there is nothing to predict")


def _check_matched(observed: set[str], scored: set[str], left_out: list[LeftOut]) -> None:
    seen = observed | {trial.participant for trial in left_out}
    causes = sorted({trial.cause for trial in left_out if trial.participant not in observed})
    faults = [
        f"{fault} {listed(sorted(names))}"
        for fault, names in (
            ("no score for", observed - scored),
            ("no trials for", scored - seen),
            (f"every trial is left out ({', '.join(causes)}) for", scored & (seen - observed)),
        )
        if names
    ]
    if faults:
        raise InputError(
            f"the participants do not match the score table: {'; '.join(faults)}. "
            "Ids must be spelt alike in both. To leave someone out, remove their score and, "
            'if they have trials, give --exclude "p01/*"'
        )
