import numpy as np
import pytest

from gazestream.core.errors import InputError
from gazestream.core.inputs import PastTrial, Resume, Review, TrialStart
from gazestream.core.settings import Settings
from gazestream.fitting.sr.search import Method
from gazestream.fitting.sr.study import study
from gazestream.sr.participants import MAX_LEFT_OUT, Participants
from gazestream.sr.scanpaths import numbered
from gazestream.sr.successor import Learning, scanpath_sr
from tests.sr.cohorts import AREAS, document_of, small_cohort

# Format version 1, as users have it on disk. Every later release must read it.
VERSION_1 = {
    "format": "gazestream-sr-model",
    "version": 1,
    "aois": ["a", "b"],
    "preprocessing": {
        "alpha": 0.5,
        "gamma": 0.2,
        "keep_repeats": False,
        "clip": True,
        "decay": False,
        "standard": False,
    },
    "participants": 35,
    "z_limit": 10,
    "intercept": 20,
    "cv_rmse": [4.0],
    "components": [{"loadings": [[0, 0], [1, 0]], "coefficient": 3}],
    "mean": [[0, 0], [0.3, 0]],
    "scale": [[1, 1], [0.1, 1]],
}


def start(participant, trial, **facts):
    return TrialStart(0, trial, participant=participant, **facts)


def sr(scanpath, areas):
    return scanpath_sr(numbered(scanpath, areas), len(areas), Learning(0.233, 0.255))


def test_the_mean_matches_areas_by_name_in_any_order():
    participants = Participants(Settings())
    participants.add(start("p", "1"), "abc", "abcab", None)
    mean = participants.add(start("p", "2"), "cab", "cbca", None)
    assert (mean.aois, mean.trials, mean.score) == (list("cab"), 2, None)
    assert mean.matrix == pytest.approx((sr("abcab", "cab") + sr("cbca", "cab")) / 2)


def test_other_people_and_other_sets_of_areas_have_means_of_their_own():
    participants = Participants(Settings())
    participants.add(start("p", "1"), "ab", "aba", None)
    assert participants.add(start("q", "1"), "ab", "ba", None).matrix == pytest.approx(sr("ba", "ab"))
    assert participants.add(start("p", "2"), "abc", "bc", None).matrix == pytest.approx(sr("bc", "abc"))
    assert participants.add(start("p", "3"), "ab", "ab", None).trials == 2


def test_excluded_trials_are_listed_and_change_nothing():
    participants = Participants(Settings(sr_model=VERSION_1))
    first = participants.add(start("p", "warm-up"), "ab", "bab", "practice")
    assert (first.trials, first.score, first.matrix.any()) == (0, None, False)
    participants.add(start("p", "1"), "ab", "ab", None)
    mean = participants.add(start("p", "2"), "ab", "", None)
    assert (mean.trials, mean.left_out) == (1, [("warm-up", "practice"), ("2", "empty")])
    assert mean.matrix == pytest.approx(sr("ab", "ab"))


def test_the_list_of_excluded_trials_does_not_grow_without_end():
    participants = Participants(Settings())
    for number in range(MAX_LEFT_OUT + 5):
        mean = participants.add(start("p", str(number)), "ab", "ab", "lost")
    assert [trial for trial, _ in mean.left_out] == [str(number + 5) for number in range(MAX_LEFT_OUT)]


def test_a_resumed_mean_is_that_of_an_unbroken_session():
    unbroken, resumed = (Participants(Settings(sr_model=VERSION_1)) for _ in range(2))
    unbroken.add(start("p", "1"), "ba", "baba", None)
    resumed.resume(Resume("p", [PastTrial(list("ba"), list("baba"))]))
    expected, found = (session.add(start("p", "2"), "ab", "abab", None) for session in (unbroken, resumed))
    assert (found.trials, found.score) == (2, expected.score)
    assert np.array_equal(found.matrix, expected.matrix)


def test_a_stored_model_scores_as_worked_by_hand():
    participants = Participants(Settings(sr_model=VERSION_1))
    score = participants.add(start("p", "1"), "ba", "ab", None).score
    assert (score.predicted, *score.projections, score.cv_rmse) == pytest.approx((26, 2, 4))
    assert participants.add(start("p", "2"), "ba", "ab", None).score.cv_rmse is None


def test_a_cell_that_hardly_varied_in_training_cannot_run_away_with_the_score():
    participants = Participants(Settings(sr_model=VERSION_1 | {"scale": [[1, 1], [1e-8, 1]]}))
    assert participants.add(start("p", "1"), "ab", "ab", None).score.projections == [10]


@pytest.mark.parametrize(
    "method", [Method(), Method(keep_repeats=True, clip=False, decay=True, standard=True, ica=True)]
)
def test_live_scores_are_those_of_the_fit(method):
    found = study(small_cohort(participants=5), method, permutations=19)
    participants = Participants(Settings(sr_model=document_of(found), keep_repeats=True))
    for person, trials in enumerate(found.cohort.trials):
        for trial in trials:
            score = participants.add(
                start(trial.participant, trial.name), AREAS[::-1], trial.scanpath, None
            ).score
        assert score.predicted == pytest.approx(found.fitted[person])
        assert score.projections == pytest.approx(found.fit.regression.basis.projections[:, person])
        assert score.cv_rmse == pytest.approx(found.accuracy.cv_rmse)


def test_a_layout_that_does_not_match_the_model_is_refused():
    participants = Participants(Settings(sr_model=VERSION_1))
    participants.check(["b", "a"])
    with pytest.raises(InputError, match="lacks 'b' and adds 'c'"):
        participants.check(["a", "c"])


def test_a_model_that_needs_repeats_is_refused_scanpaths_without_them():
    model = VERSION_1 | {"preprocessing": VERSION_1["preprocessing"] | {"keep_repeats": True}}
    with pytest.raises(InputError, match="--keep-repeats"):
        Participants(Settings(sr_model=model)).check(["a", "b"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "upgrade gazestream"),
        ({"format": "something else"}, "not an SR model"),
        ({"mean": [[0, 0]]}, "not 2 by 2"),
        ({"scale": [[1, 1], [0, 1]]}, "scale"),
        ({"intercept": float("nan")}, "intercept"),
        ({"aois": ["a", "a"]}, "one name"),
    ],
)
def test_a_bad_model_is_refused_with_the_cause(change, message):
    with pytest.raises(InputError, match=message):
        Participants(Settings(sr_model=VERSION_1 | change))


def test_a_mean_runs_within_one_study():
    participants = Participants(Settings())
    participants.resume(Resume("p", [PastTrial(["a", "b"], ["a", "b"])], study="one"))
    assert participants.add(start("p", "1", study="two"), "ab", "ba", None).trials == 1
    assert participants.add(start("p", "1", study="one"), "ab", "ba", None).trials == 2


def test_a_trial_marked_as_bad_leaves_the_mean_until_that_is_taken_back():
    participants = Participants(Settings())
    participants.add(start("p", "1", trial_id="x"), "ab", "abab", None)
    participants.review(Review("1", "x", "p", bad=True))
    mean = participants.add(start("p", "1", trial_id="y"), "ab", "ba", None)
    assert (mean.trials, mean.left_out) == (1, [("1", "bad")])
    assert mean.matrix == pytest.approx(sr("ba", "ab"))
    participants.review(Review("1", "x", "p", bad=False))
    mean = participants.preview(start("p", "2"), "ab")
    assert (mean.trials, mean.left_out) == (2, [("2", "partial")])
