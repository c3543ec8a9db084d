"""Scanpaths from recordings, through the pipeline that serves them live."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from gazestream.core.errors import InputError, listed
from gazestream.fitting.sr.cohort import LeftOut, Looks, Observations, Trial
from gazestream.offline.analysis import AnalysedTrial, Analysis
from gazestream.recordings.files import stem


def _compiled(text: str | None) -> re.Pattern[str]:
    try:
        return re.compile(text or ".+")
    except re.error as error:
        raise InputError(f"--id-pattern takes a regular expression, such as 'p[0-9]+': {error}") from None


def _id_from_name(path: Path, pattern: re.Pattern[str]) -> str:
    match = pattern.search(stem(path))
    if match is None or not (name := match[min(pattern.groups, 1)]):
        raise InputError(f"{path} names no participant, and --id-pattern finds none in {stem(path)!r}")
    return name


def _looks(trial: AnalysedTrial) -> Looks | None:
    start_s = np.array([fixation.start_s for fixation in trial.fixations])
    end_s = np.array([fixation.end_s for fixation in trial.fixations])
    latency_s = trial.result.end_s - trial.result.start_s
    aois = [fixation.aoi for fixation in trial.fixations]
    return Looks(aois, start_s - trial.result.start_s, end_s - start_s, latency_s) if latency_s > 0 else None


def _one_set(sets: list[list[str]]) -> list[str]:
    """The areas that all trials share, in the first one's order."""
    counts = Counter(map(frozenset, sets))
    if len(counts) > 1:
        found = "; ".join(f"{count} with {listed(sorted(names))}" for names, count in counts.most_common(3))
        raise InputError(f"the trials have different sets of AOIs ({found}); choose one with --aois")
    return sets[0]


def from_recordings(
    analyses: Iterable[tuple[Path, Analysis]], id_pattern: str | None = None, aois: list[str] | None = None
) -> Observations:
    """A file that names no participant gets one from its name. `aois` keeps the trials with just those."""
    found, pattern = Observations([], []), _compiled(id_pattern)
    sets: list[list[str]] = []
    first_seen: dict[object, Path] = {}
    for path, analysis in analyses:
        _adopt_preprocessing(found, path, analysis)
        found.notes += [f"{path}: {note}" for note in analysis.summary["notes"]]
        if not any(trial.result.sr for trial in analysis.trials):
            raise InputError(f"{path} has no trial with AOIs; give them with --layout")
        named = any(trial.result.participant for trial in analysis.trials)
        for trial in analysis.trials:
            result = trial.result
            participant = result.participant if named else _id_from_name(path, pattern)
            areas = result.sr.aois if result.sr else []
            cause = result.excluded or (None if result.scanpath else "empty")
            if aois and set(areas) != set(aois):
                cause = "other AOIs"
            if cause or participant is None:
                found.left_out.append(LeftOut(participant, result.trial, cause or "no participant"))
                continue
            identity = participant, result.trial, result.start_s, result.end_s, tuple(result.scanpath)
            if (other := first_seen.setdefault(identity, path)) is not path:
                raise InputError(f"{other} and {path} hold the same trial, {result.trial!r}; give only one")
            sets.append(areas)
            found.trials.append(
                Trial(participant, result.trial, result.scanpath, result.item, result.correct, _looks(trial))
            )
    if not sets:
        causes = Counter(trial.cause for trial in found.left_out)
        raise InputError(
            f"every trial is left out: {', '.join(f'{n} {cause}' for cause, n in causes.items())}"
        )
    found.areas = aois or _one_set(sets)
    return found


def _adopt_preprocessing(found: Observations, path: Path, analysis: Analysis) -> None:
    """The service's recordings bring their own settings, and a model can hold only one of each."""
    settings = analysis.settings
    for name, before, now in (
        ("detector", found.detector, settings.detector),
        ("lines", found.lines, settings.lines),
    ):
        if before not in (None, now):
            raise InputError(
                f"{path} was recorded with {name} {now!r}, and the files before it with {before!r}; "
                f"choose one for all with --{name}"
            )
    found.detector, found.lines = settings.detector, settings.lines
