"""What the operator chose for the service."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gazestream.core.samples import Screen
from gazestream.recordings.messages.marks import NO_MARKS, Marks


@dataclass(frozen=True)
class StationOptions:
    """How gaze is analysed and recorded.

    `choices` are the fields of `Settings` that the operator set, and `channels` is their channel map.
    `trials_from` names a marker stream whose messages run the trials, by `marks` and with `ias_folder`.
    """

    record: Path | None = None
    choices: dict[str, Any] = field(default_factory=dict)
    screen: Screen = field(default_factory=Screen)
    channels: dict[str, str] = field(default_factory=dict)
    markers: bool = False
    trials_from: str | None = None
    marks: Marks = NO_MARKS
    ias_folder: Path | None = None


@dataclass(frozen=True)
class WebOptions:
    """Where the service listens, and whom it lets in."""

    host: str = "127.0.0.1"
    port: int = 8765
    token: str | None = None
    origins: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    experiment: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
