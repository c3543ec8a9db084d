import numpy as np
import pytest
from sklearn.decomposition import PCA, fastica
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import StandardScaler

from gazestream.core.errors import InputError
from gazestream.fitting.sr.accuracy import accuracy, all_but
from gazestream.fitting.sr.cohort import Cohort, Observations, ScanpathTrial
from gazestream.fitting.sr.findings import as_text
from gazestream.fitting.sr.permutation import permutation_test, predict_on_grid, shuffled
from gazestream.fitting.sr.regression import decompose, fast_ica, regress
from gazestream.fitting.sr.search import Method, Search
from gazestream.fitting.sr.study import study
from tests.sr.cohorts import AREAS, rescored, small_cohort


@pytest.fixture(scope="module")
def found():
    return study(small_cohort(), permutations=19)


@pytest.mark.parametrize("shape", [(35, 100), (60, 25)], ids=["wide", "tall"])
def test_the_inner_loop_equals_scikit_learn(shape):
    rng = np.random.default_rng(0)
    features, new, scores = rng.random(shape), rng.random((3, shape[1])), rng.normal(size=shape[0])
    features[:, 0] = 0
    scaler = StandardScaler().fit(features)
    pca = PCA(20, svd_solver="full").fit(scaler.transform(features))
    training, unseen = (pca.transform(scaler.transform(rows)) for rows in (features, new))
    best = np.argsort([-abs(np.corrcoef(column, scores)[0, 1]) for column in training.T])[:2]
    peer = LinearRegression().fit(training[:, best], scores)

    regression = regress(decompose(features), scores, 2)
    assert list(regression.ranks) == list(best)
    assert regression.predict(new) == pytest.approx(peer.predict(unseen[:, best]))
    assert regression.shares.sum() == pytest.approx(peer.score(training[:, best], scores))


def test_ica_unmixes_strategies_whose_patterns_overlap():
    rng = np.random.default_rng(0)
    strengths, patterns = rng.uniform(size=(400, 2)), rng.normal(size=(2, 30))
    patterns[1] += patterns[0]

    def recovery(ica):
        projections = decompose(strengths @ patterns, ica).projections
        return np.abs(np.corrcoef(strengths.T, projections)[:2, 2:]).max(axis=1).min()

    assert recovery(ica=True) > 0.99 > 0.9 > recovery(ica=False)


def test_the_simplex_improves_on_the_grid(found):
    search, everyone = Search(found.visits, len(AREAS), Method()), np.arange(len(found.visits))
    on_grid = [regress(basis, found.cohort.scores, 2).shares.sum() for _, basis in search.grid(everyone)]
    assert found.accuracy.r2 > max(on_grid)


def test_a_fold_is_the_fit_of_a_cohort_without_that_participant(found):
    name, *others = found.cohort.participants
    trials = [trial for trial in found.cohort.observations.trials if trial.participant != name]
    scores = dict(zip(others, found.cohort.scores[1:], strict=True))
    without = study(Cohort(Observations(AREAS, trials), scores), permutations=19).fit
    assert found.folds[0].fit.learning == without.learning
    features = Search(found.visits, len(AREAS), Method()).features(without.learning)
    assert found.held_out[0] == pytest.approx(without.regression.predict(features[0]))


def test_each_shuffle_gets_the_statistic_that_it_would_as_the_true_scores(found):
    shuffle = shuffled(found.cohort.scores, 19, seed=0)[:, 3]
    rerun = study(rescored(found.cohort, shuffle), permutations=19)
    assert rerun.permutation.grid_cv_r == pytest.approx(found.permutation.null_cv_r[2])


def test_the_grid_statistic_comes_from_the_same_regression(found):
    search, training = Search(found.visits, len(AREAS), Method()), all_but(0, len(found.visits))
    fits = [(point, regress(basis, found.cohort.scores[1:], 2)) for point, basis in search.grid(training)]
    learning, best = max(fits, key=lambda fit: fit[1].shares.sum())
    assert found.folds[0].on_grid[0] == pytest.approx(best.predict(search.features(learning)[0]))


def test_a_cohort_with_shuffled_scores_shows_nothing():
    cohort = small_cohort(35, 28)
    found = study(rescored(cohort, np.random.default_rng(0).permutation(cohort.scores)), permutations=199)
    assert found.accuracy.r2 > 0.2
    assert found.accuracy.cv_q2 < 0
    assert found.permutation.p > 0.05
    assert "do not rely on it" in as_text(found)


def test_scores_that_are_noise_pass_the_test_no_more_often_than_chance():
    rng = np.random.default_rng(0)
    features = rng.random((12, 30))
    folds = [(all_but(person, 12), features[person]) for person in range(12)]
    bases = [decompose(features[training]) for training, _ in folds]

    def p_value(seed):
        columns = shuffled(rng.normal(size=12), 39, seed)
        predictions = [
            predict_on_grid([(basis, held_out)], columns[training])
            for basis, (training, held_out) in zip(bases, folds, strict=True)
        ]
        return permutation_test(np.array(predictions), columns).p

    p = np.array([p_value(seed) for seed in range(200)])
    assert np.mean(p <= 0.05) < 0.09
    assert p.mean() == pytest.approx(0.5, abs=0.06)


def test_predictions_that_run_against_the_scores_do_not_pass_for_success():
    scores = np.array([1.0, 2, 3])
    result = accuracy(scores, scores[::-1], scores)
    assert (result.cv_r2, result.cv_r, result.cv_q2) == pytest.approx((1, -1, -3))


def test_the_error_curve_ends_where_most_participants_run_out_of_trials():
    cohort = small_cohort(participants=5, trials=3)
    trials = [
        trial for trial in cohort.observations.trials if trial.name != "2" or trial.participant == "p00"
    ]
    uneven = Cohort(Observations(AREAS, trials), dict(zip(cohort.participants, cohort.scores, strict=True)))
    assert len(study(uneven, permutations=19).rmse_by_trials) == 2


def test_identical_participants_are_refused():
    trials = [ScanpathTrial(name, "1", list("abab")) for name in "pqrst"]
    with pytest.raises(InputError, match="same mean SR"):
        study(Cohort(Observations(["a", "b"], trials), {name: ord(name) for name in "pqrst"}))


def test_ica_agrees_with_scikit_learn():
    mixed = np.random.default_rng(0).laplace(size=(200, 3)) @ [[1, 2, 0], [0, 1, 1], [1, 0, 3]]
    white = np.linalg.svd(mixed - mixed.mean(axis=0), full_matrices=False)[0] * np.sqrt(len(mixed))
    expected = fastica(white, whiten=False, w_init=np.eye(3), max_iter=50)[1]
    np.testing.assert_allclose(fast_ica(white), expected, atol=1e-8)
