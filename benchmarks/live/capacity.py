"""How many trackers one process carries, and what it costs to stand by and to start."""

import io
import os
import subprocess
import tempfile
import time
from contextlib import redirect_stdout
from statistics import median

from benchmarks.live.rig import US, Client, contender, cpu_s, measure, tracker
from tests.support import GAZESTREAM, serving

_COUNTS = {US: (12, 16, 20, 24, 32, 40, 48, 64), "ezmsg": (8, 10, 12, 16, 20, 24, 32)}
_P99_US = 10_000


def trackers(rounds: int, seconds: float) -> None:
    print(
        f"\nTrackers at 1000 Hz, a client each. Carried: none lost, p99 under 10 ms. Medians of {rounds} runs"
    )
    carried = dict.fromkeys(_COUNTS, 0)
    for name, counts in _COUNTS.items():
        for count in counts:
            runs = [measure(name, seconds, count) for _ in range(rounds)]
            p50, p99 = (median(run.quantile(share) for run in runs) for share in (0.5, 0.99))
            lost, cores = sum(run.lost for run in runs), median(run.cores for run in runs)
            print(
                f"{count:3} {name:11}median {p50 / 1000:6.2f} ms, p99 {p99 / 1000:7.2f} ms,",
                f"{cores:.2f} cores, {lost} lost",
            )
            if p99 >= _P99_US or lost:
                break
            carried[name] = count
    print(f"Carried: {carried}; ratio {carried[US] / max(carried['ezmsg'], 1):.1f}")


def idle(seconds: float = 3) -> None:
    def share(child) -> str:
        time.sleep(1)
        before = cpu_s(child)
        time.sleep(seconds)
        return f"{(cpu_s(child) - before) / seconds:.1%} of a core"

    with contender(US) as (child, port):
        client = Client(port, "bench0")
        client.call("subscribe", topics=["status"])
        print(f"\nIdle with no stream: {share(child)}")
        with tracker(1, 0, 100) as source:
            source.stdout.readline()
            print(f"Idle with a silent stream: {share(child)}")


def startup(rounds: int) -> None:
    def ready_s(**options) -> float:
        began = time.perf_counter()
        with redirect_stdout(io.StringIO()), serving(**options):
            return time.perf_counter() - began

    def help_s() -> float:
        began = time.perf_counter()
        subprocess.run([*GAZESTREAM, "--help"], capture_output=True, check=True)
        return time.perf_counter() - began

    print(f"\n--help: {median(help_s() for _ in range(rounds)):.2f} s")
    print(f"serve, kernels cached: {median(ready_s() for _ in range(rounds)):.2f} s")
    with tempfile.TemporaryDirectory() as empty:
        print(f"serve, the first time: {ready_s(env=os.environ | {'NUMBA_CACHE_DIR': empty}):.1f} s")
