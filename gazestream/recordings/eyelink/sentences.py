"""Tells words from other interest areas, and groups the words into sentences."""

import re
from itertools import pairwise
from typing import NamedTuple

from gazestream.layout import Aoi, Layout, Rect, Sentence, Word

_CLOSERS = "\"')]\u201d\u2019\u00bb\u300d"
_STOPS = tuple(".!?\u2026\u3002\uff01\uff1f\u061f\u0964")
_ABBREVIATION = re.compile(r"\W*(?:(?:Mrs?|Ms|Dr|Prof|St|vs|cf|Fig)\.|(?:[^\W\d]\.){2,}|[A-HJ-Z]\.)")
_IDENTIFIER = re.compile(r"[^\W_]_+[^\W_]|^[A-Za-z]+\d+$|\.(?i:png|jpe?g|bmp|gif)$")
_MAX_LINE_HEIGHT_PX = 250
_MAX_SPACE_LINES = 1.5
_MAX_NAME = 240


class Area(NamedTuple):
    """`rect` is the rectangle around the `corners`."""

    shape: str
    number: str
    label: str
    rect: Rect
    corners: tuple[tuple[float, float], ...]


def layout_of(areas: list[Area], first_sentence: int) -> Layout:
    areas = list(dict.fromkeys(areas))
    words = _words(areas)
    sentences: list[list[Word]] = []
    for previous, word in zip([None, *words], words, strict=False):
        if previous is None or _ends_sentence(previous, word):
            sentences.append([])
        sentences[-1].append(Word(word.label[:_MAX_NAME], word.rect))
    in_text = set(words)
    return Layout(
        _aois([area for area in areas if area not in in_text]),
        tuple(Sentence(f"s{number}", tuple(words)) for number, words in enumerate(sentences, first_sentence)),
    )


def _words(areas: list[Area]) -> list[Area]:
    """Text is rectangles that mostly follow each other along a line, with labels that are not identifiers."""
    boxes = [area for area in areas if area.shape == "RECTANGLE" and area.rect[3] <= _MAX_LINE_HEIGHT_PX]
    joined = [_adjacent(one.rect, other.rect) for one, other in pairwise(boxes)]
    lined = [box for place, box in enumerate(boxes) if any(joined[max(place - 1, 0) : place + 1])]
    wordy = sum(any(map(str.isalpha, box.label)) and not _IDENTIFIER.search(box.label) for box in lined)
    # Two or three boxes in a row are as likely to be buttons, unless they end as a sentence does.
    if 2 * wordy <= len(lined) or (len(lined) < 4 and not lined[-1].label.rstrip(_CLOSERS).endswith(_STOPS)):
        return []
    heights, in_line = {box.rect[3] for box in lined}, set(lined)
    return [
        box
        for box in boxes
        if box.label and (box in in_line or (box.rect[3] in heights and not _IDENTIFIER.search(box.label)))
    ]


def _adjacent(one: Rect, other: Rect) -> bool:
    height = min(one[3], other[3])
    level = abs(one[1] - other[1]) < height / 2 and abs(one[3] - other[3]) < height / 2
    space = max(other[0] - one[0] - one[2], one[0] - other[0] - other[2])
    return level and -height / 2 < space < min(_MAX_SPACE_LINES * height, 60)


def _ends_sentence(word: Area, following: Area) -> bool:
    """After a full stop or the like, unless it abbreviates or the text carries on in lower case."""
    if not word.label.rstrip(_CLOSERS).endswith(_STOPS) or _ABBREVIATION.fullmatch(word.label):
        return False
    return not following.label[:1].islower() or abs(following.rect[1] - word.rect[1]) >= word.rect[3] / 2


def _aois(areas: list[Area]) -> tuple[Aoi, ...]:
    """Named by label, or by number without one. A name that is taken gets a count."""
    aois: dict[str, Aoi] = {}
    counts: dict[str, int] = {}
    for area in areas:
        name = base = (area.label or area.number)[:_MAX_NAME]
        while name in aois:
            counts[base] = counts.get(base, 1) + 1
            name = f"{base} ({counts[base]})"
        aois[name] = Aoi(
            name,
            rect=area.rect if area.shape == "RECTANGLE" else None,
            ellipse=area.rect if area.shape == "ELLIPSE" else None,
            polygon=area.corners if area.shape == "FREEHAND" else None,
        )
    return tuple(aois.values())
