"""`relevance train` and `relevance evaluate` on tables of words."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from gazestream.core.errors import InputError
from gazestream.fitting.relevance.evaluation import cross_validate
from gazestream.fitting.relevance.logistic import fit_logistic
from gazestream.fitting.relevance.measures import Predictions, calibration, interval, mcnemar
from gazestream.fitting.relevance.sources import gather
from gazestream.fitting.relevance.training import Training, classes_in
from gazestream.offline.word_features import FEATURES
from gazestream.recordings.files import ReadOptions
from gazestream.relevance.model import load_model, shipped_document
from tests.relevance.readers import pascal_rows, write_table


def roughly(value):
    if isinstance(value, dict):
        return {key: roughly(part) for key, part in value.items()}
    if isinstance(value, list):
        return [roughly(part) for part in value]
    return pytest.approx(value, rel=1e-3, abs=1e-6) if isinstance(value, float) else value


def fit(trials, corpus, method="context"):
    return Training(trials, classes_in(trials), corpus.preprocessing).fit(method)


def regrouped(corpus, trials, folds):
    """Whole items go into a few folds, which keeps the test short."""
    items = sorted({trial.groups["item"] for trial in trials})
    trials = [
        replace(t, groups=t.groups | {"part": str(items.index(t.groups["item"]) % folds)}) for t in trials
    ]
    return cross_validate(replace(corpus, trials=trials), {"part": "part"}).held_out[0].methods


def test_the_shipped_model_is_what_train_makes_of_the_pascal_table(relevance, data, tmp_path):
    shipped, out = shipped_document(), tmp_path / "model.json"
    relevance("train", data / "relevance/pascal.csv", "--out", out, "--note", shipped["fitted_on"]["note"])
    assert json.loads(out.read_bytes()) == roughly(shipped)
    assert "detector" not in shipped["preprocessing"]


def test_accuracy_on_questions_that_were_held_out(pascal):
    methods = regrouped(pascal, pascal.trials, folds=4)
    assert methods["context"].accuracy > 0.675
    assert methods["context-live"].accuracy > 0.575
    assert max(methods[row].calibration.error for row in ("context", "context-live")) < 0.03
    assert min(methods[row].accuracy for row in ("hmm-maxclass", "hmm-loglin", "discriminative")) > 0.6


def test_nothing_is_learnt_from_shuffled_labels(small):
    rng = np.random.default_rng(0)
    trials = [
        replace(t, labels=dict(zip(t.labels, rng.permutation(list(t.labels.values())).tolist(), strict=True)))
        for t in small.trials
    ]
    methods = regrouped(small, trials, folds=3)
    assert methods["context"].accuracy < methods["majority"].accuracy + 0.05


def test_with_even_classes_the_majority_scores_a_half_not_nothing(small):
    trials = [
        replace(t, labels={"1": ("irrelevant", "relevant")[int(t.groups["item"]) % 3 == 0]})
        for t in small.trials
        if int(t.groups["item"]) in (0, 1, 2, 3)
    ]
    assert regrouped(small, trials, folds=4)["majority"].accuracy == 0.5


def test_evaluate_prints_the_same_as_tables_and_as_json(relevance, small_table):
    (held_out,) = json.loads(relevance("evaluate", small_table, "--group", "reader", "--json").stdout)[
        "held_out"
    ]
    assert (held_out["group"], held_out["folds"]) == ("reader", 3)
    context = held_out["methods"]["context"]
    assert context["n"] == np.sum(context["confusion"]) == 24 * 6
    assert context["recall"]["correct"] == 1
    assert context["interval"][0] < context["accuracy"] < context["interval"][1]
    assert held_out["methods"]["hmm-novote"]["n"] > context["n"]
    assert sum(period["n"] for period in held_out["over_time"]) == held_out["methods"]["context-live"]["n"]
    lines = [
        line.split() for line in relevance("evaluate", small_table, "--group", "reader").stdout.splitlines()
    ]
    for method, result in held_out["methods"].items():
        assert [method, str(result["n"]), f"{100 * result['accuracy']:.1f}"] in [line[:3] for line in lines]


@pytest.mark.parametrize("method", ["context", "discriminative"])
def test_two_classes(relevance, small_table, tmp_path, method):
    relevance("train", small_table, "--classes", 2, "--method", method, "--out", tmp_path / "two.json")
    assert load_model(json.loads((tmp_path / "two.json").read_bytes())).classes == ("irrelevant", "relevant")


def test_unlabelled_is_never_irrelevant(small):
    def unlabel(trial, keep):
        return replace(trial, labels={s: c for s, c in trial.labels.items() if c != "irrelevant" or keep})

    partly = fit([unlabel(trial, keep=n < 4) for n, trial in enumerate(small.trials)], small)
    assert partly.fitted_on.sentences == 24 * 3 + 4 * 3
    assert partly.hmm.prior[0] < 0.2
    with pytest.raises(InputError, match="labelled only relevant and correct"):
        fit([unlabel(trial, keep=False) for trial in small.trials], small)


def test_trials_that_time_out_teach_their_own_end_and_no_cue(small):
    document = fit([replace(trial, reason="timeout") for trial in small.trials], small)
    assert (document.found_cue, document.context.found) == (False, None)
    assert document.context.ended


@pytest.mark.parametrize(
    ("head", "separator", "tail"),
    [
        ("% eye movements\n@relation eye\n@attribute lineNo numeric\n@data\n", ",", "%\n%\n"),
        ("#line #assg\n", " ", ""),
    ],
)
def test_the_table_as_published_gives_the_same_trials_and_items(small, tmp_path, head, separator, tail):
    columns = ["lineNo", "assgNo", *FEATURES, "nWordsInTitle", "titleNo", "wordNo", "label"]
    rows = [row | {"meanFixDur": row["totalFixDur"] / row["fixcount"]} for row in pascal_rows()]
    lines = "".join(separator.join(str(row.get(name, 0)) for name in columns) + "\n" for row in rows)
    (path := tmp_path / "eye_movements.txt").write_text(head + lines + tail)
    trials = gather([path], ReadOptions()).trials
    assert [(t.looks, t.labels) for t in trials] == [(t.looks, t.labels) for t in small.trials]
    items = [
        (ours.groups["item"], given.groups["item"]) for ours, given in zip(trials, small.trials, strict=True)
    ]
    assert len(set(items)) == len(dict(items)) == 6


def test_rows_sorted_in_a_spreadsheet_give_the_same_trials(small, tmp_path):
    path = write_table(tmp_path / "sorted.csv", sorted(pascal_rows(), key=lambda row: row["wordNo"]), ";")
    assert [t.looks for t in gather([path], ReadOptions()).trials] == [t.looks for t in small.trials]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fixcount": 0}, "fixcount must be a whole number"),
        ({"wordNo": 9}, "wordNo is beyond"),
        ({"totalFixDur": ""}, "totalFixDur must be a duration"),
        ({"label": 7}, "'7' is not a class"),
        ({"nWordsInTitle": 20}, "another length or label"),
        ({"reader": 5}, "'reader' changes within a trial"),
    ],
)
def test_a_bad_row_is_refused_by_its_line(tmp_path, change, message):
    rows = pascal_rows(trials=2)
    rows[1] |= change
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        gather([write_table(tmp_path / "bad.csv", rows)], ReadOptions())


def test_mistakes_in_the_command_are_named(relevance, small_table):
    with pytest.raises(InputError, match=r"cannot hold out by 'day'.*item, participant"):
        relevance("evaluate", small_table, "--group", "day")
    with pytest.raises(InputError, match="named 2 times"):
        relevance("evaluate", small_table, small_table)
    with pytest.raises(InputError, match="exists and is not a relevance model"):
        relevance("train", small_table, "--out", small_table)


def test_logistic_regression_picks_the_useful_features_and_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(3, 2, (20_000, 4)), np.ones(20_000)])
    labels = (
        x @ [[0, 1, 0], [0, 0, 0], [0, -0.5, 0.5], [0, 0, 0], [0, -1, -2]] + rng.gumbel(size=(len(x), 3))
    ).argmax(1)
    columns, weights = fit_logistic(x, labels, np.arange(len(x)) % 5, 3, len(x))
    peer = LogisticRegression(C=1e6, tol=1e-8, max_iter=500).fit(x[:, [0, 2]], labels)
    expected = np.vstack([peer.coef_.T, peer.intercept_])
    assert columns == [0, 2, 4]
    np.testing.assert_allclose(weights, expected - expected[:, :1], atol=0.05)


def test_the_statistics_on_worked_numbers():
    def predictions(right, folds):
        p = np.where(np.array(right)[:, None], [0.75, 0.25], [0.25, 0.75])
        return Predictions(p, np.zeros(len(p), int), np.array(folds), np.zeros(len(p)))

    even = predictions([1, 1, 1, 0] * 25, np.arange(100) // 4)
    assert interval(even) == pytest.approx((0.657, 0.825), abs=1e-3)
    assert interval(predictions([1] * 75 + [0] * 25, np.arange(100) // 5)) == pytest.approx(
        (0.542, 0.958), abs=1e-3
    )
    assert calibration(even).error == 0
    test = mcnemar(predictions([1] * 9 + [0], range(10)), predictions([0] * 9 + [1], range(10)), "other")
    assert (test.wins, test.losses, test.p) == (9, 1, pytest.approx(22 / 1024))
