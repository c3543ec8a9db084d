"""The jsPsych example and the code in the manual, against gaze aimed at known words."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.web.browsing import ROOT, TOKEN, forgive_refused_connections, painted_at, results, viewport_corner


@pytest.fixture(autouse=True)
def jspsych(experiment):
    if not (experiment / "node_modules/jspsych").is_dir():
        pytest.skip("jsPsych is not installed: run `npm install` in examples/title-search")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


@pytest.mark.parametrize("ratio", [1, 2])
def test_the_words_looked_at_are_reported_before_and_after_a_scroll(visit, service, eye, ratio):
    page = visit(f"{service.url}/experiment/?participant=p{ratio}", size=(1200, 500), ratio=ratio)
    with service.socket("fixation", "trial") as witness:
        press(page, "Start")
        press(page, "Search")
        sentences = witness.wait_for("trial.start")["layout"]["sentences"]
        words = {sentence["name"]: [word["text"] for word in sentence["words"]] for sentence in sentences}

        def read(sentence, word):
            eye.point = point = viewport_corner(page) + painted_at(
                page, f'[data-sentence="{sentence}"]', word
            )
            seen = witness.wait_for("fixation.start", lambda f: abs(point - (f["x_px"], f["y_px"])).max() < 3)
            assert (seen["sentence"], words[seen["sentence"]][seen["word"]]) == (sentence, word)

        for word in ("Night", "trains", "return"):
            read("1", word)
        page.evaluate("document.querySelector('[data-sentence=\"7\"]').scrollIntoView({block: 'center'})")
        assert page.evaluate("document.querySelector('[data-sentence]').getBoundingClientRect().bottom") < 0
        witness.wait_for("layout.update")
        for word in ("Three", "hearts", "keep", "octopus", "hearts"):
            read("7", word)
        page.wait_for_function(
            "[...document.querySelectorAll('.ranking li')].slice(0, 2).some(li => li.value === 7)"
        )
        page.keyboard.press("Enter")
        served = witness.wait_for("trial.end")

    for name in ("7", "Continue", "Search"):
        press(page, name)
    page.keyboard.press("Enter")
    for name in ("1", "Continue"):
        press(page, name)
    with page.expect_download() as download:
        press(page, "Save the data")
    first, second = (
        row for row in json.loads(download.value.path().read_bytes()) if row.get("task") == "search"
    )
    result = first["gazestream"]
    assert (result["trial"], result["participant"], result["reason"]) == ("octopus", f"p{ratio}", "found")
    assert result["relevance"] == served["relevance"]
    assert (result["labels"]["7"], result["scanpath"][-1]) == ("correct", "7")
    assert (second["gazestream"]["trial"], second["gazestream_error"]) == ("moon", None)


def load_jspsych(page):
    for package in ("jspsych", "@jspsych/plugin-html-keyboard-response"):
        page.add_script_tag(url=f"node_modules/{package}/dist/index.browser.js")
    page.add_script_tag(url="/static/gazestream-jspsych.js")


def test_end_sees_what_on_finish_adds_and_a_watch_can_finish_a_trial(page, eye):
    load_jspsych(page)
    rows = page.evaluate(
        """async () => {
            const type = jsPsychExtensionGazestream;
            const jsPsych = initJsPsych({extensions: [{type, params: {client, study: "s"}}]});
            const params = {
                variables: {condition: jsPsych.timelineVariable("condition")},
                watches: [{name: "gate", on: "dwell", rect: [0, 0, 50, 50], durationS: 0.1, finish: true}],
                end: (data) => ({correct: data.correct}),
            };
            let calls = 0;
            await jsPsych.run([{
                timeline: [{type: jsPsychHtmlKeyboardResponse, stimulus: "+", extensions: [{type, params}]}],
                timeline_variables: [{condition: "easy"}, {condition: "hard"}],
                on_finish: (data) => (data.correct = ++calls === 1),
            }]);
            return jsPsych.data.get().values();
        }"""
    )
    seen = [(r["gazestream"]["correct"], r["gazestream"]["variables"], r["gazestream_trigger"]) for r in rows]
    assert seen == [(True, {"condition": "easy"}, "gate"), (False, {"condition": "hard"}, "gate")]
    assert rows[0]["gazestream"]["study"] == "s"


def test_the_example_goes_on_after_a_reload_and_counts_no_search_twice(visit, service):
    page = visit(f"{service.url}/experiment/?participant=again")
    with service.socket("trial") as witness:
        for name in ("Start", "Search"):
            press(page, name)
        witness.wait_for("trial.start")
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("Which title was it?")
        page.reload()
        for name in ("Start", "7", "Continue", "Search"):
            press(page, name)
        witness.wait_for("trial.start")
        page.reload()
        for name in ("Start", "Search"):
            press(page, name)
        witness.wait_for("trial.start")
    page.keyboard.press("Enter")
    for name in ("1", "Continue"):
        press(page, name)
    with page.expect_download() as download:
        press(page, "Save the data")
    assert download.value.suggested_filename == "title-search-again.json"
    rows = json.loads(download.value.path().read_bytes())
    done = [(row["task"], row["item"]) for row in rows if "item" in row]
    assert done == [("search", "octopus"), ("answer", "octopus"), ("search", "moon"), ("answer", "moon")]
    served = [
        r["trial"] for r in results(service) if r["participant"] == "again" and r["excluded"] != "discarded"
    ]
    assert served == ["octopus", "moon"]


def test_the_example_warns_of_silence_and_lets_a_failed_check_be_repeated(visit, cable, eye, second_service):
    page = visit(f"{cable.url}/experiment/?stream=booth&token={TOKEN}")
    eye.point = None
    expect(page.locator(".warning")).to_contain_text("No gaze is seen")
    eye.point = (5.0, 5.0)
    expect(page.locator(".warning")).to_be_hidden()

    press(page, "Check the tracker first")
    page.locator("[popover]").wait_for()
    with cable.pulled():
        cable.port = second_service.port
    expect(page.locator("#jspsych-content")).to_contain_text("restarted")
    press(page, "Repeat the check")
    expect(page.locator("#jspsych-content")).to_contain_text("too much")
    expect(page.get_by_role("button")).to_have_text(["Repeat the check", "Continue anyway"])
    press(page, "Continue anyway")
    expect(page.get_by_role("button")).to_have_text(["Search"])
    page.close()
    forgive_refused_connections(page)


def test_neither_a_leftover_trial_nor_a_wrong_label_costs_a_result(page, service):
    service.http("/api/trial.start", {"trial": "leftover", "layout": {}})
    load_jspsych(page)
    data = page.evaluate(
        """async () => {
            const type = jsPsychExtensionGazestream, labels = {nowhere: "relevant"};
            const end = () => ({labels, correct: true, reason: "found", corect: 1});
            const jsPsych = initJsPsych({extensions: [{type, params: {client}}]});
            const trial = {type: jsPsychHtmlKeyboardResponse, stimulus: "<p data-sentence>Hello</p>"};
            await jsPsych.run([{...trial, trial_duration: 200, extensions: [{type, params: {end}}]}]);
            return jsPsych.data.get().values()[0];
        }"""
    )
    assert [data["gazestream"][field] for field in ("trial", "correct", "reason")] == ["0", True, "found"]
    assert "corect" in data["gazestream_error"]
    assert "nowhere" in data["gazestream_error"]
    assert "nowhere" in page.faults.pop()
    leftover = service.http("/api/trials")[1]["result"][-2]
    assert (leftover["trial"], leftover["excluded"]) == ("leftover", "interrupted")


def test_the_code_in_the_manual_runs(visit, service, eye, experiment):
    blocks = re.findall(
        r"```(html|js)\n(.*?)```",
        (ROOT / "docs/reference/javascript-client.md").read_text("utf-8"),
        re.DOTALL,
    )
    (_, first_page), *scripts, (_, jspsych_page) = blocks
    head = '<!doctype html><link rel="icon" href="data:,">'
    (experiment / "first.html").write_text(head + first_page, "utf-8")
    (experiment / "jspsych.html").write_text(head + jspsych_page, "utf-8")

    with service.socket("trial") as witness:
        page = visit(f"{service.url}/experiment/first.html")
        witness.wait_for("trial.start")
        eye.point = viewport_corner(page) + painted_at(page, '[data-sentence="b"]', "hearts")
        with page.expect_console_message() as logged:
            pass
        assert logged.value.args[0].json_value()[-1] == "b"

        assert scripts
        code = "\n".join(f"{{ {script} }}" for _, script in scripts)
        page.evaluate(f"async () => {{ const client = await new gazestream.Client().ready(); {code} }}")
        witness.wait_for("trial.end", lambda result: result["trial"] == "2")

        page = visit(f"{service.url}/experiment/jspsych.html")
        witness.wait_for("trial.start", lambda message: message["trial"] == "q1")
        with page.expect_console_message() as logged:
            page.keyboard.press("y")
        result = logged.value.args[0].json_value()
    assert (result["trial"], result["participant"], result["correct"]) == ("q1", "p01", True)
