"""Prometheus metrics, read from the stations when they are asked for. The live path counts nothing extra."""

import threading
from collections.abc import Iterator, Sized

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gazestream_service.stations.hub import Hub

_GAUGES = {
    "up": "1 while the stream is live.",
    "rate_hertz": "The measured sampling rate.",
    "loss_ratio": "The share of the last two seconds without gaze.",
    "age_seconds": "The age of the newest sample.",
    "latency_seconds": "From the newest sample's acquisition to its arrival.",
    "trial_open": "1 while a trial is open.",
    "alarms": "Alarms that are raised.",
}
_COUNTERS = {"samples": "Samples in this session.", "messages": "Numbered messages pushed."}


class _Stations(Collector):
    def __init__(self, hub: Hub, clients: Sized) -> None:
        self._hub, self._clients = hub, clients

    def collect(self) -> Iterator[Metric]:
        families: list[GaugeMetricFamily | CounterMetricFamily] = [
            *(
                GaugeMetricFamily(f"gazestream_{name}", text, labels=["stream"])
                for name, text in _GAUGES.items()
            ),
            *(
                CounterMetricFamily(f"gazestream_{name}", text, labels=["stream"])
                for name, text in _COUNTERS.items()
            ),
        ]
        for station in self._hub.stations():
            s = station.status()
            gauges = (
                s.state == "live",
                s.rate_hz,
                s.loss,
                s.age_s,
                s.latency_s,
                s.trial is not None,
                len(s.alarms),
            )
            for family, value in zip(families, (*gauges, s.samples, station.snapshot.seq), strict=True):
                if value is not None:
                    family.add_metric([s.stream or ""], value)
        yield from families
        yield GaugeMetricFamily("gazestream_clients", "Open websockets.", len(self._clients))
        yield GaugeMetricFamily("gazestream_threads", "Python's threads.", threading.active_count())


def render(hub: Hub, clients: Sized) -> bytes:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Stations(hub, clients))
    return generate_latest(registry)
