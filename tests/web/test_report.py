"""The report of `analyze --report`, opened from disk in Chromium."""

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from gazestream.core.events import Score
from gazestream.core.inputs import Fixation, LayoutUpdate, TrialEnd, TrialStart
from gazestream.core.layout import Layout, Sentence, Word
from gazestream.offline.analysis import analyse
from gazestream.offline.report.trials import write_report
from gazestream.recordings.recording import Recording
from tests.web.browsing import MARKUP, SCREEN


def lines(top_px):
    sentences = (
        Sentence(name, (Word(text, (100, top_px + 100 * line, 400, 30)),))
        for line, (name, text) in enumerate((("a", MARKUP), ("b", "$title"), ("c", "unseen")))
    )
    return Layout(sentences=tuple(sentences))


def trial(number):
    """Reads line a, scrolls, and reads line b."""
    t_us = number * 2_000_000
    yield TrialStart(t_us, f"t{number}", lines(300), participant=MARKUP, practice=number == 0)
    yield Fixation(t_us + 100_000, t_us + 300_000, 200, 315)
    yield LayoutUpdate(t_us + 400_000, lines(100))
    yield Fixation(t_us + 500_000, t_us + 800_000, 400, 215)
    yield TrialEnd(t_us + 1_000_000)


@pytest.fixture
def report(visit, tmp_path):
    def report(log):
        write_report(analyse(Recording(log, SCREEN)), MARKUP, path := tmp_path / "report.html")
        return visit(path.as_uri()), path.stat().st_size

    return report


def test_a_thousand_trials_can_be_filtered_chosen_and_stepped_through(report):
    page, size = report(entry for number in range(1000) for entry in trial(number))
    assert size < 2e6
    expect(page.locator("h1")).to_have_text(MARKUP)
    page.locator(".trial-title", has_text=f"t0 · {MARKUP} · left out: practice").wait_for()
    page.locator(".trials input").fill("t99")
    expect(page.locator(".trials .readout")).to_have_text("11 of 1000")
    page.locator(".trials button:not([hidden])").first.click()
    page.keyboard.press("ArrowDown")
    page.locator(".trial-title", has_text="t990").wait_for()
    expect(page.locator(".sentences .text")).to_have_text([MARKUP, "$title", "unseen"])
    expect(page.locator(".sentences .unread .name")).to_have_text(["c"])
    expect(page.locator(".participant-sr .readout")).to_have_text("999 trials, 1 left out")
    page.locator(".scene input").fill("1")
    expect(page.locator(".position")).to_have_text("0.3 s")


def test_the_heatmap_has_senders_in_columns_and_receivers_in_rows(report):
    page, _ = report(trial(1))
    canvas = page.locator(".trial-sr canvas")
    expect(page.locator(".trial-sr .readout")).to_contain_text("0.233")
    box = canvas.bounding_box()
    middle, cell = (box["width"] / 2, box["height"] / 2 - 15), box["height"] / 3.6
    canvas.hover(position={"x": middle[0] - cell, "y": middle[1]})
    expect(page.locator(".trial-sr .readout")).to_have_text("a → b: 0.233")
    shade = "(canvas, [x, y]) => [...canvas.getContext('2d').getImageData(x, y, 1, 1).data]"
    left, above, centre = (
        canvas.evaluate(shade, [middle[0] - dx, middle[1] - dy]) for dx, dy in ((cell, 0), (0, cell), (0, 0))
    )
    assert left != above == centre


def test_the_predicted_score_comes_with_its_error(visit, tmp_path):
    analysis = analyse(Recording(trial(1), SCREEN))
    result = analysis.trials[0].result
    mean = replace(result.participant_sr, score=Score(predicted=21.46, projections=[], cv_rmse=2.5))
    analysis.trials[0].result = replace(result, participant_sr=mean)
    write_report(analysis, "scored", path := tmp_path / "report.html")
    score = visit(path.as_uri()).locator(".score")
    expect(score.locator("strong")).to_have_text("21.5")
    expect(score.locator("span")).to_have_text("± 2.5 cross-validated RMSE, from 1 trial")


def test_a_recording_without_trials_says_so(report):
    page, _ = report([Fixation(0, 200_000, 10, 10)])
    expect(page.locator(".scene .empty")).to_contain_text("1 fixation but no trials")
