"""What clients may ask, and the messages that the service adds to the pipeline's events."""

from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta, Struct

from gazestream.core.layout import Coordinate, Layout, Name
from gazestream.core.samples import Screen

Topic: TypeAlias = Literal["gaze", "fixation", "saccade", "blink", "sr", "relevance", "trial", "status"]
State: TypeAlias = Literal["live", "stale", "lost"]
RequestId: TypeAlias = int | float | Annotated[str, Meta(max_length=256)] | None
Seconds: TypeAlias = Annotated[float, Meta(ge=-1e12, le=1e12)]


class _Request(Struct, kw_only=True, forbid_unknown_fields=True):
    """A misspelt field is refused: ignoring `participent` or `t_ms` would change results unnoticed."""

    id: RequestId = None


class Subscribe(_Request, tag="subscribe"):
    """Choose the topics to be pushed. To resume, give the last `seq` seen and the `session` it came from."""

    topics: list[Topic]
    since: Annotated[int, Meta(ge=0)] | None = None
    session: str | None = None


class StartTrial(_Request, tag="trial.start"):
    """Open a trial. `screen`, if given, must agree with the stream's."""

    trial: Name
    layout: Layout
    t_s: Seconds | None = None
    participant: Name | None = None
    item: Name | None = None
    practice: bool = False
    screen: Screen | None = None


class UpdateLayout(_Request, tag="layout.update"):
    """Replace the open trial's layout. Evidence follows names."""

    layout: Layout
    t_s: Seconds | None = None


class EndTrial(_Request, tag="trial.end"):
    """Close the open trial and get its result. Naming the `trial` makes the request safe to repeat."""

    trial: Name | None = None
    t_s: Seconds | None = None
    reason: Name | None = None
    correct: bool | None = None
    discard: bool = False
    labels: dict[Name, Name] | None = None


class ValidatePoint(_Request, tag="validation.point"):
    """Measure the gaze error at a point watched for `duration_s` up to `t_s`. `first` begins a validation."""

    x_px: Coordinate
    y_px: Coordinate
    duration_s: Annotated[float, Meta(gt=0, le=5)] = 0.5
    t_s: Seconds | None = None
    first: bool = False


class Get(_Request, tag="get"):
    """The latest message of a topic, with `age_s`. Before the first, `age_s` is all there is."""

    topic: Topic


class Clock(_Request, tag="clock"):
    """The time now, on the clock of every `t_s`."""


Request: TypeAlias = Subscribe | StartTrial | UpdateLayout | EndTrial | ValidatePoint | Get | Clock


class Reply(Struct, tag="reply"):
    """`age_s` is the age of the newest sample, or null before the first."""

    id: RequestId
    result: Any
    age_s: float | None


class Error(Struct, tag="error"):
    id: RequestId
    code: str
    message: str


class Subscribed(Struct):
    """`session` changes when the service restarts; `seq` is the number of the station's latest message."""

    stream: str | None
    session: str
    seq: int
    topics: list[Topic]


class Polled(Subscribed):
    """Over HTTP nothing can be pushed, so `subscribe` returns the messages after `since`."""

    messages: list[Any]


class Alarm(Struct, frozen=True):
    code: Literal["no_gaze", "recording", "stream", "clock", "off_layout", "fault"]
    message: str


class Status(Struct, tag="status"):
    """Pushed at each change and once a second. Rate, loss and precision cover the last two seconds.

    `latency_s` runs from the newest sample's acquisition to its arrival. `recording` is the file's name.
    """

    stream: str | None
    state: State
    rate_hz: float | None
    loss: float | None
    age_s: float | None
    latency_s: float | None
    precision_px: float | None
    precision_deg: float | None
    samples: int
    trial: str | None
    screen: Screen
    recording: str | None
    alarms: list[Alarm]


class Gap(Struct, tag="gap"):
    """What a slow or returning client missed: `skipped` counts by topic, `lost` is a range of `seq`."""

    skipped: dict[str, int]
    lost: tuple[int, int] | None
    seq: int


class StreamState(Struct):
    name: str
    state: State


class Health(Struct):
    streams: list[StreamState]
