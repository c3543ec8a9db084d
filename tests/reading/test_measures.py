"""The reading measures of worked examples."""

from hypothesis import given
from hypothesis import strategies as st

from gazestream.reading.measures import measure

# Word 1 is skipped and then returned to, twice, from word 2. One fixation is on no word.
WORKED = [(0, 200), (2, 150), (2, 100), (1, 120), (2, 80), (None, 500), (1, 60), (4, 210), (2, 90)]


def test_a_worked_sentence():
    words = measure(WORKED)
    assert {place: word.skipped for place, word in words.items()} == {0: False, 1: True, 2: False, 4: False}
    word = words[2]
    assert (word.first_fixation_ms, word.first_visit_ms, word.go_past_ms) == (150, 250, 510)
    assert (word.total_ms, word.fixations, word.visits) == (420, 4, 3)
    assert (word.regressions_in, word.regressions_out) == (1, 2)
    assert (words[1].regressions_in, words[1].regressions_out) == (2, 0)
    assert words[4].go_past_ms == 300  # The trial ended before the reader went past it.


def test_a_fixation_on_no_word_ends_the_first_pass():
    word = measure([(0, 200), (None, 100), (0, 50), (1, 10)])[0]
    assert (word.first_visit_ms, word.go_past_ms, word.visits) == (200, 250, 2)


@given(st.lists(st.tuples(st.none() | st.integers(0, 6), st.integers(1, 500))))
def test_go_past_time_is_all_time_on_words_until_a_later_word(fixations):
    on_words = [(place, ms) for place, ms in fixations if place is not None]
    places = [place for place, _ in on_words]
    for place, word in measure(fixations).items():
        first = places.index(place)
        passed = next((n for n in range(first, len(places)) if places[n] > place), len(places))
        assert word.go_past_ms == sum(ms for _, ms in on_words[first:passed])
        assert word.skipped == any(other > place for other in places[:first])
        assert word.first_fixation_ms <= word.first_visit_ms <= min(word.go_past_ms, word.total_ms)
