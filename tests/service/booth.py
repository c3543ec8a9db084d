"""A client and a tracker on one station, with trials whose times do not depend on the machine's load."""

import urllib.request
from contextlib import contextmanager
from itertools import count

from prometheus_client.parser import text_string_to_metric_families

from gazestream.recordings.files import read_recording
from tests.gaze import GRID, Tracker, without_seq
from tests.support import until

_NUMBERS = count()


class Booth:
    def __init__(self, service, client, tracker, name):
        self.service, self.client, self.tracker, self.name = service, client, tracker, name
        self.query = f"?stream={name}"

    @property
    def last_s(self):
        """Just before the newest sample, so that a command for that time has nothing to wait for."""
        return self.tracker.next_s - 1.5 / self.tracker.rate_hz

    def look(self, *points, **options):
        """Push gaze, and wait until the station has taken it in. Returns when it began."""
        began_s = self.tracker.look(*points, **options)
        self.taken()
        return began_s

    def taken(self):
        until(lambda: self.status()["samples"] >= self.tracker.sent, "the samples")

    def status(self):
        return self.client.call("get", topic="status")

    def alarms(self):
        return [alarm["code"] for alarm in self.status()["alarms"]]

    def start(self, trial="t", layout=GRID, by=None, **fields):
        """Open a trial after the samples so far."""
        fields = {"t_s": self.tracker.next_s - 0.5 / self.tracker.rate_hz} | fields
        return (by or self.client).call("trial.start", trial=trial, layout=layout, **fields)

    def end(self, by=None, **fields):
        """End the trial with the samples so far."""
        return (by or self.client).call("trial.end", **{"t_s": self.last_s} | fields)

    def trial(self, *points, **fields):
        """A whole trial of these looks, with no gap in it."""
        self.start(t_s=self.look(None, *points), **fields)
        return self.end()

    def results(self):
        return self.service.http(f"/api/trials{self.query}")[1]["result"]

    def pushed(self, kind, where=lambda message: True):
        """The first message of a type that passes a test, whether it has come or is yet to."""
        found = [message for message in self.client.of(kind) if where(message)]
        return without_seq(found[0] if found else self.client.wait_for(kind, where))

    def final(self, trial_id):
        return self.pushed("trial.end", lambda end: end["trial_id"] == trial_id and not end["partial"])


@contextmanager
def booth_at(service, *topics, name=None, **options):
    """The client subscribes before its stream exists."""
    name = name or f"booth{next(_NUMBERS)}"
    with (
        service.socket("trial", *topics, query=f"?stream={name}") as client,
        Tracker(name, **options) as tracker,
    ):
        booth = Booth(service, client, tracker.connected(), name)
        booth.look(None, each_ms=40)
        yield booth


def metric(service, name):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(service.url + "/metrics") as page:
        families = text_string_to_metric_families(page.read().decode())
        return next(sample.value for family in families for sample in family.samples if sample.name == name)


def recorded(folder):
    """The entries of every recording in a folder, oldest file first."""
    return [entry for path in sorted(folder.glob("*.xdf")) for entry in read_recording(path).log]
