"""What the Python client costs a frame: with the service live at 1000 Hz, frozen, and gone."""

import signal
import statistics
import time
import timeit
from functools import partial

from gazestream.client import Client, grid
from tests.support import running, serving, until

READS = ("gaze", "fixation", "sr", "relevance", "age", "status", "clock()")
LIMIT_US = 5


def page(words):
    boxes = [{"text": "word", "rect": [n % 40 * 32, n // 40 * 20, 30, 18]} for n in range(words)]
    return {"sentences": [{"name": str(n), "words": boxes[n : n + 20]} for n in range(0, words, 20)]}


def per_frame_us(call, frames=120):
    """One call a frame at 60 Hz, so caches are as cold as in an experiment. Median and worst."""
    times_us = []
    for _ in range(frames):
        time.sleep(1 / 60)
        times_us.append(timeit.timeit(call, number=1) * 1e6)
    return f"median {statistics.median(times_us):.0f} us, worst {max(times_us):.0f} us"


def time_reads(client, condition):
    """In a tight loop by processor time, which other work cannot inflate; then by the wall, to show waits."""
    costs_us = {
        read: timeit.timeit(f"c.{read}", timer=time.thread_time, globals={"c": client}, number=100_000) * 10
        for read in READS
    }
    print(f"{condition}:", ", ".join(f"{read} {cost_us:.2f} us" for read, cost_us in costs_us.items()))
    together = per_frame_us(lambda: (client.gaze, client.fixation, client.sr, client.relevance, client.age))
    print(f"  five reads once a frame: {together}")
    return max(costs_us.values())


def main():
    with (
        running("simulate", "raven", "--rate", 1000, "--name", "snapshot-benchmark"),
        serving("--stream", "snapshot-benchmark") as service,
        Client(service.url) as client,
    ):
        until(lambda: client.gaze)
        client.start_trial("reads", {"aois": grid((0, 0, 1280, 1024), 3, 3)})
        until(lambda: client.sr)
        worst_us = time_reads(client, "live")
        started_s = time.process_time()
        time.sleep(3)
        print(f"  background thread: {(time.process_time() - started_s) / 3:.1%} of a core")
        for words in (100, 2000):
            cost = per_frame_us(partial(client.update_layout, page(words)), frames=30)
            print(f"  update_layout, {words} words: {cost}")
        client.end_trial()
        for condition, fate in (("frozen", signal.SIGSTOP), ("gone", signal.SIGKILL)):
            service.process.send_signal(fate)
            until(lambda: client.status["state"] == "disconnected")
            worst_us = max(worst_us, time_reads(client, condition))
    print(f"slowest read: {worst_us:.2f} us; the limit is {LIMIT_US} us")


if __name__ == "__main__":
    main()
