"""Lines, words and the edge of the text, by either method."""

import math
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazestream.core.layout import Aoi, Layout, Sentence, Word
from gazestream.reading.locator import WordLocator
from gazestream.reading.text import Text
from tests.reading.pages import centres, locate_all, page, reshaped, scrolled, sentence

either_method = pytest.mark.parametrize("method", ["filter", "nearest"])


def joined(name, *parts):
    return Sentence(name, tuple(word for part in parts for word in part.words))


def columns(second_top):
    second = (sentence(f"r{n}", 500, second_top + 40 * n, words=5) for n in range(3))
    return Layout(sentences=(*page(3, words=5).sentences, *second))


def uneven(left, top, width, height):
    """Boxes drawn round the ink: with an ascender, with a descender, and with neither."""
    above, below = ((0, 6), (7, 0), (7, 6))[int(left) // 70 % 3]
    return left, top + above, width, height - above - below


WRAPPED = (
    joined("a", sentence("", 100, 100, words=6), sentence("", 100, 140, words=2)),
    sentence("b", 240, 140, words=2),
    joined("c", sentence("", 380, 140, words=2), sentence("", 100, 180, words=3)),
)
MIXED = (
    sentence("small", 100, 60, height=12),
    sentence("print", 100, 74, height=12),
    *page(9, spacing=90, height=40).sentences,
)
# Each layout, and the line of each of its words.
LAYOUTS = {
    "plain": (page(3, words=4), [0] * 4 + [1] * 4 + [2] * 4),
    "touching": (page(3, words=3, spacing=81, height=81, width=70), [0] * 3 + [1] * 3 + [2] * 3),
    "overlapping": (page(3, words=3, height=50, width=80), [0] * 3 + [1] * 3 + [2] * 3),
    "tight": (page(3, words=3, spacing=14, height=13), [0] * 3 + [1] * 3 + [2] * 3),
    "uneven": (reshaped(page(2, words=5, spacing=26), uneven), [0] * 5 + [1] * 5),
    "one line": (page(1, words=4), [0] * 4),
    "one word a line": (page(4, words=1), [0, 1, 2, 3]),
    "right to left": (page(2, words=4, left=900, step=-70), [0] * 4 + [1] * 4),
    "wrapped": (Layout(sentences=WRAPPED), [0] * 6 + [1] * 6 + [2] * 3),
    "listed from the bottom": (Layout(sentences=page(3, words=2).sentences[::-1]), [2, 2, 1, 1, 0, 0]),
    "columns": (columns(100), [line for line in (0, 1, 2, 0, 1, 2) for _ in range(5)]),
    "staggered columns": (columns(120), [line for line in (0, 2, 4, 1, 3, 5) for _ in range(5)]),
    "mixed sizes": (Layout(sentences=MIXED), [line for line in range(11) for _ in range(10)]),
}


@either_method
@pytest.mark.parametrize("name", LAYOUTS)
def test_lines_count_from_the_top(name, method):
    layout, lines = LAYOUTS[name]
    assert [place.line for place in locate_all(layout, centres(layout), method)] == lines


@pytest.mark.parametrize("name", LAYOUTS)
def test_any_two_word_centres_get_those_words(name):
    layout, _ = LAYOUTS[name]
    for pair in product(centres(layout)[:30], repeat=2):
        assert [place[:2] for place in locate_all(layout, pair)] == [point[2:] for point in pair]


@either_method
@given(st.sampled_from(list(LAYOUTS)), st.data())
def test_word_centres_in_any_order_get_those_words(method, name, data):
    layout, _ = LAYOUTS[name]
    points = data.draw(st.lists(st.sampled_from(centres(layout)), max_size=40))
    assert [place[:2] for place in locate_all(layout, points, method)] == [point[2:] for point in points]


@given(st.floats(0, 1000), st.floats(0, 350))
def test_nearest_agrees_with_measuring_every_box(x, y):
    layout = columns(120)
    gaps = {
        (name, word): math.hypot(max(abs(x - at_x) - 30, 0), max(abs(y - at_y) - 12, 0))
        for at_x, at_y, name, word in centres(layout)
    }
    place = WordLocator(layout, "nearest").locate(x, y)
    if place:
        assert gaps[place[:2]] == pytest.approx(min(gaps.values()), abs=1e-5)
    else:
        assert min(gaps.values()) > 59.99


@either_method
@pytest.mark.parametrize("scale", [0.5, 1, 4])
def test_reach_is_two_and_a_half_text_sizes(method, scale):
    locator = WordLocator(
        reshaped(page(), lambda *rect: tuple(scale * side for side in rect)), method, px_per_deg=40 * scale
    )
    for (x, y), (dx, dy) in {(130, 100): (0, -1), (130, 404): (0, 1), (100, 112): (-1, 0)}.items():
        assert locator.peek(scale * (x + 59 * dx), scale * (y + 59 * dy))
        assert locator.peek(scale * (x + 61 * dx), scale * (y + 61 * dy)) is None


@either_method
@pytest.mark.parametrize("point", [(math.nan, 112), (130, math.nan), (math.inf, 112), (130, -math.inf)])
def test_a_position_that_is_no_number_has_no_place(method, point):
    assert WordLocator(page(), method).locate(*point) is None


@either_method
def test_text_scrolled_off_the_top_keeps_its_lines_but_gets_no_gaze(method):
    locator = WordLocator(scrolled(page(), -205), method)
    assert locator.locate(130, 2)[:3] == ("s3", 0, 3)


@either_method
def test_a_layout_without_sentences_has_no_places(method):
    assert WordLocator(Layout(aois=(Aoi("a", (0, 0, 500, 500)),)), method).locate(130, 112) is None


def test_direction_comes_from_the_boxes_unless_it_is_given():
    def leftward(*sentences, direction=None):
        runs = Text(Layout(sentences=sentences, direction=direction)).runs
        return (runs["end_px"] < runs["start_px"]).tolist()

    hebrew, english = sentence("a", 900, 100, step=-70), sentence("b", 100, 140, words=3)
    single = sentence("c", 900, 180, words=1)
    assert leftward(hebrew, english, single) == [True, False, True]
    assert leftward(single) == [False]
    assert leftward(single, direction="rtl") == [True]


EXTENTS = st.floats(0, 1e7, exclude_min=True)
RECTS = st.tuples(st.floats(-1e7, 1e7), st.floats(-1e7, 1e7), EXTENTS, EXTENTS)


@given(st.lists(RECTS, min_size=1, max_size=8))
def test_any_valid_boxes_give_a_probability(rects):
    layout = Layout(sentences=(Sentence("s", tuple(Word("", rect) for rect in rects)),))
    for place in locate_all(layout, centres(layout) * 2):
        assert place is None or 0 < place.confidence <= 1


@either_method
def test_a_sentence_may_be_a_rect_beside_or_around_words(method):
    blocks = Sentence("figure", rect=(0, 0, 900, 600)), Sentence("inset", rect=(600, 400, 100, 100))
    locator = WordLocator(Layout(sentences=(*blocks, *page(1).sentences)), method)
    assert locator.locate(200, 112)[:3] == ("s0", 1, 0)
    assert locator.locate(200, 140) == ("figure", None, None, None)
    assert locator.locate(650, 450).sentence == "inset"
    assert locator.locate(900, 300) is None
    locator.update(Layout(sentences=blocks))
    assert locator.locate(200, 112).sentence == "figure"


def test_boxes_that_touch_all_round_are_taken_as_they_are_by_the_nearest_method():
    locator = WordLocator(page(2, height=40, width=70), "nearest")
    assert locator.locate(170, 140)[:2] == ("s1", 1)  # A corner of four boxes.
    assert locator.locate(100, 100)[:2] == ("s0", 0)
    assert locator.locate(97, 120) is None
    assert WordLocator(page(2, height=20, width=70), "nearest").locate(97, 125)[:2] == ("s0", 0)
