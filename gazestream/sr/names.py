"""Names of AOIs and participants, as people read them."""

import re
from collections.abc import Iterable, Sequence

_SHOWN = 12


def in_natural_order(names: Iterable[str]) -> list[str]:
    """p2 comes before p10."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name))


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
    return ", ".join(map(repr, names[:_SHOWN])) + more
