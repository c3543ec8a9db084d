"""Trials as the messages that an experiment sends to an EyeLink."""

from gazestream.core.inputs import Marker, TrialEnd, TrialStart, Variables


def messages_for(entry: TrialStart | TrialEnd | Marker) -> list[str]:
    """Word boxes and rectangular AOIs become interest areas."""
    if isinstance(entry, Marker):
        return [entry.name if entry.value is None else f"{entry.name} {entry.value}"]
    if isinstance(entry, TrialEnd):
        return [*_variables(entry.variables), "TRIAL_RESULT 0"]
    boxes = [(word.text, word.rect) for sentence in entry.layout.sentences for word in sentence.words]
    boxes += [(aoi.name, aoi.rect) for aoi in entry.layout.aois if aoi.rect]
    areas = [
        f"!V IAREA RECTANGLE {number} {left:g} {top:g} {left + width:g} {top + height:g} {label}"
        for number, (label, (left, top, width, height)) in enumerate(boxes, 1)
    ]
    return [f"TRIALID {entry.trial}", *areas, *_variables(entry.variables)]


def _variables(variables: Variables) -> list[str]:
    return [f"!V TRIAL_VAR {name} {value}" for name, value in variables.items()]
