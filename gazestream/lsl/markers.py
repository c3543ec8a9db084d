"""Which streams hold markers, and how a sample becomes one: the same live and from XDF."""

from collections.abc import Iterable
from typing import Any

from gazestream.core.inputs import Marker

EVENTS_SOURCE = "gazestream-events-"
"""How the source id of the service's own marker outlets begins."""
_SCRIPT_SOURCE = "gazestream-script-"
_TYPES = "markers", "marker", "events", "triggers"
_MAX_TEXT = 65_536


def holds_markers(kind: str, source_id: str, is_text: bool, rate_hz: float) -> bool:
    """Not the events that the service has derived, nor a replay's script, nor a sampled trigger line."""
    if source_id.startswith((EVENTS_SOURCE, _SCRIPT_SOURCE)):
        return False
    if kind.lower() in _TYPES:
        return is_text or not rate_hz
    return is_text and not rate_hz


def marker_of(t_us: int, values: Iterable[Any], stream: str) -> Marker:
    """The first channel is the marker's name, and any others are its value."""
    name, *rest = map(_text, values)
    return Marker(t_us, name[:_MAX_TEXT], " ".join(rest)[:_MAX_TEXT] or None, stream)


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return value.strip() if isinstance(value, str) else f"{value:.15g}"
