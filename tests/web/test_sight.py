"""A word has a box only where it can be seen, in Chromium and in Firefox."""

import pytest

from tests.web.browsing import connect, painted_at, viewport_corner

WORD = '<p data-sentence="it" style="margin: 0; {}">word</p>'
PLAIN = WORD.format("")
LAYER = '<div style="position: fixed; inset: 0; {}"></div>'
PIXEL = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAAAAAAALAAAAAABAAEAAAICRAEAOw=="

NO_BOX = {
    "closed details": f"<details><summary>more</summary>{PLAIN}</details>",
    "no opacity": f'<div style="opacity: 0">{PLAIN}</div>',
    "screen readers only": WORD.format("position: absolute; width: 1px; height: 1px; overflow: hidden"),
    "content-visibility": f'<div style="content-visibility: hidden">{PLAIN}</div>',
}
OFF_THE_SCREEN = {
    "an opaque layer": PLAIN + LAYER.format("background: white"),
    "a layer that lets clicks through": PLAIN + LAYER.format("background: white; pointer-events: none"),
    "a picture": f'{PLAIN}<img src="{PIXEL}" style="position: fixed; top: 0; width: 300px">',
    "a clip path": WORD.format("clip-path: inset(0 0 0 50%)"),
    "far to the left": WORD.format("position: absolute; left: -9999px"),
    "a veil": "<style>div::after { content: ''; position: fixed; inset: 0; background: #eee }</style>"
    f"<div>{PLAIN}</div>",
    "inert under a layer": f"<div inert>{PLAIN}</div>" + LAYER.format("background: white"),
}
SEEN = {
    "an empty layer": PLAIN + LAYER.format(""),
    "a tint": PLAIN + LAYER.format("background: rgb(0 0 0 / 20%)"),
    "a layer without opacity": PLAIN + LAYER.format("background: white; opacity: 0"),
    "a canvas for a cursor": PLAIN + '<canvas style="position: fixed; inset: 0"></canvas>',
    "inert": f"<div inert>{PLAIN}</div>",
    "no box of its own": WORD.format("display: contents"),
    "open details": f"<details open><summary>more</summary>{PLAIN}</details>",
    "a tooltip out of its box": '<div style="overflow: hidden; height: 10px">'
    + WORD.format("position: absolute; top: 300px; pointer-events: none")
    + "</div>",
}


def measure(page, body):
    script = """async body => {
        document.body.innerHTML = body;
        await Promise.all([...document.images].map(image => image.decode()));
        return client.measure();
    }"""
    return page.evaluate(script, body)


def on_screen(rect):
    return rect[0] + rect[2] > 0 and -rect[3] < rect[1] < 1024


def test_however_a_word_is_hidden_it_has_no_box_on_the_screen(either_page):
    def fate(body):
        sentences = measure(either_page, body)["sentences"]
        return on_screen(sentences[0]["words"][0]["rect"]) if sentences else None

    for cases, expected in ((NO_BOX, None), (OFF_THE_SCREEN, False), (SEEN, True)):
        assert {name: fate(body) for name, body in cases.items()} == dict.fromkeys(cases, expected)


def test_words_under_a_sticky_header_are_not_read_and_keep_their_numbers(either_page, eye):
    page = either_page
    lines = "<br>".join(f"line{number}" for number in range(40))
    header = '<header style="position: sticky; top: 0; height: 300px; background: white"></header>'
    measure(page, f'{header}<p data-sentence="text" style="margin: 0 200px">{lines}</p>')
    page.evaluate("client.startTrial('sticky', document.body)")
    page.evaluate("scrollTo(0, 600)")
    words = page.evaluate("client.measure()")["sentences"][0]["words"]
    assert [word["text"] for word in words] == lines.split("<br>")
    assert [on_screen(word["rect"]) for word in words[:12]] == [False] * 10 + [True] * 2
    left, top, _, height = words[10]["rect"]

    eye.point = (left + 20, top + height / 2)
    page.wait_for_function("client.fixation?.word === 10")
    eye.point = under_header = (left + 20, top + height / 2 - 240)
    fixated = "y => Math.abs(client.fixation?.y_px - y) < 3 && (window.seen = client.fixation)"
    page.wait_for_function(fixated, arg=under_header[1])
    assert page.evaluate("[seen.sentence, seen.word]") == [None, None]
    page.evaluate("client.endTrial()")


