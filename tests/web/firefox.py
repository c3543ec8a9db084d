"""Firefox, driven through geckodriver, and kept from every address but loopback."""

import base64
import json
import os
import shutil
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import free_port, until

# What Firefox would fetch for itself goes to a proxy on loopback that is not there. No name is looked up.
PREFERENCES = {
    "network.proxy.type": 1,
    "network.proxy.http": "127.0.0.1",
    "network.proxy.http_port": 9,
    "network.proxy.ssl": "127.0.0.1",
    "network.proxy.ssl_port": 9,
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
}
_RUN = """
const [argument, done] = arguments;
const value = async () => {
  const found = (CODE);
  return typeof found === "function" ? found(argument) : found;
};
value().then((result) => done({ result }), (error) => done({ error: String(error) }));
"""


class Firefox:
    """One window, with the few calls of a Playwright page that the tests share."""

    def __init__(self, url):
        self._url = url

    def call(self, path, body=None, method=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            self._url + path, data, {"content-type": "application/json"}, method=method
        )
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
                return json.load(response)["value"]
        except urllib.error.HTTPError as error:
            raise AssertionError(error.read().decode()) from None

    def goto(self, url):
        self.call("/url", {"url": url})
        return self

    def evaluate(self, code, argument=None):
        answer = self.call("/execute/async", {"script": _RUN.replace("CODE", code), "args": [argument]})
        assert "error" not in answer, answer["error"]
        return answer.get("result")

    def wait_for_function(self, code, arg=None):
        return until(lambda: self.evaluate(code, arg), code)

    def screenshot(self):
        return base64.b64decode(self.call("/screenshot"))

    def text(self, selector):
        return self.evaluate("selector => document.querySelector(selector)?.textContent ?? ''", selector)

    def _find(self, selector):
        self.wait_for_function("selector => document.querySelector(selector)?.checkVisibility()", selector)
        return "/element/" + self.call("/element", {"using": "css selector", "value": selector}).popitem()[1]

    def click(self, selector):
        self.call(f"{self._find(selector)}/click", {})

    def type(self, selector, keys):
        self.call(f"{self._find(selector)}/value", {"text": keys})


@contextmanager
def firefox():
    driver, program = shutil.which("geckodriver"), shutil.which("firefox")
    if not driver or not program:
        pytest.skip("install Firefox and geckodriver, and put them on PATH")
    beside = Path(program).parent / "FirefoxApp/firefox"  # conda-forge's command is only a script.
    options = {
        "binary": str(beside) if beside.exists() else program,
        "args": ["-headless"],
        "prefs": PREFERENCES,
    }
    port = free_port()
    screen = {"MOZ_HEADLESS_WIDTH": "1280", "MOZ_HEADLESS_HEIGHT": "1024"}
    command = [driver, "--port", str(port), "--websocket-port", "0", "--log", "fatal"]
    with subprocess.Popen(command, env=os.environ | screen) as process:
        try:
            server = Firefox(f"http://127.0.0.1:{port}")

            def listening():
                try:
                    return server.call("/status")["ready"]
                except OSError:
                    return False

            until(listening, "geckodriver")
            wanted = {"moz:firefoxOptions": options, "timeouts": {"script": 60_000}}
            session = server.call("/session", {"capabilities": {"alwaysMatch": wanted}})["sessionId"]
            window = Firefox(f"http://127.0.0.1:{port}/session/{session}")
            try:
                window.call("/window/rect", {"x": 0, "y": 0, "width": 1280, "height": 900})
                yield window
            finally:
                window.call("", method="DELETE")
        finally:
            process.terminate()
