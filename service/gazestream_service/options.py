"""What the operator chose for the service."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gazestream.core.samples import Screen


@dataclass(frozen=True)
class StationOptions:
    """`choices` are the fields of `Settings` that the operator set; `channels` is their channel map."""

    record: Path | None = None
    choices: dict[str, Any] = field(default_factory=dict)
    screen: Screen = field(default_factory=Screen)
    channels: dict[str, str] = field(default_factory=dict)
    markers: bool = False


@dataclass(frozen=True)
class WebOptions:
    host: str = "127.0.0.1"
    port: int = 8765
    token: str | None = None
    origins: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    experiment: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
