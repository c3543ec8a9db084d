import os
import shutil
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import sync_playwright

from tests.support import serving, until
from tests.web.browsing import ROOT, TOKEN, Cable, Eye, chromium, connect, watched
from tests.web.firefox import firefox

BLANK = """<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">
<script src="/gazestream.js"></script><body style="margin: 0; font: 24px/60px sans-serif">"""
TALLY = """
from gazestream.core.analysis import Analysis, TrialAnalysis

class Last(TrialAnalysis):
    last = None

    def fixation(self, fixation):
        self.last = fixation.aoi
        return True

    def message(self):
        return {"last": self.last}

class Tally(Analysis):
    def start(self, start, screen):
        return Last()
"""


# Playwright runs an event loop on the main thread, so it must be gone before the tests of other packages.
@pytest.fixture(scope="package")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="package")
def browser(playwright):
    with playwright.chromium.launch(**chromium()) as browser:
        yield browser


@pytest.fixture(scope="module")
def fox():
    with firefox() as window:
        yield window


@pytest.fixture(params=["chromium", "firefox"])
def either_page(request, service):
    """An empty page with a connected `client`, in each browser."""
    if request.param == "chromium":
        yield request.getfixturevalue("page")
        return
    fox = request.getfixturevalue("fox")
    yield connect(fox.goto(f"{service.url}/experiment/blank.html"))
    fox.goto("about:blank")


@pytest.fixture
def visit(browser):
    """`visit(url, **options)` opens a page. The test fails if the page is left with `faults`."""
    pages = []

    def visit(url, size=(1280, 800), ratio=1):
        width, height = (length // ratio for length in size)
        screen = {"width": 1280 // ratio, "height": 1024 // ratio}
        context = browser.new_context(
            viewport={"width": width, "height": height}, screen=screen, device_scale_factor=ratio
        )
        home = url.partition("#")[0] if url.startswith("file:") else "/".join(url.split("/")[:3])
        pages.append(watched(stack.enter_context(context).new_page(), home))
        pages[-1].goto(url)
        return pages[-1]

    with ExitStack() as stack:
        yield visit
        assert [fault for page in pages for fault in page.faults] == []


@pytest.fixture(scope="package")
def experiment(tmp_path_factory):
    """The example, and beside it an empty page with the client's script tag."""
    folder = shutil.copytree(ROOT / "examples/title-search", tmp_path_factory.mktemp("web") / "experiment")
    (folder / "blank.html").write_text(BLANK, encoding="utf-8")
    return folder


@pytest.fixture(scope="package")
def booth(experiment):
    with Eye("booth") as eye, serving("--stream", "booth", "--experiment", experiment) as service:
        service.wait_until_live()
        yield service, eye


@pytest.fixture(scope="package")
def second_service(booth, experiment, tmp_path_factory):
    """With a token, a plug-in, and two stations: `booth`, and `vacant`, whose stream never comes."""
    folder = tmp_path_factory.mktemp("plugin")
    (folder / "tally.py").write_text(TALLY, encoding="utf-8")
    (package := folder / "tally-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: tally\nVersion: 1\n", encoding="utf-8")
    (package / "entry_points.txt").write_text(
        "[gazestream.analyses]\ntally = tally:Tally\n", encoding="utf-8"
    )
    path = os.pathsep.join(filter(None, (str(folder), os.environ.get("PYTHONPATH"))))
    options = "--stream", "booth", "--stream", "vacant", "--token", TOKEN, "--experiment", experiment
    with serving(*options, env=os.environ | {"PYTHONPATH": path}) as service:
        until(
            lambda: service.http(f"/api/get?topic=status&stream=booth&token={TOKEN}")[1]["result"].get(
                "samples"
            )
        )
        yield service


def is_back(service):
    x_px = service.http("/api/get?topic=gaze")[1]["result"].get("x_px", [None])[-1]
    return x_px is not None and x_px < 10


@pytest.fixture
def service(booth):
    """A service with a live stream and no open trial."""
    service, eye = booth
    yield service
    eye.point, eye.stalled = (5.0, 5.0), False
    service.http("/api/trial.end", {"discard": True})
    until(lambda: is_back(service), "the eye's return")
    service.wait_until_live()


@pytest.fixture
def eye(booth, service):
    return booth[1]


@pytest.fixture
def cable(service):
    with closing(Cable(service.port)) as cable:
        yield cable


@pytest.fixture
def page(visit, cable):
    """An empty page with a connected `client`."""
    return connect(visit(f"{cable.url}/experiment/blank.html?stream=booth&token={TOKEN}"))
