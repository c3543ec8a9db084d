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
from gazestream.relevance.context import RELATIVE
from gazestream.relevance.document import Method, write_document
from gazestream.relevance.habits import Reader
from gazestream.relevance.hmm import log_likelihoods
from gazestream.relevance.model import load_model, shipped_document
from gazestream.relevance.visits import DURATION_MS, LAST, OPENS, SENTENCE, WORD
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
        if model.live.threshold is None:
            assert sentence.label == max(model.classes, key=sentence.p.get)
        else:
            assert (sentence.label != "irrelevant") == (sentence.score > model.live.threshold)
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
    assert reading.finish(None) == reading.finish("timeout")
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
        (lambda d: d.update(version=3), "version 3.*upgrade"),
        (lambda d: d.update(version=1), "`typical`"),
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


def test_a_model_of_version_1_gives_the_numbers_of_its_release():
    """The file is the model that 0.1.0 shipped, and the numbers are what 0.1.0 gave."""
    model = load_model(shipped_document("pascal"))
    reader = Reader()
    reader.add("p", visits_of(random_fixations(20, seed=1)))
    reading = fed(model.start(text(*"abc"), reader.habits("p")), FIXATIONS)
    found = [(s.label, s.score, s.p["correct"]) for s in reading.estimate() + reading.finish("found")]
    expected = [
        ("relevant", 0.8725878384260352, 0.32689163144914873),
        ("relevant", 0.8222062682142256, 0.37056903080329584),
        ("irrelevant", 0.5027887958684358, 0.01639137148976783),
        ("relevant", 0.8949721631101376, 0.11036810780304888),
        ("correct", 0.9116989309307757, 0.7846022223833595),
        ("relevant", 0.547715871391564, 0.007530174720079899),
    ]
    assert found == [pytest.approx(row, abs=1e-12) for row in expected]


def test_an_evenly_read_text_gets_the_same_score_whatever_the_size_and_place(models):
    sizes = {"a": 30, "b": 8, "c": 60, "d": 15, "e": 20, "f": 12}
    page = Layout(sentences=tuple(text(name, words=words).sentences[0] for name, words in sizes.items()))
    evenly = [(name, word, 200_000) for name, words in sizes.items() for word in range(words)]
    scores = [s.score for s in fed(models["shipped"].start(page), evenly).finish(None)]
    assert np.ptp(scores) < 0.02
    reread = [*evenly[:38], *evenly[32:]]
    first, second, *rest = fed(models["shipped"].start(page), reread).finish(None)
    assert second.label == "relevant"
    assert {s.label for s in (first, *rest)} == {"irrelevant"}


def test_the_score_does_not_depend_on_the_trackers_idea_of_a_fixation(models):
    halved = [(name, word, duration_us // 2) for name, word, duration_us in FIXATIONS]
    slow, quick = (
        fed(models["shipped"].start(text(*"abc")), own).finish(None) for own in (FIXATIONS, halved)
    )
    assert [s.score for s in slow] == pytest.approx([s.score for s in quick], abs=1e-5)


def test_a_sentence_that_is_not_judged_changes_nothing(model):
    question = Sentence("q", text("q").sentences[0].words, judged=False)
    reading = model.start(Layout(sentences=(question, *text(*"abc").sentences)))
    fed(reading, [("q", 0, 900_000), *FIXATIONS[:30], ("q", 3, 900_000), *FIXATIONS[30:]])
    assert reading.finish(None) == fed(model.start(text(*"abc")), FIXATIONS).finish(None)


@pytest.mark.parametrize("direction", ["ltr", "rtl"])
def test_a_rectangle_is_judged_as_a_grid_of_words_wherever_it_is_scrolled(model, direction):
    def page(top):
        rects = (Sentence(name, rect=(0, top + 500 * n, 800, 100)) for n, name in enumerate("abc"))
        return Layout(sentences=tuple(rects), direction=direction)

    on_cells = [(name, 3 * word, duration_us) for name, word, duration_us in FIXATIONS]
    reading = model.start(page(0))
    for top, (name, cell, duration_us) in enumerate(on_cells):
        reading.update(page(-40 * top))
        x_px = 50 + 100 * (cell % 8)
        y_px = -40 * top + 500 * "abc".index(name) + 25 + 50 * (cell // 8)
        reading.add(name, None, duration_us, x_px if direction == "ltr" else 800 - x_px, y_px)
    assert reading.finish(None) == fed(model.start(text(*"abc", words=16)), on_cells).finish(None)


def test_the_peak_is_the_time_on_the_three_most_fixated_words():
    visits = visits_of(random_fixations(200, seed=3, names="a"))
    reader = Reader()
    reader.add("p", visits)
    by_word = np.bincount(visits[:, WORD].astype(int), visits[:, DURATION_MS])
    peak = reader.habits("p").sums[RELATIVE.index("peak")]
    assert np.exp(peak) == pytest.approx(np.sort(by_word)[-3:].mean())
