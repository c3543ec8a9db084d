"""From a sample's push to its receipt, and from the deciding sample to the SR and the relevance."""

import time
from contextlib import contextmanager
from statistics import median

import numpy as np

from benchmarks.live.rig import US, Client, Run, contender, measure, tracker
from benchmarks.live.tracker import page


@contextmanager
def dashboard(port: int):
    from playwright.sync_api import sync_playwright

    from tests.web.browsing import chromium

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(**chromium())
        tab = browser.new_page()
        tab.goto(f"http://127.0.0.1:{port}/?stream=bench0")
        tab.get_by_label("Station").wait_for()
        yield


def spread(values: list[float]) -> str:
    return f"{median(values):6.0f} ({min(values):.0f}-{max(values):.0f})".ljust(22)


def samples(rounds: int, seconds: float, browser: bool) -> None:
    entries = {name: (name, None) for name in ("bare", "fastapi", "ezmsg", US)}
    if browser:
        entries[f"{US}, dashboard"] = US, dashboard
    runs: dict[str, list[Run]] = {title: [] for title in entries}
    for _ in range(rounds):
        for title, (name, beside) in entries.items():
            runs[title].append(measure(name, seconds, beside=beside))
    print(f"\nSample to client in microseconds: median (range) of {rounds} interleaved runs of {seconds:g} s")
    print(f"{'':28}{'median':22}{'p99':22}{'longest':22}median/bare  p99/bare  median/ezmsg  lost")
    figures = {
        title: [[run.quantile(q) for run in its] for q in (0.5, 0.99, 1)] for title, its in runs.items()
    }
    for title, its in figures.items():
        ratios = [
            median(its[q]) / median(figures[peer][q]) for peer, q in (("bare", 0), ("bare", 1), ("ezmsg", 0))
        ]
        lost = sum(run.lost for run in runs[title])
        print(f"{title:26}{''.join(map(spread, its))}{''.join(f'{r:12.2f}' for r in ratios)}{lost:7}")


def results(seconds: float) -> None:
    print(f"\nDeciding sample to client in microseconds, over one trial of {seconds:g} s")
    print(f"{'':36}  first  median     p99   median of first third, last third")
    for words, title in ((100, "10 AOIs, 10 sentences"), (2000, "256 AOIs, 2,000 words")):
        run = measure(US, seconds, words=words)
        for kind in ("sr", "relevance"):
            delays = run.delays_us[kind]
            early, _, late = map(np.median, np.array_split(delays, 3))
            figures = delays[0], run.quantile(0.5, kind), run.quantile(0.99, kind), early, late
            print(f"{title:24}{kind:11}{''.join(f'{figure:8.0f}' for figure in figures)}")


def round_trip() -> None:
    with contender(US) as (_, port), tracker(1, 60, 100) as source:
        client = Client(port, "bench0")
        source.stdout.readline()
        client.call("trial.start", trial="1", layout=page(100))
        source.stdin.write(b"\n")
        time.sleep(2)
        print("\nA request's round trip in microseconds, once a millisecond while gaze flows")
        for topic in ("gaze", "sr", "relevance"):
            _time_request(client, f"get {topic}", "get", topic=topic)
        _time_request(client, "marker", "marker", name="m")
        source.kill()
        _time_request(client, "marker, no gaze", "marker", name="m")


def _time_request(client: Client, title: str, kind: str, **fields) -> None:
    times_us = []
    for pause_s in np.random.default_rng(0).uniform(0.0005, 0.0015, 600):
        time.sleep(pause_s)
        began = time.perf_counter()
        client.call(kind, **fields)
        times_us.append((time.perf_counter() - began) * 1e6)
    print(f"{title:18}median {np.median(times_us):.0f}, p99 {np.quantile(times_us, 0.99):.0f}")
