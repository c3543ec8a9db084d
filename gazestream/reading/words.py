"""The 22 word features of Salojärvi et al. (Report A82, 2005), under their names in the PASCAL table.

A row is one visit to a word. docs/word-features.md defines each column and says which are causal.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from gazestream.layout import Layout, Sentence
from gazestream.reading.visits import FIXATIONS, UNKNOWN, VIEWING, Visits
from gazestream.samples import Floats, Ints, to_us

if TYPE_CHECKING:
    from gazestream.analysis import AnalysedTrial

FEATURES = (
    *("fixcount", "firstPassCnt", "P1stFixation", "P2stFixation"),
    *("prevFixDur", "firstfixDur", "firstPassFixDur", "nextFixDur"),
    *("firstSaccLen", "lastSaccLen", "prevFixPos", "landingPos", "leavingPos", "totalFixDur", "meanFixDur"),
    *("nRegressFrom", "regressLen", "nextWordRegress", "regressDur"),
    *("pupilDiamMax", "pupilDiamLag", "timePrtctg"),
)
_COUNTS = ("fixcount", "firstPassCnt", "P1stFixation", "P2stFixation", "nRegressFrom", "nextWordRegress")
_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("trial", "participant", "item", "sentence"), pl.String),
    "word": pl.Int64,
    "text": pl.String,
    "start_s": pl.Float64,
    **{name: pl.Int64 if name in _COUNTS else pl.Float64 for name in FEATURES},
}
# Stands before and after each trial's fixations, so that its first has no previous one and its last no next.
_NO_FIXATION = (math.nan,) * 6


def on_words(trial: "AnalysedTrial") -> Iterator[tuple[int, Layout, Sentence, int]]:
    """For each fixation on a word: its place in the trial, the layout in force, the sentence and the word."""
    starts_s = [t_s for t_s, _ in trial.layouts]
    indexes: dict[int, dict[str, Sentence]] = {}
    for place, fixation in enumerate(trial.fixations):
        if fixation.sentence is None or fixation.word is None:
            continue
        latest = bisect_right(starts_s, fixation.start_s) - 1
        # After a reset of the clock, times no longer tell the layout; the nearest with this word stands in.
        for n in range(latest, latest - len(starts_s), -1):
            layout = trial.layouts[n % len(starts_s)][1]
            if n not in indexes:
                indexes[n] = {sentence.name: sentence for sentence in layout.sentences}
            if (sentence := indexes[n].get(fixation.sentence)) and fixation.word < len(sentence.words):
                yield place, layout, sentence, fixation.word
                break


def word_table(trials: Sequence["AnalysedTrial"]) -> pl.DataFrame:
    """Every visit of every trial. What was not measured is null."""
    fixations: list[tuple[float | None, ...]] = [_NO_FIXATION]
    placed: list[tuple[int, float, float]] = []
    visits: list[tuple[float, ...]] = []
    names: list[tuple[Any, ...]] = []
    first_key = 0
    for number, trial in enumerate(trials):
        first_key = _add_visits(trial, number, first_key, len(fixations), placed, visits, names)
        fixations += [
            (f.start_s, (to_us(f.end_s) - to_us(f.start_s)) / 1000, f.x_px, f.y_px, f.pupil, lag)
            for f, lag in zip(trial.fixations, trial.pupil_lag, strict=True)
        ]
        fixations.append(_NO_FIXATION)
    if not visits:
        return pl.DataFrame(schema=_SCHEMA)
    columns = dict(zip(_SCHEMA, zip(*names, strict=True), strict=False))
    measures = _features(np.array(fixations, float), np.array(placed), np.array(visits, np.int64))
    rounded = {name: values.round(6) for name, values in measures.items()}
    return pl.DataFrame(columns | rounded, _SCHEMA, nan_to_null=True)


def _add_visits(
    trial: "AnalysedTrial",
    number: int,
    first_key: int,
    first_fixation: int,
    placed: list[tuple[int, float, float]],
    visits: list[tuple[float, ...]],
    names: list[tuple[Any, ...]],
) -> int:
    """Extend the three lists by a trial. Returns the next free key.

    A word's key rises in reading order, by one within a sentence and by more from one sentence to the next.
    """
    looks = list(on_words(trial))
    if not looks:
        return first_key
    lengths: dict[str, int] = {}
    for layout in {id(look[1]): look[1] for look in looks}.values():
        lengths |= {s.name: max(len(s.words), lengths.get(s.name, 0)) for s in layout.sentences}
    keys = {}
    for name, length in lengths.items():
        keys[name], first_key = first_key, first_key + length + 1

    result, layout = trial.result, looks[0][1]
    follower, usual, leftward = Visits(layout, 0), _course(layout.sentences) < 0, {}
    own_keys = []
    for place, in_force, sentence, word in looks:
        if in_force is not layout:
            follower.update(layout := in_force)
        if sentence.name not in leftward:
            course = _course([sentence])
            leftward[sentence.name] = (
                layout.direction == "rtl" if layout.direction else course < 0 if course else usual
            )
        left, top, width, height = sentence.words[word].rect
        placed.append((first_fixation + place, left + width * leftward[sentence.name], top + height / 2))
        follower.add(sentence.name, word, 1)
        if len(follower.ended) == len(own_keys):
            own_keys.append(keys[sentence.name] + word)
            names.append(
                (
                    result.trial,
                    result.participant,
                    result.item,
                    sentence.name,
                    word,
                    sentence.words[word].text,
                )
            )
    rows = [*follower.ended, follower.current(UNKNOWN)]
    visits += [(number, key, row[VIEWING], row[FIXATIONS]) for key, row in zip(own_keys, rows, strict=True)]
    return first_key


def _course(sentences: Sequence[Sentence]) -> int:
    """Steps to the right less steps to the left, from word to word. Wraps are the minority."""
    steps = (b.rect[0] - a.rect[0] for sentence in sentences for a, b in pairwise(sentence.words))
    return sum((step > 0) - (step < 0) for step in steps)


def _features(fixations: Floats, placed: Floats, visits: Ints) -> dict[str, Floats]:
    start_s, duration_ms, x_px, y_px, pupil, pupil_lag = fixations.T
    trial, key, viewing, count = visits.T
    place, opening = placed[:, 0].astype(np.int64), np.cumsum(count) - count
    closing = opening + count - 1
    first, last = place[opening], place[closing]
    _, first_visits, word = np.unique(key, return_index=True, return_inverse=True)
    first_pass = first_visits[word]
    total_ms = np.add.reduceat(duration_ms[place], opening)

    def over_word(values: Any) -> Floats:
        return np.bincount(word, values)[word].astype(float)

    def from_word_start(fixation: Ints, look: Ints) -> Floats:
        return np.hypot(x_px[fixation] - placed[look, 1], y_px[fixation] - placed[look, 2])

    saccade_px = np.hypot(np.diff(x_px), np.diff(y_px))
    regresses = np.append((key[1:] < key[:-1]) & (trial[1:] == trial[:-1]), False)
    elapsed_ms = np.append(0, np.cumsum(total_ms))
    passed = np.minimum(_first_beyond(key.tolist()), np.searchsorted(trial, trial, "right"))
    within_regression = np.append(0, np.maximum.accumulate(passed * regresses)[:-1]) > np.arange(len(key))
    return {
        "start_s": start_s[first],
        "fixcount": count.astype(float),
        "firstPassCnt": count[first_pass].astype(float),
        "P1stFixation": np.sign(over_word(viewing == 0)),
        "P2stFixation": np.sign(over_word(viewing == 1)),
        "prevFixDur": duration_ms[first - 1][first_pass],
        "firstfixDur": duration_ms[first][first_pass],
        "firstPassFixDur": total_ms[first_pass],
        "nextFixDur": duration_ms[last + 1][first_pass],
        "firstSaccLen": saccade_px[first - 1],
        "lastSaccLen": saccade_px[last],
        "prevFixPos": from_word_start(first - 1, opening),
        "landingPos": from_word_start(first, opening),
        "leavingPos": from_word_start(last, closing),
        "totalFixDur": total_ms,
        "meanFixDur": total_ms / count,
        "nRegressFrom": over_word(regresses),
        "regressLen": over_word(regresses * (elapsed_ms[passed] - elapsed_ms[1:])),
        "nextWordRegress": np.isin(key + 1, key[regresses]).astype(float),
        "regressDur": over_word(within_regression * total_ms),
        "pupilDiamMax": np.fmax.reduceat(pupil[place], opening),
        "pupilDiamLag": np.fmax.reduceat(pupil_lag[place], opening),
        "timePrtctg": total_ms / np.maximum(np.bincount(trial, total_ms)[trial], 1e-9),
    }


def _first_beyond(keys: list[int]) -> list[int]:
    """For each visit, the first later one to a word further on in the text."""
    beyond, waiting = [len(keys)] * len(keys), []
    for n, key in enumerate(keys):
        while waiting and keys[waiting[-1]] < key:
            beyond[waiting.pop()] = n
        waiting.append(n)
    return beyond
