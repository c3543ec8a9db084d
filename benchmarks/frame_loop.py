"""The experiment of benchmarks/snapshot.py. It reads gaze in every way on each frame of one loop."""

import argparse
import itertools
import time
from collections import defaultdict

import numpy as np
import pylsl

from gazestream.client import Client, grid

STREAM = "frame-benchmark"
MIDDLE_PX = 640
WRAP_S = 0.25
FRAME_S = 1 / 60
HALVES = {False: (0, 0, MIDDLE_PX, 1024), True: (MIDDLE_PX, 0, MIDDLE_PX, 1024)}


def age_s(y_px, now_s):
    return (now_s / WRAP_S - y_px) % 1 * WRAP_S


def busy(seconds):
    stop_s = time.perf_counter() + seconds
    while time.perf_counter() < stop_s:
        pass


def draw():
    """Wait for the refresh, then spend 6 ms in Python."""
    time.sleep(FRAME_S - 0.006)
    busy(0.006)


class BareInlet:
    """The floor: the experiment pulls the samples itself, and finds the crossings itself."""

    def __init__(self):
        self._inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", STREAM)[0])
        self._buffer = np.zeros((4096, 3), dtype=np.dtype(self._inlet.value_type))
        self._count, self._y_px = 0, 0.0
        self._inlet.open_stream()

    def read(self):
        self._count = len(self._inlet.pull_chunk(max_samples=len(self._buffer), dest_obj=self._buffer)[1])
        if self._count:
            self._y_px = float(self._buffer[self._count - 1, 1])
        return self._y_px

    def first_in(self, is_right):
        """The `y` of the first sample on that side, among those of the latest read."""
        return next(
            (y for x, y, _ in self._buffer[: self._count].tolist() if (x > MIDDLE_PX) == is_right), None
        )


def spread(values, scale):
    return "{:6.2f} /{:6.2f}".format(*np.quantile(values, [0.5, 0.99]) * scale)


def time_gaze(title, between_frames, readers, seconds):
    ages, costs = defaultdict(list), defaultdict(list)
    orders, began_s = itertools.cycle(itertools.permutations(readers)), time.time()
    while time.time() < began_s + seconds:
        between_frames()
        for name in next(orders):
            before_s = time.time()
            y_px = readers[name]()
            after_s = time.time()
            if after_s > began_s + 0.3:  # by when no reader has a backlog
                ages[name].append(age_s(y_px, after_s) if y_px else WRAP_S)
                costs[name].append(after_s - before_s)
    for name in readers:
        print(f"{title:16}{name:12} age {spread(ages[name], 1e3)} ms   read {spread(costs[name], 1e3)} ms")


def time_flag(title, between_frames, client, inlet, seconds):
    """From the first sample across the middle to the read that knows of it."""
    delays, stop_s = defaultdict(list), time.time() + seconds
    client.wait_for("start", "enter", rect=HALVES[True], timeout_s=5)
    client.wait_for("start", "enter", rect=HALVES[False], timeout_s=5)
    orders = itertools.cycle(itertools.permutations(["inlet", "client"]))
    for is_right in itertools.cycle([True, False]):
        watch, known_s = client.watch("crossing", "enter", rect=HALVES[is_right]), {}
        inlet.read()
        while len(known_s) < 2:
            between_frames()
            for name in next(orders):
                if (
                    name == "inlet"
                    and name not in known_s
                    and inlet.read()
                    and (y_px := inlet.first_in(is_right))
                ):
                    known_s[name] = time.time()
                if name == "client" and name not in known_s and watch.fired:
                    known_s[name] = time.time()
        for name, now_s in known_s.items():
            delays[name].append(age_s(y_px, now_s))
        if time.time() > stop_s:
            break
    for name in ("inlet", "client"):
        print(f"{title:16}{name:12} flag{spread(delays[name], 1e3)} ms   of {len(delays[name])} crossings")


def time_large_layout(client, seconds):
    for title, read in (("gaze", lambda: client.gaze), ("gaze and sr", lambda: (client.gaze, client.sr))):
        with client.trial(title, {"aois": grid((0, 0, 1280, 1024), 32, 32)}):
            work_s = []
            for _ in range(round(seconds / FRAME_S)):
                began_s = time.perf_counter()
                read()
                busy(0.006)
                work_s.append(time.perf_counter() - began_s)
                time.sleep(max(FRAME_S - work_s[-1], 0))
        late = f"{sum(each > FRAME_S for each in work_s)} of {len(work_s)} frames late"
        print(f"1,024 AOIs, reading {title}: 6 ms of drawing take {spread(work_s, 1e3)} ms, {late}")


def in_psychopy(client, inlet, readers, seconds):
    from psychopy import visual

    from benchmarks.iohub_lsl import fed_by_lsl

    with visual.Window((400, 300), units="pix", checkTiming=False) as win:
        stimuli = [visual.TextBox2(win, "Some words to read", font="DejaVu Sans", letterHeight=20)]
        stimuli += [visual.Circle(win, radius=5, pos=(12 * n - 120, -50)) for n in range(20)]

        def frame():
            time.sleep(FRAME_S - time.time() % FRAME_S)  # A virtual screen has no refresh to wait for.
            for stimulus in stimuli:
                stimulus.draw()
            win.flip()

        time_gaze("PsychoPy", frame, readers, seconds)
        time_flag("PsychoPy", frame, client, inlet, seconds)
        with fed_by_lsl(win) as tracker:
            readers = {**readers, "ioHub": lambda: (tracker.getLastGazePosition() or (0, 0))[1]}
            time_gaze("beside ioHub", frame, readers, seconds)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("url")
    parser.add_argument("seconds", type=float)
    parser.add_argument("--cafile")
    parser.add_argument("--psychopy", action="store_true")
    args = parser.parse_args()
    with Client(args.url, cafile=args.cafile) as client:
        inlet = BareInlet()
        readers = {"inlet": inlet.read, "client": lambda: (client.gaze or (0, 0))[1]}
        while not client.gaze:
            time.sleep(0.05)
        print("Under TLS," if args.cafile else "Without TLS,", "median / p99")
        if args.psychopy:
            in_psychopy(client, inlet, readers, args.seconds)
            return
        loops = {"sleeping": lambda: time.sleep(FRAME_S), "drawing": draw, "polling": lambda: None}
        with client.trial("nine", {"aois": grid((0, 0, 1280, 1024), 3, 3)}):
            for title, between_frames in loops.items():
                time_gaze(title, between_frames, readers, args.seconds)
                if not args.cafile:
                    time_flag(title, between_frames, client, inlet, args.seconds)
        if not args.cafile:
            time_large_layout(client, args.seconds)


if __name__ == "__main__":
    main()
