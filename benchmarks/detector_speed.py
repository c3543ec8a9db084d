"""Speed of the detectors beside pymovements' I-VT, and the cost of feeding one sample.

    GAZESTREAM_DATA=... python -m benchmarks.detector_speed

Each signal is real gaze, repeated to length. The tools take turns, and each goes from positions in pixels to
events. pymovements runs with its defaults, in two ways: through a Gaze object, as its tutorials advise, and
as bare functions on arrays, which is faster.
"""

import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pymovements
from pymovements.transforms.numpy import pos2vel

from benchmarks.detection.labelled import Trial, read_folder
from benchmarks.detection.runs import read_eyelink
from gazestream.core.settings import DetectorName
from gazestream.detection import DETECTORS, make_detector

THROUGH_GAZE, BARE = "I-VT through Gaze", "I-VT, bare"
REPEATS = 7
LIVE_SAMPLES = 20_000


def repeated(trials: list[Trial], samples: int) -> Trial:
    x_px = np.resize(np.concatenate([trial.x_px for trial in trials]), samples)
    y_px = np.resize(np.concatenate([trial.y_px for trial in trials]), samples)
    return Trial(trials[0].screen, np.arange(samples) * round(1e6 / trials[0].rate_hz), x_px, y_px, [])


def ours(name: DetectorName, trial: Trial) -> Callable[[], object]:
    def run() -> object:
        detector = make_detector(name, trial.screen.px_per_deg)
        return detector.feed(trial.t_us, trial.x_px, trial.y_px) + detector.flush()

    return run


def peers(trial: Trial) -> dict[str, Callable[[], object]]:
    screen, rate_hz = trial.screen, trial.rate_hz
    positions_px = np.column_stack([trial.x_px, trial.y_px])
    positions_deg = positions_px / screen.px_per_deg

    def through_gaze() -> object:
        experiment = pymovements.Experiment(sampling_rate=rate_hz)
        gaze = pymovements.gaze.from_numpy(
            time=trial.t_us / 1000, position=positions_deg.T, experiment=experiment
        )
        gaze.pos2vel()
        gaze.detect("ivt")
        return gaze.events

    def bare() -> object:
        velocities = pos2vel(positions_px / screen.px_per_deg, rate_hz)
        return pymovements.events.ivt(velocities, minimum_duration=round(0.1 * rate_hz))

    return {THROUGH_GAZE: through_gaze, BARE: bare}


def one_by_one(name: DetectorName, trial: Trial) -> Callable[[], object]:
    samples = [
        (trial.t_us[i : i + 1], trial.x_px[i : i + 1], trial.y_px[i : i + 1]) for i in range(LIVE_SAMPLES)
    ]

    def run() -> None:
        feed = make_detector(name, trial.screen.px_per_deg).feed
        for t_us, x_px, y_px in samples:
            feed(t_us, x_px, y_px)

    return run


def seconds(tools: dict[str, Callable[[], object]]) -> dict[str, np.ndarray]:
    """The least, median and most CPU time of each tool, after a round that warms them up."""
    times: dict[str, list[float]] = {name: [] for name in tools}
    for _ in range(REPEATS + 1):
        for name, run in tools.items():
            start = time.process_time()
            run()
            times[name].append(time.process_time() - start)
    return {name: np.percentile(values[1:], [0, 50, 100]) for name, values in times.items()}


def main(data: Path) -> None:
    reading, adults = read_eyelink(data), read_folder(data, "hooge_adults")
    signals = {
        "reading, 1000 Hz, 10 s": repeated([reading], 10_000),
        "reading, 1000 Hz, 10 min": repeated([reading], 600_000),
        "Hooge's adults, 300 Hz, 10 min": repeated(adults, 180_000),
        "Hooge's adults, 50 Hz, 10 min": repeated([trial.at_50_hz() for trial in adults], 30_000),
    }
    for title, trial in signals.items():
        print(f"{title}: million samples/s (slowest-fastest), and times I-VT through Gaze and bare")
        times = seconds({name: ours(name, trial) for name in DETECTORS} | peers(trial))
        for name, spread in times.items():
            fastest, median, slowest = len(trial.t_us) / spread / 1e6
            ratios = "".join(f"{times[peer][1] / spread[1]:8.1f}x" for peer in (THROUGH_GAZE, BARE))
            print(f"  {name:24}{median:7.2f} ({slowest:.2f}-{fastest:.2f}){ratios}")
    print("One sample a call: microseconds (least-most)")
    for name, spread in seconds({name: one_by_one(name, reading) for name in DETECTORS}).items():
        least, median, most = spread / LIVE_SAMPLES * 1e6
        print(f"  {name:24}{median:7.2f} ({least:.2f}-{most:.2f})")


if __name__ == "__main__":
    main(Path(os.environ["GAZESTREAM_DATA"]))
