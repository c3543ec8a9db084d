"""Decides which format a table has, and which of its columns to read."""

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise

from gazestream.core.errors import InputError
from gazestream.core.samples import Screen
from gazestream.recordings.recording import NotARecordingError
from gazestream.recordings.tabular.formats import (
    EYES,
    FIXATION_REPORT,
    FORMATS,
    GAZEPOINT,
    GAZEPOINT_FIXATIONS,
    LABELS,
    MEANINGS,
    PLAIN,
    US_PER_UNIT,
    Format,
)
from gazestream.tables.header import Header, Top, cells

_SIZE = re.compile(r"(\d{2,5})\s*x\s*(\d{2,5})")
_RESOLUTION_LINE = re.compile(r"(?:Screen|Recording) resolution\s*:(.*)", re.I)
_PARTICIPANT_LINE = re.compile(r"(?:Subject|Participant)\s*:[\s,;|]*([^\t,;|]*)", re.I)
_EXTRAS = (*LABELS, "sensor", "filled", "tracker_us", "width", "height", "resolution", "pupil_valid")
_EXTRAS_OF_SAMPLES = ("message", "message_value", "accuracy_px")
_ROWS_JUDGED = 40


@dataclass(frozen=True)
class Plan:
    """`columns` maps each meaning that will be read to the file's name for it.

    `times` holds the meaning of a sample's time, or of a fixation's start and its end, duration or both.
    A fixation report may lack the start.
    `eyes` holds the prefixes of the eyes' meanings, and `unit` is px or norm. `origin` is where (0, 0) is:
    left, center or right, and top, center or bottom.
    """

    header: Header
    format: Format
    columns: dict[str, str]
    times: tuple[str, ...]
    eyes: tuple[str, ...]
    unit: str
    screen: Screen = field(default_factory=Screen)
    participant: str | None = None
    origin: tuple[str, str] = ("left", "top")
    variables: tuple[str, ...] = ()

    @property
    def of_samples(self) -> bool:
        return self.times[0].partition("_")[0] == "t"

    def with_columns(self, *meanings: str) -> "Plan":
        """Also reads these of the format's columns, where the file has them."""
        own = _own_columns(self.header, self.format)
        return replace(self, columns=self.columns | {m: own[m] for m in meanings if m in own})


def make_plan(top: Top, user_map: dict[str, str]) -> Plan:
    if unknown := [meaning for meaning in user_map if meaning not in MEANINGS]:
        keys = ", ".join(meaning for meaning in MEANINGS if not _sided(meaning))
        raise InputError(
            f"--columns has no key {unknown[0]!r}; the keys are {keys}, "
            "and those of gaze, pupil and validity with left_ or right_ before them"
        )
    if plan := _without_header(top, user_map):
        return plan
    for header in [_mapped_header(top, user_map)] if user_map else top.headers():
        # A vendor's file keeps its format, and so its rows of events, even if the map says all else.
        for format in sorted(FORMATS, key=lambda format: match(header, format, {}) is None):
            if plan := match(header, format, user_map):
                if format is GAZEPOINT and _has_a_row_per_fixation(top, header):
                    plan = match(header, GAZEPOINT_FIXATIONS, user_map) or plan
                return _with_preamble(plan, top.lines[: header.line - 1])
    raise NotARecordingError(_no_format(top, user_map))


def _mapped_header(top: Top, user_map: dict[str, str]) -> Header:
    names = list(user_map.values())
    try:
        return top.find(names)
    except InputError as error:
        if any(name in header for header in top.headers() for name in names):
            raise
        raise NotARecordingError(str(error)) from None


def _without_header(top: Top, user_map: dict[str, str]) -> Plan | None:
    """The plan for a format that may lack a header, if the file's first wide line is one of its rows."""
    for format in FORMATS:
        if format.bare_pattern is None:
            continue
        wide = (line for line in top.headers() if sum(map(bool, line.names)) >= len(format.bare_names))
        first = next(wide, None)
        if first and format.bare_pattern.fullmatch(top.path.name + "\n" + "\t".join(first.names)):
            bare = Header(top.path, list(format.bare_names), first.separator, first.line - 1)
            if plan := match(bare, format, user_map):
                return _with_preamble(plan, top.lines[: bare.line])
    return None


