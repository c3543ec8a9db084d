"""Word boxes, checked against where the browser paints the words."""

import json
import math

import numpy as np
import pytest

from tests.web.browsing import chromium, connect, painted_at, viewport_corner
from tests.web.firefox import Firefox


def measure(page, body):
    page.evaluate("body => document.body.innerHTML = body", body)
    return page.evaluate("client.measure()")


def texts(layout):
    return {
        sentence["name"]: [word["text"] for word in sentence["words"]] for sentence in layout["sentences"]
    }


def middle(rect):
    return np.array(rect[:2]) + np.array(rect[2:]) / 2


def test_markup_neither_splits_nor_joins_words(either_page):
    layout = measure(
        either_page,
        """<p data-sentence="a"> An <b>un</b>believ<i>able</i>,<span hidden>secret</span>
               soft&shy;ly<br>said</p>
           <div data-sentence><p>one</p><p>two</p><style>p {}</style></div>
           <p data-sentence="hidden" style="visibility: hidden">unseen</p>
           <p data-sentence="ja">東京は晴れ。</p>""",
    )
    assert texts(layout) == {
        "a": ["An", "unbelievable,", "softly", "said"],
        "s2": ["one", "two"],
        "ja": ["東京", "は", "晴れ。"],
    }
    an, long, _, said = (word["rect"] for word in layout["sentences"][0]["words"])
    assert long[2] > 3 * an[2]
    assert (said[0], said[1] - an[1]) == (an[0], 60)


def test_a_word_broken_over_two_lines_keeps_a_box_on_one(either_page):
    words = measure(either_page, '<p data-sentence style="width: 170px">it is re&shy;consideration</p>')[
        "sentences"
    ][0]["words"]
    assert [word["text"] for word in words] == ["it", "is", "reconsideration"]
    assert words[2]["rect"][3] == words[0]["rect"][3]
    assert words[2]["rect"][1] == words[0]["rect"][1] + 60


def corner(page):
    """The viewport's place on the screen. Firefox's window is at the screen's corner, under its toolbars."""
    if isinstance(page, Firefox):
        return np.array([0, page.call("/window/rect")["height"] - page.evaluate("innerHeight")])
    return viewport_corner(page)


@pytest.mark.parametrize(
    ("attributes", "words", "separator"),
    [
        ("", ["Night", "trains", "return"], " "),
        ('dir="rtl"', ["שלום", "לכל", "העולם"], " "),
        ('dir="rtl" lang="ar"', ["مرحبا", "بكم", "جميعا"], " "),
        ('lang="zh"', ["我们", "喜欢", "音乐"], ""),
    ],
    ids=["English", "Hebrew", "Arabic", "Chinese"],
)
def test_the_words_looked_at_are_reported_in_reading_order(either_page, eye, attributes, words, separator):
    page = either_page
    layout = measure(
        page,
        f'<p data-sentence {attributes} style="margin: 200px; font-size: 48px">{separator.join(words)}</p>',
    )
    assert texts(layout) == {"s1": words}
    assert layout.get("direction") == ("rtl" if "rtl" in attributes else None)
    page.evaluate("client.startTrial('read', document.body)")
    for number in (0, 2):
        eye.point = point = corner(page) + painted_at(page, "p", words[number])
        assert middle(layout["sentences"][0]["words"][number]["rect"]) == pytest.approx(point, abs=3)
        page.wait_for_function("number => client.fixation?.word === number", arg=number)
    assert page.evaluate("client.endTrial()")["relevance"]["sentences"][0]["label"] is not None


def test_text_scrolled_out_of_a_box_cannot_be_looked_at(either_page):
    page = either_page
    lines = "".join(f'<div data-sentence="{n}">line</div>' for n in range(5))
    measure(page, f'<div id="box" style="margin: 300px; height: 60px; overflow: auto">{lines}</div>')
    page.evaluate("box.scrollTop = 120")
    tops = [sentence["words"][0]["rect"][1] for sentence in page.evaluate("client.measure()")["sentences"]]
    assert tops == sorted(tops)
    assert [0 < top < 1024 for top in tops] == [False, False, True, False, False]


def test_zoom_and_the_window_position_are_allowed_for(playwright, service, tmp_path):
    (tmp_path / "Default").mkdir()
    preferences = {"partition": {"default_zoom_level": {"x": math.log(1.5, 1.2)}}}
    (tmp_path / "Default/Preferences").write_text(json.dumps(preferences), encoding="utf-8")
    options = chromium()
    options["args"] += [
        "--screen-info={1280x1024 devicePixelRatio=2}",
        "--window-position=60,40",
        "--window-size=540,420",
    ]
    with playwright.chromium.launch_persistent_context(tmp_path, no_viewport=True, **options) as context:
        page = context.pages[0]
        page.goto(f"{service.url}/experiment/blank.html")
        assert connect(page).evaluate("devicePixelRatio") == 3
        before = measure(page, "<p data-sentence>zoomed and moved</p>")
        page.mouse.move(50, 50)
        after = page.evaluate("client.measure()")
        height_px = page.evaluate("3 * visualViewport.height")
        truth = np.array([2 * 60, 2 * (40 + 420) - height_px]) + painted_at(page, "p", "moved")
    for layout in (before, after):
        assert middle(layout["sentences"][0]["words"][2]["rect"]) == pytest.approx(truth, abs=3)


def test_a_screen_that_is_not_the_trackers_is_refused(browser, service):
    with browser.new_page(viewport={"width": 1920, "height": 1080}) as page:
        page.goto(f"{service.url}/experiment/blank.html")
        error = connect(page).evaluate(
            "client.startTrial('t', document.body).catch(e => [e.code, e.message])"
        )
    assert error[0] == "screen_mismatch"
    assert "1920x1080" in error[1] and "1280x1024" in error[1]


def test_the_layout_is_resent_when_the_page_changes_and_discarded_when_it_closes(page, service):
    measure(page, '<p data-sentence style="text-align: center">centred</p><div data-aoi="box">x</div>')
    with service.socket("trial") as witness:
        page.evaluate("client.startTrial('moving', document.body)")
        first = witness.wait_for("trial.start")["layout"]
        page.evaluate("document.querySelector('p').append(' text')")
        assert texts(witness.wait_for("layout.update")["layout"]) == {"s1": ["centred", "text"]}
        narrower = {"width": 1000, "height": 800, "screenWidth": 1280, "screenHeight": 1024}
        page.context.new_cdp_session(page).send(
            "Emulation.setDeviceMetricsOverride", {**narrower, "deviceScaleFactor": 1, "mobile": False}
        )
        witness.wait_for("layout.update", lambda message: message["layout"]["aois"][0]["rect"][2] != 1280)
        assert first["aois"][0]["rect"][2] == 1280
        page.reload()
        assert witness.wait_for("trial.end")["excluded"] == "discarded"


def test_the_overlay_draws_the_boxes_where_the_elements_are(page):
    measure(page, '<div data-aoi="a" style="margin: 200px 100px; height: 50px"></div>')
    page.evaluate("void (window.remove = client.overlay())")
    inked = (
        "([x, y]) => document.querySelector('canvas').getContext('2d').getImageData(x, y, 1, 1).data[3] > 0"
    )
    assert [page.evaluate(inked, point) for point in ([100, 225], [300, 200], [300, 225])] == [
        True,
        True,
        False,
    ]
    page.evaluate("remove()")
    assert page.locator("canvas").count() == 0
