"""The dashboard and the protocol's page in Chromium. `visit` fails on console errors and outside requests."""

from contextlib import closing

from playwright.sync_api import expect

from tests.support import serving, until
from tests.web.browsing import MARKUP, TOKEN, Cable, forgive_refused_connections

INK = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
         .reduce((sum, value) => sum + value, 0)"""


def start(service, trial, layout, **fields):
    status, answer = service.http("/api/trial.start", {"trial": trial, "layout": layout, **fields})
    assert status == 200, answer


def wait_for_changes(page, read, count):
    """Wait until `read` has given so many different values, empty ones aside."""
    seen = set()
    until(lambda: page.wait_for_timeout(200) or seen.add(read()) or len(seen - {0, ()}) >= count, "changes")


def test_sr_and_relevance_change_during_the_demo(visit):
    with serving("--no-browser", command="demo") as demo:
        page = visit(demo.url, size=(1366, 768))
        expect(page.locator("#state")).to_have_text("Live")
        wait_for_changes(page, lambda: page.locator(".trial-sr canvas").evaluate(INK), 3)
        wait_for_changes(page, lambda: tuple(page.locator(".probabilities b").all_text_contents()), 3)
        expect(page.locator("#health")).to_contain_text("Hz")
        assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")
        page.close()


def test_markup_shows_as_text_live_and_in_past_trials(visit, service):
    page = visit(service.url)
    expect(page.locator("#state")).to_have_text("Live")
    layout = {"sentences": [{"name": MARKUP, "words": [{"text": MARKUP, "rect": [100, 100, 600, 30]}]}]}
    start(service, MARKUP, layout, participant=MARKUP)
    expect(page.locator(".sentences .text")).to_have_text(MARKUP)
    service.http("/api/trial.end", {})
    start(service, "no layout", {})
    expect(page.locator(".scene .empty")).to_have_text("This trial has no layout.")

    page.locator(".trials button", has_text=MARKUP).click()
    expect(page.locator(".sentences .name")).to_have_text(MARKUP)
    assert page.locator("main img, main script").count() == 0
    page.get_by_role("button", name="Back to live").click()
    expect(page.locator(".trial-title")).to_have_text("no layout")
    page.reload()
    page.locator(".trials button", has_text=MARKUP).click()
    expect(page.locator(".sentences .text")).to_have_text(MARKUP)


def test_gaze_stopping_is_an_alarm_only_within_a_trial(visit, service, eye):
    page = visit(service.url)
    expect(page.locator("#state")).to_have_text("Live")
    eye.point = None
    expect(page.locator("#state")).not_to_have_text("Live")
    assert page.locator("#alarms .urgent").count() == 0
    start(service, "blind", {})
    expect(page.locator("#alarms .urgent")).to_contain_text("No gaze")
    assert page.title().startswith("⚠ No gaze")
    eye.point = (5.0, 5.0)
    expect(page.locator("#alarms .urgent")).to_have_count(0)


def test_256_aois_and_2000_words_are_shown(visit, service, eye):
    aois = [{"name": f"area {n}", "rect": [n % 16 * 80, n // 16 * 64, 80, 64]} for n in range(256)]
    words = [{"text": "word", "rect": [n % 40 * 32, n // 40 * 20, 28, 14]} for n in range(2000)]
    sentences = [{"name": f"s{n}", "words": words[10 * n : 10 * n + 10]} for n in range(200)]
    page = visit(service.url)
    start(service, "large", {"aois": aois, "sentences": sentences})
    expect(page.locator(".sentences li")).to_have_count(200)
    for point, area in (((200, 100), "area 18"), ((1000, 900), "area 236")):
        eye.point = point
        until(lambda area=area: service.http("/api/get?topic=fixation")[1]["result"].get("aoi") == area)
    eye.point = (5.0, 5.0)
    expect(page.locator(".scanpath")).to_contain_text("area 18 › area 236")  # noqa: RUF001
    wait_for_changes(page, lambda: page.locator(".trial-sr canvas").evaluate(INK), 1)


def test_a_station_is_picked_and_the_service_goes_away_and_returns(visit, second_service):
    with closing(Cable(second_service.port)) as cable:
        page = visit(f"{cable.url}/?token={TOKEN}&stream=vacant")
        expect(page.locator("#state")).to_have_text("No stream yet")
        page.get_by_label("Station").select_option("booth")
        expect(page.locator("#state")).to_have_text("Live")
        with cable.pulled():
            expect(page.locator("#alarms .urgent")).to_contain_text("No service")
        expect(page.locator("#alarms .urgent")).to_have_count(0)
        expect(page.locator("#state")).to_have_text("Live")
        page.close()
    forgive_refused_connections(page)


def test_the_reference_lists_every_request_and_its_links_lead_somewhere(visit, service):
    page = visit(f"{service.url}/docs")
    expect(page.locator("article#StartTrial")).to_contain_text("participant")
    titles = page.locator("h3").all_text_contents()
    assert {"subscribe", "trial.end", "fixation.start", "status", "POST /api/trial.start", "Layout"} <= set(
        titles
    )
    dangling = "all => all.map(a => a.hash).filter(id => !document.getElementById(unescape(id.slice(1))))"
    assert page.locator('a[href^="#"]').evaluate_all(dangling) == []
