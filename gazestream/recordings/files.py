"""Opens a recording of any format."""

from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from gazestream.core.errors import InputError
from gazestream.core.inputs import TrialStart
from gazestream.core.layout import Layout
from gazestream.core.samples import Screen
from gazestream.recordings.layouts import lay_over, read_layouts
from gazestream.recordings.messages.marks import Marks
from gazestream.recordings.recording import Recording
from gazestream.tables.textfile import head

_ASC_STARTS = (b"** CONVERTED FROM", b"** DATE:")


@dataclass(frozen=True)
class ReadOptions:
    """What the user adds to a file. `columns` is for tables and `channels` for XDF."""

    screen: Screen = field(default_factory=Screen)
    layout: Path | None = None
    columns: dict[str, str] = field(default_factory=dict)
    channels: dict[str, str] = field(default_factory=dict)
    participant: str | None = None
    marks: Marks = field(default_factory=Marks)
    ias_folder: Path | None = None
    tracker_events: bool = False
    """Whether the tracker's own fixations, saccades and blinks are wanted, beside the samples."""


def stem(path: Path) -> str:
    """The file's name less its format suffixes."""
    name = Path(path).name
    short = _unzipped(Path(path)).stem
    return short if short.strip(".") else name


def read_recording(path: Path, options: ReadOptions = ReadOptions()) -> Recording:
    layouts = None if options.layout is None else read_layouts(Path(options.layout))
    recording = _read(Path(path), options, one_layout=isinstance(layouts, Layout))
    recording.screen = recording.screen.overridden_by(options.screen)
    if layouts is not None:
        try:
            recording.log = lay_over(list(recording.log), layouts, recording.notes)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    if options.participant is not None:
        recording.log = [
            replace(entry, participant=options.participant)
            if isinstance(entry, TrialStart) and entry.participant is None
            else entry
            for entry in recording.log
        ]
    return recording


def _unzipped(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _read(path: Path, options: ReadOptions, one_layout: bool) -> Recording:
    """Each reader is imported when needed: together they take longer to load than most files to read."""
    start, suffix = head(path, 64), _unzipped(path).suffix.lower()
    if start.startswith(b"XDF:") or suffix in (".xdf", ".xdfz"):
        from gazestream.recordings.xdf import read_xdf

        return read_xdf(path, options.screen, options.channels)
    if start.startswith(b"SR_RESEARCH") or suffix == ".edf":
        from gazestream.recordings.eyelink.edf import read_edf

        return read_edf(path)
    if start.startswith(_ASC_STARTS) or (suffix == ".asc" and not options.columns):
        from gazestream.recordings.eyelink.asc import read_asc

        return read_asc(path)
    from gazestream.recordings.tabular.reader import read_gaze_table

    return read_gaze_table(path, options.screen, options.columns, one_layout)
