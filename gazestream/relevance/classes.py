"""The classes of relevance, and the ways in which people write them."""

from typing import Literal, TypeAlias

from gazestream.core.errors import InputError

ClassName: TypeAlias = Literal["irrelevant", "relevant", "correct"]
CLASSES: tuple[ClassName, ...] = ("irrelevant", "relevant", "correct")

_SPELLINGS = (
    ("i", "0", "0.0", "no", "false", "not relevant"),
    ("r", "1", "1.0", "yes", "true"),
    ("c", "2", "2.0"),
)
_CLASS_OF = {text: name for name, texts in zip(CLASSES, _SPELLINGS, strict=True) for text in (name, *texts)}


def class_of(label: str) -> ClassName:
    try:
        return _CLASS_OF[label.strip().lower()]
    except KeyError:
        raise InputError(
            f"{label!r} is not a class; write irrelevant, relevant or correct (or I, R, C, or 0, 1, 2)"
        ) from None
