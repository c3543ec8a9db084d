"""Cohorts for the tests, made without files."""

import msgspec
import numpy as np

from gazestream.core.events import to_json
from gazestream.fitting.sr.cohort import Cohort, Observations, ScanpathTrial
from gazestream_simulators.viewers import raven

AREAS = raven.LAYOUT.areas


def small_cohort(participants=8, trials=4, seed=0):
    """Scanpaths long enough to be clipped, with repeats, and scores that follow the strategy."""
    rng = np.random.default_rng(seed)
    observed, scores = [], {}
    for name in (f"p{number:02}" for number in range(participants)):
        strategy = raven.Strategy.named("mixed", rng)
        scores[name] = 28 * strategy.chance_correct(14)
        for number in range(trials):
            script = raven.script(number, strategy, rng, paper_length=True)
            observed.append(ScanpathTrial(name, str(number), [aoi for aoi, _ in script.targets]))
    return Cohort(Observations(AREAS, observed), scores)


def rescored(cohort, scores):
    return Cohort(cohort.observations, dict(zip(cohort.participants, scores, strict=True)))


def document_of(found):
    return msgspec.json.decode(to_json(found.document()))
