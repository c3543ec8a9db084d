"""A sitting's recording. It remembers its latest blocks, as the next file may have to begin with them."""

import io
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pylsl import local_clock

from gazestream.core.inputs import Calibration, Command, DriftCheck, Entry, Note, Source, Target
from gazestream.core.samples import Samples, to_s
from gazestream.core.settings import Settings
from gazestream.pipeline.history import HISTORY_US, NEVER
from gazestream.recordings.xdf import format as xdf_format
from gazestream.recordings.xdf import log as xdf_log
from gazestream.recordings.xdf.file import Handover, Position, RecordingFile
from gazestream.recordings.xdf.format import LOG_STREAM
from gazestream.recordings.xdf.recorder import Block, Connection, Recorder

_LEAD_S = to_s(HISTORY_US) + 5
"""How much of the gaze before a participant's first trial is taken to be theirs."""
_WARM_UP_US = 5_000_000
"""How much gaze a new pipeline gets before its first command, for the detector to learn the noise."""
_VALIDATION_LEAD_S = 15 * 60
_MAX_REMEMBERED_BYTES = 128 * 2**20


class Standing(NamedTuple):
    """The notes that start a pipeline from `t_us` on, and the validation that a newcomer gets."""

    notes: list[Note]
    newcomer: Calibration = Calibration()
    t_us: int = NEVER


@dataclass(eq=False)
class Remembered:
    """A block with its place in the file. A file can begin with one that has a `standing`."""

    position: Position
    at_s: float
    standing: Standing | None
    block: Block
    movable: bool = True


