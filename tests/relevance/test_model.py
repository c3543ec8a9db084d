"""Serving: what a reading gives, for every method, and which documents are refused."""

import json
from typing import get_args

import numpy as np
import pytest
from scipy.special import softmax

from gazestream.core.errors import InputError
from gazestream.core.layout import Layout, Sentence, Word
from gazestream.fitting.relevance.training import Training, classes_in
from gazestream.relevance.classes import class_of
from gazestream.relevance.document import Method, write_document
from gazestream.relevance.hmm import log_likelihoods
from gazestream.relevance.model import load_model, shipped_document
from gazestream.relevance.visits import LAST, OPENS, SENTENCE
from tests.relevance.readers import fed, random_fixations, text, visits_of

FIXATIONS = random_fixations(60, seed=0)


@pytest.fixture(scope="module")
def models(small):
    training = Training(small.trials, classes_in(small.trials), small.preprocessing)
    fitted = {method: json.loads(write_document(training.fit(method))) for method in get_args(Method)}
    return {
        name: load_model(document) for name, document in (fitted | {"shipped": shipped_document()}).items()
    }


@pytest.fixture(params=["shipped", *get_args(Method)])
def model(request, models):
    return models[request.param]


def by_name(sentences):
    return {sentence.name: sentence for sentence in sentences}


def test_read_sentences_have_probabilities_and_unread_ones_have_none(model):
    reading = model.start(text("d", "a", "b", "c"))
    assert [s.p for s in reading.estimate() + reading.finish("found")] == [None] * 8
    unread, *read = fed(reading, FIXATIONS).estimate()
    assert (unread.name, unread.label, unread.p, unread.score) == ("d", None, None, None)
    for sentence in read:
        assert sum(sentence.p.values()) == pytest.approx(1)
        assert sentence.label == max(model.classes, key=sentence.p.get)
        assert sentence.score == 1 - sentence.p["irrelevant"]


def test_estimates_along_the_way_change_nothing(model):
    watched = model.start(text(*"abc"))
    for n, fixation in enumerate(FIXATIONS, 1):
        watched.add(*fixation)
        watched.finish("found")
        assert watched.estimate() == fed(model.start(text(*"abc")), FIXATIONS[:n]).estimate()


def test_evidence_follows_names_when_sentences_move_leave_and_return(model):
    expected = by_name(fed(model.start(text(*"abc")), FIXATIONS).finish("found"))
    reading = model.start(text("x"))
    for n, fixation in enumerate(FIXATIONS):
        reading.update(Layout())
        reading.update(text("x", fixation[0]) if n % 2 else text(*"cba"))
        reading.add(*fixation)
    reading.update(text("b", "y"))
    assert [s.name for s in reading.estimate()] == ["b", "y"]
    final = by_name(reading.finish("found"))
    assert list(final) == ["b", "y", "a", "c"]
    assert {name: final[name] for name in "abc"} == expected


def test_a_sentence_that_wraps_is_read_on(models):
    wrapped = Sentence("a", tuple(Word("w", (100 * (n % 3), 50 * (n // 3), 80, 20)) for n in range(6)))
    straight = [("a", n, 200_000) for n in range(6)]
    one, other = (
        fed(models["shipped"].start(page), straight) for page in (Layout((), (wrapped,)), text("a"))
    )
    assert one.estimate() == other.estimate()


def test_the_last_fixation_is_a_cue_only_if_the_answer_was_found(models):
    skim = [(name, word, 180_000) for name in "abcd" for word in (0, 1, 3)]
    reading = fed(models["shipped"].start(text(*"abcd")), skim)
    assert reading.finish(None) == reading.finish("timeout") == reading.estimate()
    assert reading.finish("found")[-1].label == "correct"
    assert reading.finish(None)[-1].label != "correct"


def test_a_sentence_read_through_outranks_one_dropped_at_its_start(models):
    fixations = [("a", 0, 180_000), *(("b", n, 180_000) for n in range(6)), ("c", 0, 180_000)]
    dropped, read, _ = fed(models["shipped"].start(text(*"abc")), fixations).estimate()
    assert (dropped.label, read.label) == ("irrelevant", "relevant")


def test_extreme_reading_still_gives_probabilities(model):
    fixations = [*random_fixations(5000, 0, names="a"), ("b", 0, 3600 * 10**6), ("a", 0, 80_000)]
    for sentence in fed(model.start(text("a", "b")), fixations).finish("found"):
        assert sum(sentence.p.values()) == pytest.approx(1)


@pytest.mark.parametrize("method", ["hmm-novote", "hmm-maxclass", "hmm-loglin", "discriminative"])
def test_votes_are_combined_as_in_the_paper(models, method):
    model, visits = models[method], visits_of(FIXATIONS, LAST)
    expected, viewings = np.array(model.document.hmm.prior), []
    for evidence in log_likelihoods(model.states, method == "discriminative", visits):
        viewings.append(softmax(np.log(expected) + evidence))
        expected = viewings[-1] @ model.follow
    reading = fed(model.start(text(*"abc")), FIXATIONS)
    for sentence in reading.finish("found"):
        own = np.array(viewings)[visits[visits[:, OPENS] == 1, SENTENCE] == reading.numbers[sentence.name]]
        if method == "hmm-novote":
            p = own[-1]
        elif method == "hmm-maxclass":
            p = max(own, key=lambda p: (p.argmax(), p.max()))
        else:
            exponents = np.array(model.document.exponents)[np.minimum(np.arange(len(own)), 2)]
            p = softmax((exponents * np.log(own)).sum(axis=0))
        np.testing.assert_allclose(list(sentence.p.values()), p, atol=1e-9)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda d: d.clear(), "not a relevance model"),
        (lambda d: d.update(version=2), "version 2.*upgrade"),
        (lambda d: d.pop("hmm"), "missing required field `hmm`"),
        (lambda d: d.update(classes=["irrelevant", "relevant"]), "damaged"),
        (lambda d: d.update(method="hmm-loglin"), "exponents"),
        (lambda d: d["hmm"].update(prior=[0.5, 0.5, 0.5]), "sum to 1"),
        (lambda d: d["hmm"]["states"].pop(), "one entry a class"),
        (lambda d: d["hmm"]["states"][0][0].update(log_ms_sd=0), "log_ms_sd"),
        (lambda d: d["context"]["live"]["constant"].update(weights=[0, 1, float("nan")]), "weights"),
        (
            lambda d: d["context"]["live"].update(pupil=d["context"]["live"]["constant"]),
            "no feature named pupil",
        ),
    ],
)
def test_a_bad_document_is_refused_with_the_cause(damage, message):
    document = shipped_document()
    damage(document)
    with pytest.raises(InputError, match=message):
        load_model(document)


def test_labels_are_read_as_people_write_them(models):
    assert [class_of(label) for label in (" Irrelevant", "R", "2")] == ["irrelevant", "relevant", "correct"]
    with pytest.raises(InputError, match="'maybe' is not a class"):
        class_of("maybe")