def test_an_area_is_cut_down_to_what_shows(either_page):
    layout = measure(
        either_page,
        """<div data-aoi="whole" style="position: fixed; inset: 0"></div>
           <div data-aoi="half" style="position: fixed; left: 50px; top: 40px; width: 200px;
                height: 200px"></div>
           <div data-aoi="under" style="position: absolute; top: 10px; width: 50px; height: 50px"></div>
           <div data-aoi="round" style="position: absolute; inset: 300px auto auto 300px; width: 100px;
                height: 100px; border-radius: 50%; background: red"></div>
           <header style="position: fixed; inset: 0 0 auto; height: 100px; background: white"></header>""",
    )
    whole, half, under, circle = (aoi["rect"] for aoi in layout["aois"])
    assert half == pytest.approx([whole[0] + 50, whole[1], 200, 140], abs=1)
    assert not on_screen(under)
    assert circle[2:] == [100, 100]


def test_a_picture_or_a_whole_paragraph_is_a_sentence_with_a_rect(either_page, eye):
    page = either_page
    layout = measure(
        page,
        f"""<h1 data-sentence="question" data-judged="false">Which?</h1>
            <p data-sentence="snippet" data-whole style="width: 400px; height: 200px">Many words</p>
            <img data-sentence="photo" src="{PIXEL}" width="200" height="200">
            <p data-sentence="empty"></p>""",
    )
    question, snippet, photo = layout["sentences"]
    assert (question["judged"], snippet["rect"][2:], photo["rect"][2:]) == (False, [400, 200], [200, 200])
    page.evaluate("client.startTrial('blocks', document.body)")
    page.evaluate("void client.overlay()")
    eye.point = (photo["rect"][0] + 100, photo["rect"][1] + 100)
    page.wait_for_function("client.fixation?.sentence === 'photo' && client.fixation.word === null")
    judged = {s["name"]: s["label"] for s in page.evaluate("client.endTrial()")["relevance"]["sentences"]}
    assert judged["photo"] is not None
    assert judged.get("question") is None


@pytest.mark.parametrize(
    "change",
    ["document.body.className = 'right'", "document.styleSheets[0].insertRule('p { text-align: right }')"],
    ids=["a class on the body", "an edited style sheet"],
)
def test_a_change_of_style_outside_the_element_moves_its_boxes(either_page, service, change):
    measure(either_page, f'<style>.right p {{ text-align: right }}</style><main id="text">{PLAIN}</main>')
    with service.socket("trial") as witness:
        either_page.evaluate("client.startTrial('styled', text)")
        either_page.evaluate(change)
        moved = witness.wait_for("layout.update")["layout"]
    assert moved["sentences"][0]["words"][0]["rect"][0] > 1100
    either_page.evaluate("client.endTrial()")


def test_words_in_a_frame_are_measured_and_followed(either_page, service):
    page = either_page
    inner = "<body style='margin: 0; font: 24px/60px sans-serif'><div data-sentence>a<br>b<br>c"
    outer = measure(page, PLAIN)["sentences"][0]["words"][0]["rect"]
    page.evaluate(
        """inner => new Promise(onload => document.body.append(
               Object.assign(document.createElement("iframe"), {
                   srcdoc: `<!doctype html>${inner}`, onload: () => onload(),
                   style: "position: fixed; left: 200px; top: 300px; height: 60px; border: 5px solid"})))""",
        inner,
    )
    with service.socket("trial") as witness:
        page.evaluate("client.startTrial('framed', document.body)")
        a, b, _ = (
            word["rect"] for word in witness.wait_for("trial.start")["layout"]["sentences"][1]["words"]
        )
        assert a[:2] == pytest.approx([outer[0] + 205, outer[1] + 305], abs=0.1)
        assert not on_screen(b)
        page.evaluate("frames[0].scrollTo(0, 60)")
        scrolled = witness.wait_for("layout.update")["layout"]["sentences"][1]["words"]
    assert [on_screen(word["rect"]) for word in scrolled] == [False, True, False]
    assert scrolled[1]["rect"][1] == pytest.approx(a[1], abs=0.1)
    page.evaluate("client.endTrial()")


def test_an_experiment_that_runs_in_a_frame_reports_the_word_looked_at(page, eye):
    page.evaluate(
        """new Promise(onload => document.body.append(Object.assign(document.createElement("iframe"), {
               src: location.href, onload: () => onload(),
               style: "margin: 150px; width: 600px; height: 300px"})))"""
    )
    frame = connect(page.frames[1])
    frame.evaluate("document.body.innerHTML = '<p data-sentence>one two three</p>'")
    assert "mouse" in frame.evaluate("client.startTrial('t', document.body).catch(error => error.message)")
    frame.locator("p").hover()
    frame.evaluate("client.startTrial('t', document.body)")
    frame.screenshot = page.screenshot
    eye.point = point = viewport_corner(page) + painted_at(frame, "p", "three")
    left, top, width, height = frame.evaluate("client.measure()")["sentences"][0]["words"][2]["rect"]
    assert (left + width / 2, top + height / 2) == pytest.approx(point, abs=3)
    frame.wait_for_function("client.fixation?.word === 2")
