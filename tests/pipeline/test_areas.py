import pytest

from gazestream.core.layout import Aoi
from gazestream.pipeline.areas import AoiFinder

FINDER = AoiFinder(
    [
        Aoi("page", rect=(0, 0, 1000, 1000)),
        Aoi("left", rect=(0, 0, 100, 100)),
        Aoi("twin", rect=(0, 0, 100, 100)),
        Aoi("right", rect=(100, 0, 100, 100)),
        Aoi("face", ellipse=(300, 0, 200, 100)),
        Aoi("ell", polygon=((0, 200), (100, 200), (100, 300), (200, 300), (200, 400), (0, 400))),
    ]
)


@pytest.mark.parametrize(
    ("x", "y", "name"),
    [
        (0, 0, "left"),
        (100, 50, "right"),
        (490, 50, "face"),
        (305, 5, "page"),
        (50, 250, "ell"),
        (150, 350, "ell"),
        (150, 250, "page"),
        (1000, 500, None),
    ],
)
def test_the_smallest_shape_that_holds_a_point_wins(x, y, name):
    assert FINDER.find(float(x), float(y)) == name
