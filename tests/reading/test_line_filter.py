"""The line filter under drift, jumps and changes of layout."""

import numpy as np
import pytest

from benchmarks.lines import DRIFTS, carr_trials, filtered, nearest_line, search_trials, shares, tally
from gazestream.core.layout import Layout, Sentence
from gazestream.reading.locator import WordLocator
from tests.reading.pages import SPACING, centre, centres, locate_all, page, reshaped, scrolled

# In line spacings, from the progress through the text and the place along the line, both 0 to 1.
DRIFT_SHAPES = {
    "sinking": lambda progress, along: 1.2 * progress,
    "rising": lambda progress, along: -1.2 * progress,
    "sloping": lambda progress, along: 0.9 * along,
    "arching": lambda progress, along: -0.7 * np.sin(np.pi * along),
    "offset": lambda progress, along: 0.55,
}


def drifting(layout, shape="sinking"):
    """A straight reading of a page of ten words a line."""
    points, rng = centres(layout), np.random.default_rng(1)
    return [
        (x, y + SPACING * DRIFT_SHAPES[shape](n / len(points), word / 9) + rng.normal(0, 2), name, word)
        for n, (x, y, name, word) in enumerate(points)
    ]


def words(places):
    return [place[:2] for place in places]


def targets(points):
    return [point[2:] for point in points]


def after_drifting(layout, lines=5):
    """A locator that has read some lines, by the end of which the gaze is 30 px low."""
    locator = WordLocator(layout, "filter")
    for x, y, *_ in drifting(layout)[: 10 * lines]:
        locator.locate(x, y)
    return locator


def read(locator, sentence, low=30, span=slice(None)):
    return {locator.locate(x, y + low).sentence for x, y in map(centre, sentence.words[span])}


@pytest.mark.parametrize("shape", DRIFT_SHAPES)
@pytest.mark.parametrize("layout", [page(), page(left=900, step=-70)], ids=["ltr", "rtl"])
def test_it_follows_drift_that_defeats_the_nearest_word(layout, shape):
    points = drifting(layout, shape)
    assert words(locate_all(layout, points)) == targets(points)
    assert words(locate_all(layout, points, "nearest")) != targets(points)


def test_it_follows_drift_down_one_column_and_then_the_next():
    second = (Sentence(f"r{s.name}", s.words) for s in page(left=830).sentences)
    layout = Layout(sentences=(*page().sentences, *second))
    points = [(x, y + 28 * min(n / 40, 1), *target) for n, (x, y, *target) in enumerate(centres(layout))]
    assert words(locate_all(layout, points)) == targets(points)


def test_it_follows_rereading_and_skipping_under_drift():
    layout = page()
    locator = after_drifting(layout)
    for line in (1, 5, 5, 7, 2):
        assert read(locator, layout.sentences[line]) == {f"s{line}"}


@pytest.mark.parametrize("line", range(8))
@pytest.mark.parametrize("error", [-8, 8])
def test_reading_may_start_on_any_line(line, error):
    assert read(WordLocator(page(), "filter"), page().sentences[line], error) == {f"s{line}"}


def test_the_answers_do_not_depend_on_scale_or_position():
    points = drifting(page())
    large = reshaped(page(), lambda left, top, width, height: (3 * left + 7, 3 * top, 3 * width, 3 * height))
    scaled = locate_all(large, [(3 * x + 7, 3 * y) for x, y, *_ in points], px_per_deg=120)
    assert [place[1:] for place in scaled] == [pytest.approx(p[1:]) for p in locate_all(page(), points)]


@pytest.mark.parametrize("px_per_deg", [None, 25, 60])
def test_gaze_inside_a_paragraphs_box_stays_there(px_per_deg):
    layout = page(3, top=0, left=0, spacing=400, height=400, step=400, width=400, words=2)
    points = [(100, y) for y in (330, 20, 390, 410, 700, 100, 1150, 790)]
    places = locate_all(layout, points, px_per_deg=px_per_deg)
    assert [place.sentence for place in places] == [f"s{y // 400}" for _, y in points]


def test_large_text_is_not_taken_to_drift_more():
    layout = page(4, spacing=150, height=150, step=300, width=300, words=4)
    low = [(x, y + 55, *target) for x, y, *target in centres(layout)]
    assert words(locate_all(layout, low[3:4] + low[:1] + low[7:8])) == targets(low[3:4] + low[:1] + low[7:8])


def test_peeking_and_looking_away_change_nothing():
    points, locator = drifting(page()), WordLocator(page(), "filter")
    for (x, y, *_), expected in zip(points, locate_all(page(), points), strict=True):
        assert locator.peek(400, 300)
        assert locator.locate(x, 900) is None
        assert locator.peek(x, y) == locator.locate(x, y) == expected


def test_confidence_is_low_between_lines():
    locator = WordLocator(page(), "filter")
    assert locator.peek(130, 232).confidence > 0.95
    assert locator.peek(130, 252).confidence < 0.55


@pytest.mark.parametrize("down", [-80, -40, -17, 25, 40])
@pytest.mark.parametrize("line", [5, 6])
def test_drift_is_kept_through_scrolling(down, line):
    locator, layout = after_drifting(page()), scrolled(page(), down)
    assert read(locator, page().sentences[5], span=slice(4)) == {"s5"}
    locator.update(layout)
    assert read(locator, layout.sentences[line], span=slice(4, None)) == {f"s{line}"}


def test_drift_is_kept_through_a_blank_screen_and_new_text():
    locator = after_drifting(page())
    locator.update(Layout())
    assert locator.locate(130, 300) is None
    renamed = Layout(sentences=tuple(Sentence(f"new {s.name}", s.words) for s in page(6, words=8).sentences))
    locator.update(renamed)
    assert read(locator, renamed.sentences[3]) == {"new s3"}


def test_reranking_gives_the_gaze_to_the_sentence_now_under_it():
    locator, names = after_drifting(page()), [f"s{line}" for line in range(8)]
    reranked = [Sentence(name, s.words) for name, s in zip(names, page().sentences[::-1], strict=True)]
    locator.update(Layout(sentences=tuple(reranked)))
    assert locator.locate(130, 312 + 30)[:3] == ("s2", 0, 5)


def test_sending_the_same_layout_again_changes_nothing():
    points, locator = drifting(page()), WordLocator(page(), "filter")
    points[25:25] = points[3:5]
    for (x, y, *_), expected in zip(points, locate_all(page(), points), strict=True):
        locator.update(page())
        assert locator.locate(x, y) == expected


def test_it_recovers_when_the_drift_is_corrected():
    layout = page(16)
    locator = after_drifting(layout, lines=13)
    for line in (13, 2, 7):
        read(locator, layout.sentences[line], low=1)
    assert read(locator, layout.sentences[8], low=1) == {"s8"}


@pytest.mark.parametrize("shuffled", [False, True])
def test_title_search_beats_the_nearest_line(shuffled):
    trials = [trial for drift in DRIFTS for trial in search_trials(drift, shuffled, count=20)]
    assert shares(tally(trials, filtered))[0] > max(0.995, shares(tally(trials, nearest_line))[0])


def test_real_reading_agrees_with_the_correctors(data):
    line, sentence, worst_trial = shares(tally(carr_trials(data), filtered))
    assert line >= 0.97
    assert sentence >= 0.99
    assert worst_trial >= 0.8
