"""Layout files, and how they are laid over a recording's trials."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from gazestream.core.errors import InputError, listed
from gazestream.core.inputs import Entry, Fixation, LayoutUpdate, TrialEnd, TrialStart
from gazestream.core.layout import Layout
from gazestream.core.samples import Samples
from gazestream.recordings.assembly import WHOLE_RECORDING
from gazestream.tables.textfile import head, plain

VERSION = 1
MAX_JSON_BYTES = 256 << 20

T = TypeVar("T")


def read_json(path: Path) -> dict[str, Any]:
    """A JSON object. A key given twice is refused, since one of its values would be lost."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(result := dict(pairs)) < len(pairs):
            raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} is repeated")
        return result

    text = head(path, MAX_JSON_BYTES + 4)
    if len(text) > MAX_JSON_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_JSON_BYTES >> 20} MB")
    try:
        document = json.loads(text, object_pairs_hook=unique)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    return decode(document, dict[str, Any], str(path))


def decode(document: object, kind: type[T], place: str) -> T:
    try:
        return msgspec.convert(document, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{place}: {error}") from None


def read_layouts(path: Path) -> Layout | dict[str, Layout]:
    """One layout, or one for each trial by name."""
    document = read_json(path)
    if (version := document.pop("version", VERSION)) != VERSION:
        raise InputError(
            f"{path} has version {version!r}, and this release reads {VERSION}; upgrade gazestream"
        )
    if "trials" not in document:
        layout = decode(document, Layout, str(path))
        if not layout.areas:
            raise InputError(f"{path} has no areas; give `aois`, `sentences` or both")
        return layout
    trials = decode(document.pop("trials"), dict[str, Any], f"{path}, `trials`")
    if document:
        raise InputError(f"{path} has {listed(document)} beside `trials`; put each layout under its trial")
    return {plain(name): decode(layout, Layout, f"{path}, trial {name!r}") for name, layout in trials.items()}


def lay_over(log: list[Entry], layouts: Layout | dict[str, Layout], notes: list[str]) -> list[Entry]:
    """The log with these layouts in place of its own."""
    names = [plain(entry.trial) for entry in log if isinstance(entry, TrialStart)]
    if isinstance(layouts, Layout):
        if not names:
            return _as_one_trial(log, layouts)
        layouts = dict.fromkeys(names, layouts)
    if not layouts.keys() & names:
        marked = f"the recording's are {listed(names)}" if names else "the recording marks no trials"
        raise InputError(f"the layout file matches no trial: its trials are {listed(layouts)}, and {marked}")
    if unmatched := [name for name in names if name not in layouts]:
        notes.append(f"the layout file has no layout for the trials {listed(unmatched)}")
    result: list[Entry] = []
    replaced = False
    for entry in log:
        if isinstance(entry, TrialStart) and (replaced := plain(entry.trial) in layouts):
            entry = replace(entry, layout=layouts[plain(entry.trial)])
        if not (replaced and isinstance(entry, LayoutUpdate)):
            result.append(entry)
    return result


def _as_one_trial(log: list[Entry], layout: Layout) -> list[Entry]:
    extents = [
        (place, entry.start_us, entry.end_us)
        if isinstance(entry, Fixation)
        else (place, int(entry.t_us[0]), int(entry.t_us[-1]))
        for place, entry in enumerate(log)
        if isinstance(entry, Fixation) or (isinstance(entry, Samples) and len(entry))
    ]
    if not extents:
        return log
    (first, start_us, _), (last, _, end_us) = extents[0], extents[-1]
    start = TrialStart(start_us, WHOLE_RECORDING, layout)
    return [*log[:first], start, *log[first : last + 1], TrialEnd(end_us), *log[last + 1 :]]