def match(header: Header, format: Format, user_map: dict[str, str]) -> Plan | None:
    """The plan for a header in a format, if it has times and positions. The user's map comes first."""
    own = _own_columns(header, format)
    if not all(meaning in own for meaning in format.signature):
        return None
    overruled = {_group(meaning) for meaning in user_map}
    found = {meaning: name for meaning, name in own.items() if _group(meaning) not in overruled} | user_map

    def first(*times: str) -> str | None:
        return next((m for time in times for m in found if m.partition("_")[0] == time), None)

    t, start, ends = first("t"), first("start"), tuple(filter(None, (first("end"), first("duration"))))
    times: tuple[str, ...] = (t,) if t else ()
    if start and ends and (not t or "start" in overruled):
        times = (start, *ends)
    elif format is FIXATION_REPORT and first("duration"):
        times = ends
    for unit in ("px", "norm"):
        seen = tuple(eye for eye in EYES if f"{eye}x_{unit}" in found and f"{eye}y_{unit}" in found)
        # A plain table's x and y are what its author meant; a vendor's mean jumps when an eye is lost.
        merged = "" in seen and (format is PLAIN or len(seen) < 3)
        eyes = ("",) if merged else tuple(filter(None, seen))
        if times and eyes:
            per_eye = (f"x_{unit}", f"y_{unit}", "pupil", "validity", "valid")
            wanted = (*times, *(eye + meaning for eye in eyes for meaning in per_eye), *_EXTRAS)
            wanted += _EXTRAS_OF_SAMPLES if times == (t,) else ("fixation_index",)
            if unused := [meaning for meaning in user_map if meaning not in wanted]:
                used = ", ".join(meaning for meaning in wanted if meaning in found)
                raise InputError(f"{header.path}: {unused[0]} in --columns does not go with {used}")
            columns = {meaning: found[meaning] for meaning in wanted if meaning in found}
            return Plan(header, format, columns, times, eyes, unit, variables=_variables(header, format))
    return None


def _own_columns(header: Header, format: Format) -> dict[str, str]:
    """The best of each meaning's names that the header has."""
    found = {}
    for meaning, names in format.columns.items():
        for name in reversed(names):
            if name.endswith("(*)"):
                start = name.removesuffix("*)").casefold()
                if own := next((own for own in header.names if own.casefold().startswith(start)), None):
                    found[meaning] = own
            elif name in header:
                found[meaning] = name
    return found


def _variables(header: Header, format: Format) -> tuple[str, ...]:
    pattern = format.variables
    return tuple(n for n in header.names if pattern and pattern.fullmatch(n) and header.names.count(n) == 1)


def _has_a_row_per_fixation(top: Top, header: Header) -> bool:
    if "FPOGID" not in header:
        return False
    place = header.place("FPOGID")
    rows = [cells(line, header.separator) for line in top.lines[header.line :][:_ROWS_JUDGED]]
    numbers = [row[place] for row in rows if len(row) > place and row[place]]
    return len(numbers) > 1 and all(one != other for one, other in pairwise(numbers))


def us_per_unit(meaning: str) -> int | None:
    return US_PER_UNIT.get(meaning.partition("_")[2])


def size_px(text: str) -> tuple[float, float] | None:
    """From `1280 x 1024`."""
    size = _SIZE.search(text)
    return (float(size[1]), float(size[2])) if size and int(size[1]) and int(size[2]) else None


def _sided(meaning: str) -> bool:
    return meaning.startswith(EYES[1:])


def _group(meaning: str) -> str:
    """Meanings of one group stand in for each other, so mapping one sets the others aside."""
    word = meaning.split("_")[_sided(meaning)]
    return {"duration": "end", "valid": "validity"}.get(word, word)


def _with_preamble(plan: Plan, lines: list[str]) -> Plan:
    for quoted in lines:
        line = quoted.replace('"', "").strip()
        if resolution := _RESOLUTION_LINE.match(line):
            plan = replace(plan, screen=Screen(size_px(resolution[1])))
        elif (participant := _PARTICIPANT_LINE.match(line)) and plan.format is not PLAIN:
            plan = replace(plan, participant=participant[1].strip() or None)
    return plan


def _no_format(top: Top, user_map: dict[str, str]) -> str:
    if top.lines[0].lstrip().startswith("{"):
        return (
            f"{top.path} is JSON, not a gaze recording; give a layout with --layout, and for BIDS the .tsv.gz"
        )
    header = top.likeliest([*user_map.values(), *MEANINGS])
    if any(name.upper().startswith("CURRENT_FIX") for name in header.names):
        return (
            f"{top.path} lacks columns that a fixation report needs; export it again with TRIAL_INDEX, "
            "CURRENT_FIX_START, CURRENT_FIX_DURATION, CURRENT_FIX_X and CURRENT_FIX_Y"
        )
    if any(name.upper().startswith("IA_") for name in header.names):
        return f"{top.path} is an interest-area report; give it as --layout, with its fixation report"
    return (
        f"{top.path} is not a gaze recording that gazestream knows: {header.listing()}. "
        "A table of samples needs t_ms or t_s, x_px and y_px; one of fixations needs start_ms, end_ms, x_px "
        "and y_px. Give the file's own names as --columns t_ms=Time,x_px=GazeX,y_px=GazeY"
    )
