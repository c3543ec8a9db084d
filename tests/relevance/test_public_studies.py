"""The shipped model and the default training, on other people's data."""

import json

import pytest

from benchmarks.relevance_accuracy import BY_ITEM, MAY_SHIP, default_from, load
from gazestream.fitting.relevance.evaluation import cross_validate
from gazestream.relevance.document import write_document
from gazestream.relevance.model import Model, load_model, shipped_document


@pytest.fixture(scope="module")
def webqam(data):
    return load(data, "webqam")


def test_the_shipped_model_is_what_its_recipe_makes(pascal, webqam):
    """Loosely, since a better line filter moves some of WebQAmGaze's fixations."""
    assert MAY_SHIP == ("pascal", "webqam")
    made, shipped = json.loads(write_document(default_from([pascal, webqam]))), shipped_document()
    assert made["preprocessing"] == shipped["preprocessing"] == {"min_fixation_ms": 35}
    for moment in ("live", "found", "ended"):
        ours, theirs = (
            {name: term["weights"] for name, term in d["context"][moment].items()} for d in (made, shipped)
        )
        assert ours == {name: pytest.approx(weights, rel=0.1, abs=0.02) for name, weights in theirs.items()}


def test_the_default_beats_dwell_on_studies_that_it_has_not_seen(data, pascal, webqam):
    areas = []
    for corpus, model in (
        (load(data, "gazere_nq"), load_model(shipped_document())),
        (webqam, Model(default_from([pascal]))),
    ):
        methods = cross_validate(corpus, BY_ITEM, [], 4, model).held_out[0].methods
        assert methods["model"].auc > methods["dwell"].auc
        assert methods["model"].recall["irrelevant"] > 0.5
        areas.append(methods["model"].auc)
    assert sum(areas) / 2 > 0.66


def test_accuracy_on_questions_that_were_held_out(pascal):
    papers = ["hmm-maxclass", "hmm-loglin", "discriminative"]
    for method, others in (("portable", papers), ("context", [])):
        methods = cross_validate(pascal, BY_ITEM, [*others, method], 4).held_out[0].methods
        assert methods[method].accuracy > 0.675
        assert methods[f"{method}-live"].accuracy > 0.58
        assert max(methods[row].calibration.error for row in (method, f"{method}-live")) < 0.03
        assert all(methods[row].accuracy > 0.6 for row in others)
