"""Which AOI a point is in. Where AOIs overlap the smallest wins, and among equals the first listed."""

import math
from collections.abc import Sequence

import numpy as np

from gazestream.core.jit import kernel
from gazestream.core.layout import Aoi
from gazestream.core.samples import Floats, Ints

_RECT, _ELLIPSE, _POLYGON = range(3)
_ON_THE_EDGE_PX = 1e-9


class AoiFinder:
    """Looks points up among a layout's AOIs."""

    def __init__(self, aois: Sequence[Aoi]) -> None:
        ranked = sorted(aois, key=_area)
        self.names = [*(aoi.name for aoi in ranked), None]
        self._shapes, self._vertices = pack(ranked)

    def find(self, x_px: float, y_px: float) -> str | None:
        """An AOI holds its left and top edges but not the others, so neighbours never share a point."""
        return self.names[_find(self._shapes, self._vertices, float(x_px), float(y_px))]

    def find_all(self, x_px: Floats, y_px: Floats) -> Ints:
        """For each point, its AOI's place in `names`, or -1."""
        found = np.empty(len(x_px), np.int64)
        _find_all(self._shapes, self._vertices, x_px, y_px, found)
        return found


def pack(aois: Sequence[Aoi]) -> tuple[Floats, Floats]:
    """AOIs as kernels take them: a row of bounds, kind and span of vertices for each, and the vertices."""
    vertices: list[tuple[float, float]] = []
    shapes: list[tuple[float, ...]] = []
    for aoi in aois:
        if aoi.polygon:
            xs, ys = zip(*aoi.polygon, strict=True)
            span = len(vertices), len(vertices) + len(aoi.polygon)
            shapes.append((min(xs), min(ys), max(xs), max(ys), _POLYGON, *span))
            vertices += aoi.polygon
        elif box := aoi.rect or aoi.ellipse:
            left, top, width, height = box
            shapes.append((left, top, left + width, top + height, _RECT if aoi.rect else _ELLIPSE, 0, 0))
    return np.array(shapes, np.float64).reshape(-1, 7), np.array(vertices, np.float64).reshape(-1, 2)


def _area(aoi: Aoi) -> float:
    if box := aoi.rect or aoi.ellipse:
        return box[2] * box[3] * (1 if aoi.rect else math.pi / 4)
    points = aoi.polygon or ()
    return abs(sum(points[i - 1][0] * y - x * points[i - 1][1] for i, (x, y) in enumerate(points))) / 2


@kernel
def _find(shapes: Floats, vertices: Floats, x: float, y: float) -> int:
    for i in range(len(shapes)):
        if shapes[i, 0] <= x < shapes[i, 2] and _holds(shapes, vertices, i, x, y):
            return i
    return -1


@kernel
def _find_all(shapes: Floats, vertices: Floats, x: Floats, y: Floats, found: Ints) -> None:
    for i in range(len(x)):
        found[i] = _find(shapes, vertices, x[i], y[i])


@kernel
def depth_in(shapes: Floats, vertices: Floats, first: int, stop: int, x: float, y: float) -> float:
    """How far a point is inside any of some shapes. Outside all of them it is negative."""
    depth = -np.inf
    for i in range(first, stop):
        distance = max(_distance_to_edge(shapes, vertices, i, x, y), _ON_THE_EDGE_PX)
        depth = max(depth, distance if _holds(shapes, vertices, i, x, y) else -distance)
    return depth


@kernel
def _holds(shapes: Floats, vertices: Floats, i: int, x: float, y: float) -> bool:
    left, top, right, bottom = shapes[i, 0], shapes[i, 1], shapes[i, 2], shapes[i, 3]
    if not (left <= x < right and top <= y < bottom):
        return False
    inside = bool(shapes[i, 4] == _RECT)
    if shapes[i, 4] == _ELLIPSE:
        u, v = (2 * x - left - right) / (right - left), (2 * y - top - bottom) / (bottom - top)
        inside = u * u + v * v <= 1
    previous = int(shapes[i, 6]) - 1
    for j in range(int(shapes[i, 5]), int(shapes[i, 6])):  # A polygon, by the even-odd rule.
        x0, y0, x1, y1 = vertices[previous, 0], vertices[previous, 1], vertices[j, 0], vertices[j, 1]
        if (y0 > y) != (y1 > y) and x < x0 + (y - y0) * (x1 - x0) / (y1 - y0):
            inside = not inside
        previous = j
    return inside


@kernel
def _distance_to_edge(shapes: Floats, vertices: Floats, i: int, x: float, y: float) -> float:
    """Exact for a polygon. For the other shapes it is never too large."""
    left, top, right, bottom = shapes[i, 0], shapes[i, 1], shapes[i, 2], shapes[i, 3]
    if shapes[i, 4] == _RECT:
        return float(abs(min(x - left, right - x, y - top, bottom - y)))
    if shapes[i, 4] == _ELLIPSE:
        u, v = (2 * x - left - right) / (right - left), (2 * y - top - bottom) / (bottom - top)
        return float(abs(1 - math.sqrt(u * u + v * v)) * min(right - left, bottom - top) / 2)
    nearest, previous = np.inf, int(shapes[i, 6]) - 1
    for j in range(int(shapes[i, 5]), int(shapes[i, 6])):
        dx, dy = vertices[j, 0] - vertices[previous, 0], vertices[j, 1] - vertices[previous, 1]
        px, py = x - vertices[previous, 0], y - vertices[previous, 1]
        along = min(max((px * dx + py * dy) / max(dx * dx + dy * dy, _ON_THE_EDGE_PX), 0.0), 1.0)
        nearest, previous = min(nearest, (px - along * dx) ** 2 + (py - along * dy) ** 2), j
    return math.sqrt(nearest)
