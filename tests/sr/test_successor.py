import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazestream.sr.scanpaths import Preparation, clipped, numbered
from gazestream.sr.successor import Learning, Scanpaths, Successor, scanpath_sr

CHAIN = np.array([[0, 0.3, 0.8], [0.9, 0, 0.2], [0.1, 0.7, 0]])


def visited(scanpath, areas="abc", alpha=0.5, gamma=0.2, keep_repeats=False):
    successor = Successor(list(areas), alpha, gamma, keep_repeats)
    for name in scanpath:
        successor.visit(name)
    return successor


@pytest.fixture(scope="module")
def walk():
    visits, thresholds = [0], CHAIN.cumsum(axis=0).T.tolist()
    for draw in np.random.default_rng(0).random(100_000).tolist():
        visits.append(sum(draw > threshold for threshold in thresholds[visits[-1]][:-1]))
    return np.array(visits)


def test_the_sr_equals_equation_1_worked_by_hand():
    # a to b: M_a = .5 (I_b)                      = (0, .5, 0)
    # b to c: M_b = .5 (I_c)                      = (0, 0, .5)
    # c to a: M_c = .5 (I_a + .2 M_a)             = (.5, .05, 0)
    # a to b: M_a = M_a + .5 (I_b + .2 M_b - M_a) = (0, .75, .05)
    expected = [[0, 0, 0.5], [0.75, 0, 0.05], [0.05, 0.5, 0]]
    assert visited("abcab").matrix == pytest.approx(np.array(expected))


def test_repeats_count_once_even_around_a_fixation_on_no_area():
    successor = Successor(list("abc"), 0.5, 0.2)
    assert [successor.visit(name) for name in ("a", "a", None, "a", "b")] == [True, False, False, False, True]
    assert successor.scanpath == ["a", "b"]
    assert np.array_equal(successor.matrix, visited("ab").matrix)


def test_kept_repeats_update_the_sender_from_itself():
    assert visited("aaa", keep_repeats=True).matrix[0, 0] == pytest.approx(0.5 + 0.5 * (1 + 0.2 * 0.5 - 0.5))


def test_new_areas_keep_what_was_learnt_and_what_was_handed_out():
    successor = visited("aba", areas="ab")
    areas, matrix = successor.areas, successor.matrix
    successor.extend(["c", "a"])
    successor.visit("c")
    assert np.array_equal(successor.matrix, visited("abac").matrix)
    assert areas == ["a", "b"]
    assert np.array_equal(matrix, visited("aba", areas="ab").matrix)


@given(st.lists(st.text("abc", min_size=1), min_size=1, max_size=4), st.floats(0.01, 1), st.floats(0, 0.99))
def test_fitting_learns_what_the_live_updater_does(scanpaths, alpha, gamma):
    live = [visited(scanpath, alpha=alpha, gamma=gamma, keep_repeats=True).matrix for scanpath in scanpaths]
    packed = Scanpaths([[numbered(scanpath, "abc") for scanpath in scanpaths]], 3)
    assert packed.mean_srs(Learning(alpha, gamma))[0] == pytest.approx(np.mean(live, axis=0))


@pytest.mark.parametrize(
    ("learning", "first_term"),
    [
        (Learning(0.001, 0.5), CHAIN),
        (Learning(0.001, 0.5, standard=True), np.eye(3)),
        (Learning(0.9, 0.5, decay=True), CHAIN),
    ],
    ids=["small alpha", "standard", "decay"],
)
def test_the_sr_tends_to_its_closed_form(walk, learning, first_term):
    ideal = first_term @ np.linalg.inv(np.eye(3) - 0.5 * CHAIN)
    assert scanpath_sr(walk, 3, learning) == pytest.approx(ideal, abs=0.03)


@pytest.mark.parametrize(
    ("length", "kept"),
    [(100, range(100)), (101, range(20, 101)), (125, range(25, 125)), (200, range(40, 192))],
)
def test_clipping_follows_the_paper(length, kept):
    assert clipped(range(length)) == kept


def test_repeats_are_collapsed_before_clipping():
    scanpath = "aabb" * 50
    assert len(Preparation().visits(scanpath, "ab")) == 100
    assert len(Preparation(keep_repeats=True).visits(scanpath, "ab")) == 152
    assert len(Preparation(keep_repeats=True, clip=False).visits(scanpath, "ab")) == 200
