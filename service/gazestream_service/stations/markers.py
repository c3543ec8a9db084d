"""Publishes fixations, saccades and trial marks on LSL, for LabRecorder and EEG."""

import msgspec

from gazestream.core.events import (
    Event,
    FixationEnd,
    FixationStart,
    Saccade,
    TrialResult,
    TrialStarted,
    to_json,
)
from gazestream.lsl.outlets import marker_outlet

_BULKY = ("layout", "labels", "scanpath", "sr", "relevance", "quality", "participant_sr")


class Markers:
    def __init__(self, stream: str) -> None:
        self._outlet = marker_outlet(f"{stream} events", f"gazestream-events-{stream}")

    def push(self, event: Event, to_lsl_s: float) -> None:
        """A marker is stamped with when the thing happened, not with when it was known."""
        if isinstance(event, FixationStart | Saccade | TrialStarted):
            t_s = event.start_s
        elif isinstance(event, FixationEnd | TrialResult):
            t_s = event.end_s
        else:
            return
        fields = {name: value for name, value in msgspec.structs.asdict(event).items() if name not in _BULKY}
        text = to_json({"type": event.__struct_config__.tag} | fields).decode()
        self._outlet.push_sample([text], t_s + to_lsl_s)
