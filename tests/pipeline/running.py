"""Runs logs through a pipeline."""

from itertools import pairwise

import numpy as np
from msgspec import convert

from gazestream.core.events import TrialResult
from gazestream.core.inputs import End
from gazestream.core.layout import Layout
from gazestream.core.samples import Samples
from gazestream.core.settings import Settings
from gazestream.pipeline.pipeline import Pipeline
from tests.gaze import GRID, TEXT

LAYOUT = convert(GRID | TEXT, Layout)
SWAPPED = convert(
    {"aois": [aoi | {"name": name} for aoi, name in zip(GRID["aois"], "cba", strict=True)]} | TEXT, Layout
)


def events_of(*log, settings=Settings(), **options):
    pipeline = Pipeline(settings, **options)
    return [event for entry in (*log, End()) for event in pipeline.feed(entry)]


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def result_of(*log, **options):
    (result,) = of(TrialResult, events_of(*log, **options))
    return result


def in_time(samples, *commands):
    """A log in which each command comes just before the first sample at or after its time."""
    cuts = [0, *np.searchsorted(samples.t_us, [command.t_us for command in commands])]
    pieces = [(samples[a:b], command) for (a, b), command in zip(pairwise(cuts), commands, strict=True)]
    return [*(entry for piece in pieces for entry in piece), samples[cuts[-1] :]]


def chunked(log, seed):
    """The same log with its samples cut up at random."""
    rng, pieces = np.random.default_rng(seed), []
    for entry in log:
        if isinstance(entry, Samples) and len(entry):
            cuts = np.unique([0, len(entry), *rng.integers(0, len(entry), rng.choice([1, 30, 1000]))])
            pieces += [entry[a:b] for a, b in pairwise(cuts)]
        else:
            pieces.append(entry)
    return pieces
