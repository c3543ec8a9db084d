"""The pipeline's output, in the form in which clients receive it. Times are seconds; lost is None."""

from typing import Any, TypeAlias

import msgspec
import numpy as np
from msgspec import Struct

from gazestream.core.layout import Layout
from gazestream.core.samples import Floats


class _Event(Struct, frozen=True, gc=False):
    pass


class Gaze(_Event, frozen=True, tag="gaze"):
    """Samples with the eyes merged. Lost gaze is NaN, which is written as null."""

    t_s: list[float]
    x_px: list[float | None]
    y_px: list[float | None]


class FixationStart(_Event, frozen=True, tag="fixation.start"):
    """The position so far, and what it falls on. `fixation.end` has the final word."""

    trial: str | None
    start_s: float
    detected_s: float
    x_px: float
    y_px: float
    aoi: str | None = None
    sentence: str | None = None
    word: int | None = None
    line: int | None = None
    line_confidence: float | None = None


class FixationEnd(_Event, frozen=True, tag="fixation.end"):
    """`truncated`: cut by the trial's end, the stream's loss or the end of input. `pupil` is the largest."""

    trial: str | None
    start_s: float
    end_s: float
    detected_s: float
    x_px: float
    y_px: float
    aoi: str | None = None
    sentence: str | None = None
    word: int | None = None
    line: int | None = None
    line_confidence: float | None = None
    pupil: float | None = None
    truncated: bool = False


class Saccade(_Event, frozen=True, tag="saccade"):
    trial: str | None
    start_s: float
    end_s: float
    detected_s: float
    from_px: tuple[float, float]
    to_px: tuple[float, float]
    amplitude_px: float
    amplitude_deg: float | None


class Blink(_Event, frozen=True, tag="blink"):
    trial: str | None
    start_s: float
    end_s: float
    detected_s: float


class Sr(_Event, frozen=True, tag="sr"):
    """`matrix[receiver][sender]`, both in the order of `aois`."""

    trial: str
    aois: list[str]
    matrix: Floats
    alpha: float
    gamma: float


class SentenceRelevance(Struct, frozen=True, gc=False):
    """`p` is by the model's classes; `score` is 1 - p(irrelevant). All are None while unread."""

    name: str
    label: str | None = None
    p: dict[str, float] | None = None
    score: float | None = None


class Relevance(_Event, frozen=True, tag="relevance"):
    trial: str
    sentences: list[SentenceRelevance]


class Quality(Struct, frozen=True):
    """`loss` is the share of the trial's time without gaze; absent and invalid samples both count.

    `precision_px` is the RMS distance between successive samples within fixations. `off_layout` is the
    share of fixations on no AOI and no word. `accuracy_px` is the mean error of the latest validation.
    """

    samples: int
    lost_samples: int
    loss: float | None
    rate_hz: float | None
    precision_px: float | None
    precision_deg: float | None
    fixations: int
    off_layout: float | None
    accuracy_px: float | None
    accuracy_deg: float | None


class Score(Struct, frozen=True):
    """A predicted score. `cv_rmse` is the model's cross-validated error with this many trials behind it."""

    predicted: float
    projections: list[float]
    cv_rmse: float | None


class ParticipantSr(Struct, frozen=True):
    """The mean SR over a participant's `trials` so far, and the trials that were left out, with the cause."""

    aois: list[str]
    matrix: Floats
    trials: int
    left_out: list[tuple[str, str]]
    score: Score | None


class TrialStarted(_Event, frozen=True, tag="trial.start"):
    trial: str
    start_s: float
    participant: str | None
    item: str | None
    practice: bool
    layout: Layout


class LayoutUpdated(_Event, frozen=True, tag="layout.update"):
    trial: str
    t_s: float
    layout: Layout


class TrialResult(_Event, frozen=True, tag="trial.end"):
    """`excluded` says why the trial stays out of means and training: practice, discarded, empty or lost."""

    trial: str
    participant: str | None
    item: str | None
    start_s: float
    end_s: float
    reason: str | None
    correct: bool | None
    labels: dict[str, str] | None
    excluded: str | None
    scanpath: list[str]
    sr: Sr | None
    relevance: Relevance | None
    quality: Quality
    participant_sr: ParticipantSr | None


class Validation(_Event, frozen=True, tag="validation.point"):
    """The gaze error at one point (None without gaze), and the mean over the `points` measured so far."""

    error_px: float | None
    error_deg: float | None
    points: int
    accuracy_px: float | None
    accuracy_deg: float | None


Event: TypeAlias = (
    FixationStart
    | FixationEnd
    | Saccade
    | Blink
    | Sr
    | Relevance
    | TrialStarted
    | LayoutUpdated
    | TrialResult
    | Validation
)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise NotImplementedError(f"{type(value)} has no JSON form")


to_json = msgspec.json.Encoder(enc_hook=_plain).encode
