"""Reads Data Viewer's interest areas, from IAREA messages and the .ias files that they name."""

import os
import re
from collections import defaultdict
from itertools import chain
from pathlib import Path, PureWindowsPath

from gazestream.core.errors import InputError
from gazestream.core.layout import MAX_VERTICES, Layout
from gazestream.recordings.eyelink.sentences import Area, layout_of
from gazestream.tables.textfile import head

_MAX_FILE_BYTES = 8 << 20
_MIN_PAGE_US = 100_000
_NOT_FOUND = "interest area files that were not found, so that trials lack their areas"
_SKIPPED = "interest areas that move, are empty or are unreadable were skipped"
_NUMBER = r"-?\d{1,6}(?:\.\d*)?"
_START = rf"\s*(?:{_NUMBER}\s+)?(?:!V\s+)?(?:IAREA\s+)?"
_BOX = re.compile(rf"{_START}(RECTANGLE|ELLIPSE)\s+(\S+)" + rf"\s+({_NUMBER})" * 4 + r"(?:\s(.*))?$", re.I)
_FREEHAND = re.compile(rf"{_START}FREEHAND\s+(\S+)((?:\s+{_NUMBER}\s*,\s*{_NUMBER}){{3,}})(?:\s(.*))?$", re.I)


class InterestAreas:
    """Reads each .ias file once, however many trials name it."""

    def __init__(self, recording: Path) -> None:
        self._recording = recording
        self._files: dict[str, tuple[Area, ...]] = {}
        self._layouts: dict[tuple[tuple[str, ...], int], Layout] = {}
        self._problems: defaultdict[str, list[str]] = defaultdict(list)

    def pages(self, trial: str, commands: list[tuple[int, str]], end_us: int) -> list[tuple[int, Layout]]:
        """A trial's layouts, each with its time, from the times and texts of its IAREA messages.

        Areas add up, except that a file named later in the trial replaces those that it covers.
        """
        pages: list[tuple[int, dict[str, tuple[Area, ...]]]] = []
        for t_us, text in commands:
            is_file = text[:4].upper() == "FILE"
            areas = self._file(text[4:].strip()) if is_file else self._parse([text])
            later = (
                is_file and pages and pages[-1][0] + _MIN_PAGE_US < t_us < end_us and text not in pages[-1][1]
            )
            if not pages or (later and _cover(areas, tuple(chain(*pages[-1][1].values())))):
                pages.append((t_us, {}))
            pages[-1][1][text] = areas
        layouts, sentences = [], 0
        for t_us, shown in pages:
            if (key := (tuple(shown), sentences)) not in self._layouts:
                try:
                    self._layouts[key] = layout_of(chain(*shown.values()), first_sentence=sentences + 1)
                except InputError as error:
                    raise InputError(f"{self._recording}, trial {trial!r}: {error}") from None
            layouts.append((t_us, self._layouts[key]))
            sentences += len(self._layouts[key].sentences)
        return layouts

    def notes(self) -> list[str]:
        return [
            f"{what}: {len(cases)}, the first {cases[0][:200]!r}" for what, cases in self._problems.items()
        ]

    def _file(self, name: str) -> tuple[Area, ...]:
        """Looks where the message says, and then beside the recording, where people copy such files."""
        if name not in self._files:
            given, folder = PureWindowsPath(name.strip('"')), self._recording.parent
            self._files[name] = ()
            # A network share that a file names is never contacted.
            named = [] if given.drive.startswith("\\") else [folder / given.as_posix()]
            for path in (*named, folder / "aoi" / given.name, folder / given.name):
                if os.path.isfile(path):  # noqa: PTH113 - unlike Path.is_file, never raises
                    text = head(path, _MAX_FILE_BYTES).decode(errors="replace")
                    self._files[name] = self._parse(text.splitlines(), path)
                    break
            else:
                self._problems[_NOT_FOUND].append(name)
        return self._files[name]

    def _parse(self, lines: list[str], file: Path | None = None) -> tuple[Area, ...]:
        areas = []
        for number, line in enumerate(lines, 1):
            if area := _area(line):
                areas.append(area)
            elif line.strip() and not line.lstrip().startswith("#"):
                self._problems[_SKIPPED].append(f"{file}, line {number}" if file else line)
        return tuple(areas)


def _area(line: str) -> Area | None:
    corners: tuple[tuple[float, float], ...]
    if box := _BOX.match(line):
        shape, number, x0, y0, x1, y1, label = box.groups("")
        corners = ((float(x0), float(y0)), (float(x1), float(y1)))
    elif freehand := _FREEHAND.match(line):
        shape, (number, points, label) = "FREEHAND", freehand.groups("")
        values = [float(value) for value in re.findall(_NUMBER, points)]
        corners = tuple(zip(values[::2], values[1::2], strict=True))
    else:
        return None
    xs, ys = zip(*corners, strict=True)
    rect = (min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))
    if not (rect[2] and rect[3]) or len(corners) > MAX_VERTICES:
        return None
    return Area(shape.upper(), number, label.strip(), rect, corners)


def _cover(new: tuple[Area, ...], old: tuple[Area, ...]) -> bool:
    """Whether the rectangles around two sets of areas overlap."""
    if not new or not old:
        return False
    return all(
        min(area.rect[axis] for area in one) < max(area.rect[axis] + area.rect[axis + 2] for area in other)
        for axis in (0, 1)
        for one, other in ((new, old), (old, new))
    )
