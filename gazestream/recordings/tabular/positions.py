"""Brings a table's positions to pixels from the top left of the screen."""

import numpy as np

from gazestream.core.errors import InputError
from gazestream.core.gaze import blank_lost
from gazestream.core.samples import Screen, X, Y
from gazestream.recordings.tabular.columns import Columns
from gazestream.recordings.tabular.plan import Plan

_SHARE_OF_SCREEN = {"left": 0, "top": 0, "center": 0.5, "right": 1, "bottom": 1}


def to_pixels(plan: Plan, columns: Columns, screen: Screen) -> None:
    """In place, for gaze and for the vendor's own fixations."""
    _check_unit(plan, columns, screen)
    if plan.unit == "px" and plan.origin == ("left", "top"):
        return
    if screen.size_px is None:
        how = "in fractions" if plan.unit == "norm" else f"from the {' '.join(dict.fromkeys(plan.origin))}"
        raise InputError(
            f"{plan.header.path} gives gaze {how} of the screen but not the screen's size; "
            "add it, as --screen-px 1280x1024"
        )
    if plan.of_samples:
        blank_lost(columns.gaze, screen)  # The values that stand for lost gaze could not be told afterwards.
    for axis, name, size_px, origin in zip((X, Y), "xy", screen.size_px, plan.origin, strict=True):
        scale = size_px if plan.unit == "norm" else 1
        # From an edge, a coordinate grows into the screen. From the centre, y grows upwards.
        if origin in ("right", "bottom") or (origin, axis) == ("center", Y):
            scale = -scale
        for values in (columns.gaze[:, :, axis], columns.extras.get(f"event_{name}")):
            if values is not None:
                values *= scale
                values += _SHARE_OF_SCREEN[origin] * size_px


def _check_unit(plan: Plan, columns: Columns, screen: Screen) -> None:
    where = f"{plan.header.path}: column {plan.columns[f'{plan.eyes[0]}x_{plan.unit}']!r}"
    gaze = columns.gaze[:: len(columns.gaze) // 10_000 + 1].copy()
    blank_lost(gaze, screen)
    some = np.abs(gaze[:, :, (X, Y)][~np.isnan(gaze[:, :, X])]).ravel()
    fractions = len(some) >= 8 and np.mean(some <= 1.5) > 0.9 and (some % 1).any()
    if plan.unit == "px" and fractions:
        raise InputError(
            f"{where} holds fractions of the screen, not pixels; map x_norm and y_norm with --columns, "
            "and give --screen-px"
        )
    if plan.unit == "norm" and len(some) and np.median(some) > 5:
        raise InputError(f"{where} does not run from 0 to 1; map x_px and y_px with --columns")
