"""What is on the screen: areas of interest, and sentences made of word boxes."""

from collections import Counter
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from gazestream.core.errors import InputError

MAX_AREAS = 1024
MAX_WORDS = 20_000
MAX_VERTICES = 1000

Name: TypeAlias = Annotated[str, Meta(min_length=1, max_length=256)]
Coordinate: TypeAlias = Annotated[float, Meta(ge=-1e7, le=1e7)]
Extent: TypeAlias = Annotated[float, Meta(gt=0, le=1e7)]
Rect: TypeAlias = tuple[Coordinate, Coordinate, Extent, Extent]
"""Left, top, width and height in screen pixels."""
Polygon: TypeAlias = Annotated[
    tuple[tuple[Coordinate, Coordinate], ...], Meta(min_length=3, max_length=MAX_VERTICES)
]


class Aoi(Struct, frozen=True, omit_defaults=True, gc=False):
    """A named area with one shape. An ellipse is given by the rectangle around it."""

    name: Name
    rect: Rect | None = None
    ellipse: Rect | None = None
    polygon: Polygon | None = None

    def __post_init__(self) -> None:
        if sum(shape is not None for shape in (self.rect, self.ellipse, self.polygon)) != 1:
            raise InputError(f"AOI {self.name!r} needs exactly one of `rect`, `ellipse` and `polygon`")


class Word(Struct, frozen=True, gc=False):
    text: Annotated[str, Meta(max_length=1000)]
    rect: Rect


class Sentence(Struct, frozen=True, gc=False):
    """Words in reading order. Lines and the direction of reading follow from their boxes."""

    name: Name
    words: Annotated[tuple[Word, ...], Meta(min_length=1)]


class Layout(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """`direction` is needed only where the boxes cannot tell it, as with one word a line."""

    aois: tuple[Aoi, ...] = ()
    sentences: tuple[Sentence, ...] = ()
    direction: Literal["ltr", "rtl"] | None = None

    def __post_init__(self) -> None:
        for kind, items in (("AOIs", self.aois), ("sentences", self.sentences)):
            if len(items) > MAX_AREAS:
                raise InputError(f"the layout has {len(items)} {kind}; the limit is {MAX_AREAS}")
            for name, count in Counter(item.name for item in items).items():
                if count > 1:
                    raise InputError(f"{count} {kind} are named {name!r}; give each its own name")
        words = sum(len(sentence.words) for sentence in self.sentences)
        if words > MAX_WORDS:
            raise InputError(f"the layout has {words} words; the limit is {MAX_WORDS}")

    @property
    def areas(self) -> list[str]:
        """The states of the SR: the AOIs or, without any, the sentences."""
        return [area.name for area in self.aois or self.sentences]
