"""Turns the options that describe input files into what the readers take."""

from pathlib import Path

from gazestream.commands.options import pairs_from
from gazestream.core.samples import Screen
from gazestream.recordings.files import ReadOptions


def reading_from(
    screen: Screen,
    layout: Path | None,
    columns: str | None,
    channels: str | None,
    participant: str | None = None,
) -> ReadOptions:
    maps = pairs_from(columns, "--columns"), pairs_from(channels, "--channels")
    return ReadOptions(screen, layout, *maps, participant)
