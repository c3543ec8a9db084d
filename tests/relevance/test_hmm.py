"""The kernels against enumeration of every path."""

from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from gazestream.fitting.relevance.baum_welch import baum_welch
from gazestream.fitting.relevance.discriminative import TwoLevel, contrast, extended_baum_welch
from gazestream.relevance import hmm
from gazestream.relevance import visits as v
from tests.relevance.readers import random_fixations, visits_of


def random_states(seed, classes=3):
    rng = np.random.default_rng(seed)
    states = np.empty((classes, 2, hmm.COLUMNS))
    states[..., hmm.START] = rng.dirichlet([2, 2], classes)
    for start, stop in ((hmm.TO, hmm.ONE), (hmm.ONE, hmm.MEAN), (hmm.MOVES, hmm.COLUMNS)):
        states[..., start:stop] = rng.dirichlet([2] * (stop - start), (classes, 2))
    states[..., hmm.MEAN] = rng.uniform(4.5, 6.5, (classes, 2))
    states[..., hmm.SD] = rng.uniform(0.2, 0.8, (classes, 2))
    return states


def viewings(visits):
    return np.split(visits, np.flatnonzero(visits[:, v.OPENS])[1:])


def every_path(pair, viewing):
    """Each sequence of states, and the log of its joint probability with the visits."""
    paths = np.array(list(product((0, 1), repeat=len(viewing))))
    log_p = np.log(pair[paths[:, 0], hmm.START]) + np.log(pair[paths[:, :-1], hmm.TO + paths[:, 1:]]).sum(1)
    log_p += norm.logpdf(viewing[:, v.LOG_DURATION], pair[paths, hmm.MEAN], pair[paths, hmm.SD]).sum(1)
    for visit, states in zip(viewing, paths.T, strict=True):
        log_p += np.log(pair[states, hmm.MANY if visit[v.FIXATIONS] > 1 else hmm.ONE])
        if visit[v.MOVE] != v.UNKNOWN:
            log_p += np.log(pair[states, hmm.MOVES + int(visit[v.MOVE])])
    return paths, log_p


@pytest.mark.parametrize("last", [v.UNKNOWN, v.LAST])
@pytest.mark.parametrize(("viterbi", "combine"), [(False, logsumexp), (True, np.max)])
@pytest.mark.parametrize("seed", range(3))
def test_the_forward_filter_equals_enumeration(seed, viterbi, combine, last):
    states, visits = random_states(seed), visits_of(random_fixations(14, seed), last)
    expected = [[combine(every_path(pair, part)[1]) for pair in states] for part in viewings(visits)]
    np.testing.assert_allclose(hmm.log_likelihoods(states, viterbi, visits), expected, rtol=1e-12)


def test_a_stare_does_not_underflow():
    states, visits = random_states(0), visits_of([("a", 0, 10**15), ("a", 1, 1000)])
    expected = [[logsumexp(every_path(pair, visits)[1]) for pair in states]]
    np.testing.assert_allclose(hmm.log_likelihoods(states, False, visits), expected, rtol=1e-12)


def test_the_filter_and_forward_backward_agree_on_a_very_long_viewing():
    states, visits = random_states(0, classes=1), visits_of(random_fixations(5000, 0, names="a"))
    likelihood = hmm.expect(states, visits, np.empty((len(visits), 4)), np.zeros_like(states))
    assert hmm.log_likelihoods(states, False, visits).item() == pytest.approx(likelihood)
    assert likelihood < -1000


def test_expected_counts_and_best_paths_equal_enumeration():
    states, visits = random_states(1, classes=1), visits_of(random_fixations(14, 1))
    expected, best = np.zeros_like(states), []
    for part in viewings(visits):
        paths, log_p = every_path(states[0], part)
        best += paths[log_p.argmax()].tolist()
        for path, weight in zip(paths, np.exp(log_p - logsumexp(log_p)), strict=True):
            hmm.count_paths(part, path[None].copy(), np.array([[weight]]), expected)
    counts, found = np.zeros_like(states), np.empty((1, len(visits)), np.int64)
    hmm.expect(states, visits, np.empty((len(visits), 4)), counts)
    hmm.best_paths(states, visits, found)
    np.testing.assert_allclose(counts, expected, atol=1e-10)
    assert found[0].tolist() == best


def test_baum_welch_recovers_the_model_behind_the_data():
    rng, state, fixations = np.random.default_rng(0), 0, []
    for n in range(4000):
        state = int(rng.random() < (0.1, 0.7)[state])
        fixations.append(("a", n % 6, round(1000 * rng.lognormal((5.0, 6.0)[state], (0.2, 0.3)[state]))))
    (pair,) = baum_welch(visits_of(fixations))
    np.testing.assert_allclose(pair[:, hmm.MEAN : hmm.SD + 1], [[5, 0.2], [6, 0.3]], atol=0.03)
    np.testing.assert_allclose(pair[:, hmm.TO + 1], [0.1, 0.7], atol=0.04)


def test_the_discriminative_objective_equals_enumeration_and_sums_out_missing_labels():
    visits = visits_of([(name, n, 150_000 + 40_000 * n) for name in "abca" for n in range(3)])
    model = TwoLevel(np.random.default_rng(0).dirichlet([2] * 3, 4), random_states(2))
    evidence = hmm.log_likelihoods(model.states, True, visits)
    paths = np.array(list(product(range(3), repeat=4)))
    log_p = np.log(model.upper[-1, paths[:, 0]]) + np.log(model.upper[paths[:, :-1], paths[:, 1:]]).sum(1)
    log_p += evidence[np.arange(4), paths].sum(1)
    allowed = np.array([[0, 0, 1], [1, 1, 1], [1, 0, 0], [0, 0, 1]], float)
    labelled = allowed[np.arange(4), paths].all(1)
    objective, _, every = contrast(model, visits, allowed)
    assert objective == pytest.approx(logsumexp(log_p[labelled]) - logsumexp(log_p))
    transitions = np.zeros((3, 3))
    np.add.at(transitions, (paths[:, :-1], paths[:, 1:]), np.exp(log_p - logsumexp(log_p))[:, None])
    np.testing.assert_allclose(every.upper[:-1], transitions)


def test_extended_baum_welch_makes_the_labels_more_probable_than_baum_welch_does():
    visits = visits_of(random_fixations(600, 0, names="abcd"))
    labels = visits[:, v.SENTENCE].astype(int) % 2
    visits[:, v.LOG_DURATION] += 0.2 * labels
    states = np.concatenate([baum_welch(visits[labels == c]) for c in range(2)])
    allowed = np.eye(2)[labels[visits[:, v.OPENS] == 1]]
    fitted = extended_baum_welch(states, visits, allowed)
    assert (
        contrast(fitted, visits, allowed)[0]
        > contrast(TwoLevel(fitted.upper, states), visits, allowed)[0] + 1
    )
