"""Which AOI a point is in. Where AOIs overlap the smallest wins, and among equals the first listed."""

import math
from collections.abc import Sequence

import numpy as np

from gazestream.core.jit import kernel
from gazestream.core.layout import Aoi
from gazestream.core.samples import Floats

_RECT, _ELLIPSE, _POLYGON = range(3)


class AoiFinder:
    def __init__(self, aois: Sequence[Aoi]) -> None:
        ranked = sorted(aois, key=_area)
        vertices: list[tuple[float, float]] = []
        shapes: list[tuple[float, ...]] = []
        for aoi in ranked:
            if aoi.polygon:
                xs, ys = zip(*aoi.polygon, strict=True)
                span = len(vertices), len(vertices) + len(aoi.polygon)
                shapes.append((min(xs), min(ys), max(xs), max(ys), _POLYGON, *span))
                vertices += aoi.polygon
            elif box := aoi.rect or aoi.ellipse:
                left, top, width, height = box
                shapes.append((left, top, left + width, top + height, _RECT if aoi.rect else _ELLIPSE, 0, 0))
        self._names = [*(aoi.name for aoi in ranked), None]
        self._shapes = np.array(shapes, np.float64).reshape(-1, 7)
        self._vertices = np.array(vertices, np.float64).reshape(-1, 2)

    def find(self, x_px: float, y_px: float) -> str | None:
        """An AOI holds its left and top edges but not the others, so neighbours never share a point."""
        return self._names[_find(self._shapes, self._vertices, x_px, y_px)]


def _area(aoi: Aoi) -> float:
    if box := aoi.rect or aoi.ellipse:
        return box[2] * box[3] * (1 if aoi.rect else math.pi / 4)
    points = aoi.polygon or ()
    return abs(sum(points[i - 1][0] * y - x * points[i - 1][1] for i, (x, y) in enumerate(points))) / 2


@kernel
def _find(shapes: Floats, vertices: Floats, x: float, y: float) -> int:
    for i in range(len(shapes)):
        left, top, right, bottom = shapes[i, 0], shapes[i, 1], shapes[i, 2], shapes[i, 3]
        if not (left <= x < right and top <= y < bottom):
            continue
        inside = shapes[i, 4] == _RECT
        if shapes[i, 4] == _ELLIPSE:
            u, v = (2 * x - left - right) / (right - left), (2 * y - top - bottom) / (bottom - top)
            inside = u * u + v * v <= 1
        previous = int(shapes[i, 6]) - 1
        for j in range(int(shapes[i, 5]), int(shapes[i, 6])):  # A polygon, by the even-odd rule.
            x0, y0, x1, y1 = vertices[previous, 0], vertices[previous, 1], vertices[j, 0], vertices[j, 1]
            if (y0 > y) != (y1 > y) and x < x0 + (y - y0) * (x1 - x0) / (y1 - y0):
                inside = not inside
            previous = j
        if inside:
            return i
    return -1
