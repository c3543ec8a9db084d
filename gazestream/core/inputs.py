"""The pipeline's input: an ordered log of samples, commands and news of the stream.

The pipeline's output depends on this log alone. Readers, simulators and stations all produce it.
"""

from typing import TypeAlias

from msgspec import Struct

from gazestream.core.layout import Layout
from gazestream.core.samples import Samples, Screen


class _Note(Struct, frozen=True, omit_defaults=True):
    pass


class TrialStart(_Note, frozen=True, tag="trial.start"):
    t_us: int
    trial: str
    layout: Layout = Layout()
    participant: str | None = None
    item: str | None = None
    practice: bool = False


class LayoutUpdate(_Note, frozen=True, tag="layout.update"):
    t_us: int
    layout: Layout


class TrialEnd(_Note, frozen=True, tag="trial.end"):
    t_us: int
    reason: str | None = None
    correct: bool | None = None
    discard: bool = False
    labels: dict[str, str] | None = None


class Target(_Note, frozen=True, tag="validation.point"):
    """The participant looked at a known point from `start_us` to `t_us`. `first` begins a new validation."""

    t_us: int
    start_us: int
    x_px: float
    y_px: float
    first: bool = False


class Source(_Note, frozen=True, tag="source"):
    """The samples that follow fall on this screen."""

    screen: Screen


class Break(_Note, frozen=True, tag="break"):
    """The samples stopped or their clock was reset. Closes the open fixation; the open trial survives.

    Any time may follow. With `new_clock`, or if time runs backwards, the gap does not count as loss.
    """

    new_clock: bool = False


class Deadline(_Note, frozen=True, tag="deadline"):
    """Commands up to `t_us` stop waiting for their samples."""

    t_us: int


class Fixation(_Note, frozen=True, tag="fixation"):
    """A row of a fixation table, which skips detection."""

    start_us: int
    end_us: int
    x_px: float
    y_px: float


class PastTrial(Struct, frozen=True):
    areas: list[str]
    scanpath: list[str]


class Resume(_Note, frozen=True, tag="resume"):
    """A participant's trials from earlier sessions, which their mean SR carries on from."""

    participant: str
    trials: list[PastTrial]


class End(_Note, frozen=True, tag="end"):
    """The input is over. Closes the open fixation and the open trial."""


Command: TypeAlias = TrialStart | LayoutUpdate | TrialEnd | Target
Note: TypeAlias = Command | Source | Break | Deadline | Fixation | Resume | End
Entry: TypeAlias = Samples | Note