class SittingRecording:
    """`seam` is the first block after the participant's last trial. What follows may be the next one's."""

    def __init__(self, folder: Path, label: str, settings: Settings, connection: Connection | None) -> None:
        self.file = RecordingFile(folder, label, settings)
        self.recorder = Recorder(connection)
        self._blocks: deque[Remembered] = deque()
        self._next = self.seam = Remembered(self.file.position, local_clock(), None, Block())
        self._validation: Remembered | None = None
        self._staying: dict[int, Block] = {}

    def cut(self, movable: bool = True) -> None:
        """Hand what has gathered to the file. Unless `movable`, it never goes in another."""
        block = self.recorder.cut(local_clock())
        if block.data or block.lines or block.connection != self._next.block.connection:
            self.append(block, movable)

    def append(self, block: Block, movable: bool = True) -> None:
        if not movable:
            self._staying[self.file.position.size] = block
        self.file.append(block)
        self._next.block, self._next.movable = block, movable
        self._blocks.append(self._next)
        self._next = Remembered(self.file.position, local_clock(), None, Block(connection=block.connection))
        while self._size() > _MAX_REMEMBERED_BYTES and (self.file.lost or self._is_written(self._blocks[0])):
            self._blocks.popleft()

    def pass_on(self, blocks: Sequence[Block]) -> None:
        """Add blocks that no later file will need."""
        self.cut()
        self.file.append(*blocks)
        self.recorder.connection = blocks[-1].connection
        self._next = Remembered(
            self.file.position, local_clock(), None, Block(connection=blocks[-1].connection)
        )

    def stand(self, standing: Standing, seam: bool = False) -> None:
        """Call straight after a cut, if a file could begin here."""
        self._next.standing = standing
        if seam:
            self.seam, self._validation, self._staying = self._next, None, {}
        self._forget()

    def validation_begins(self, anew: bool) -> None:
        """A validation or drift check goes with whoever runs the next trial."""
        if anew or self._validation is None:
            self._validation = self._next

    @property
    def has_validation(self) -> bool:
        """Whether a point has been checked since the seam."""
        return self._validation is not None

    def since_seam(self) -> list[Remembered]:
        """The blocks after the last trial. None, if a trial has outlasted the memory."""
        blocks = [*self._blocks, self._next]
        for index, remembered in enumerate(blocks):
            if remembered.standing and remembered.position.size >= self.seam.position.size:
                return blocks[index:]
        return []

    def for_newcomer(self) -> list[Remembered]:
        """Those of them that go with the next participant, however many are kept for another reason."""
        blocks, until_s = self.since_seam(), self._lead_begins_s()
        old = [index for index, block in enumerate(blocks) if block.standing and block.at_s <= until_s]
        return blocks[max(old, default=0) :]

    def unsaved(self, saved: int) -> list[Remembered]:
        """The blocks from the last point before which the file's first `saved` bytes have the whole log."""
        blocks = [*self._blocks, self._next]
        start = 0
        for index, remembered in enumerate(blocks):
            if remembered.standing:
                start = index
            if LOG_STREAM in remembered.block.spans and remembered.position.size >= saved:
                break
        return blocks[start:]

    def needed(self, blocks: list[Remembered], from_us: int) -> tuple[int, int]:
        """The first of the blocks that a new pipeline needs, and the earliest time of their commands."""
        in_validation = False
        for index in reversed(range(len(blocks))):
            remembered = blocks[index]
            notes = [logged.note for record, _ in _records([remembered.block]) for logged in record.notes]
            standing = remembered.standing or _NOTHING
            for note in reversed((*standing.notes, *notes)):
                if isinstance(note, Target):
                    in_validation = not note.first
                if isinstance(note, Command):
                    from_us = min(
                        from_us, note.start_us if isinstance(note, Target | DriftCheck) else note.t_us
                    )
            after_trials = blocks[0].position.size >= self.seam.position.size
            if after_trials and not in_validation and NEVER < standing.t_us < from_us - _WARM_UP_US:
                return index, from_us
        return 0, from_us

    def samples_since(self, from_us: int, before: Remembered | None = None) -> list[Samples]:
        """The gaze from a time on, as far as a block or else to the end."""
        found: list[Samples] = []
        for remembered in reversed(self._blocks):
            if remembered.position.size < (before or self._next).position.size:
                for _, samples in _records([remembered.block]):
                    if samples is None:
                        continue
                    if found and samples.t_us[-1] > found[0].t_us[0]:  # They are on an earlier clock.
                        return found
                    start = int(samples.t_us.searchsorted(from_us))
                    if start < len(samples):
                        found.insert(0, samples[start:])
                    if start:
                        return found
        return found

    def close(self, successor: "SittingRecording | None" = None, first: Remembered | None = None) -> None:
        """With a `successor`, the file ends at the seam, as the blocks from `first` on have gone there."""
        self.cut()
        own = self.unsaved(self.file.copied)
        handover = None
        if successor and first:
            own = [block for block in own if block.position.size < self.seam.position.size]
            screen = [note for note in (self.seam.standing or _NOTHING).notes if isinstance(note, Source)]
            opening = _block_of(screen, self.seam.block.connection)
            handover = Handover(self.seam.position, first.position, opening, self._staying, successor.file)
        again = [remembered.block for remembered in own if remembered.movable]
        if any(block.data for block in again):
            again.insert(0, _block_of((own[0].standing or _NOTHING).notes, own[0].block.connection))
        else:
            again = []
        self.file.close(again, handover)

    def _size(self) -> int:
        return self._next.position.size - self._blocks[0].position.size if self._blocks else 0

    def _is_written(self, remembered: Remembered) -> bool:
        return remembered.position.size < self.file.written  # A block is written whole or not at all.

    def _lead_begins_s(self) -> float:
        """From when on gaze would be a newcomer's, if one came now."""
        now_s: float = local_clock()
        if self._validation and now_s - self._validation.at_s < _VALIDATION_LEAD_S:
            return self._validation.at_s - _LEAD_S
        return now_s - _LEAD_S

    def _forget(self) -> None:
        """Keep from the last standing that is old enough, on disk, and in any copy that is being made."""
        surplus, copied, until_s = 0, self.file.copied, self._lead_begins_s()
        for index, remembered in enumerate(self._blocks):
            if remembered.at_s > until_s or remembered.position.size > copied:
                break
            if remembered.standing:
                surplus = index
        for _ in range(surplus):
            self._blocks.popleft()


_NOTHING = Standing([])


def entries_of(blocks: Iterable[Block]) -> Iterator[Entry]:
    """The pipeline's input, just as a reader of the file will get it."""
    return xdf_log.entries(_records(blocks))


def _records(blocks: Iterable[Block]) -> Iterator[tuple[xdf_log.Record, Samples | None]]:
    for block in blocks:
        file = io.BytesIO(block.data)
        yield from xdf_log.records(file, xdf_format.chunks(file, len(block.data), 0))


def _block_of(notes: Sequence[Note], connection: Connection | None) -> Block:
    recorder = Recorder(connection)
    for note in notes:
        recorder.note(note)
    return recorder.cut(local_clock())
