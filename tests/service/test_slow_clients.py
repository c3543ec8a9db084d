"""A client that never reads, or never stops sending, costs the others nothing."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from unittest.mock import Mock

from websockets.sync.client import connect

from gazestream.core.events import FixationEnd
from gazestream.core.inputs import End, Source
from gazestream.pipeline.pipeline import Pipeline
from gazestream_service.delivery import broadcast, outbox
from gazestream_simulators.viewers import screen_for, session
from tests.gaze import GRID, A, B, C, Tracker
from tests.service.booth import metric
from tests.support import Socket, running, serving, until

TOPICS = ["gaze", "fixation", "saccade", "sr", "relevance", "trial"]
TRIALS = 24


@contextmanager
def flooding(url):
    stop = threading.Event()

    def flood():
        with suppress(Exception), connect(url, sock=sock, max_queue=1, ping_interval=None) as connection:
            while not stop.is_set():
                connection.send("garbage" * 100)

    with socket.create_connection(("127.0.0.1", int(url.split(":")[2].partition("/")[0]))) as sock:
        thread = threading.Thread(target=flood)
        thread.start()
        yield
        stop.set()
        sock.shutdown(socket.SHUT_RDWR)
        thread.join()


def test_a_stalled_and_a_flooding_client_cost_a_healthy_one_no_event():
    pipeline = Pipeline()
    log = Source(screen_for(1000)), *session("raven", trials=TRIALS), End()
    expected = [
        event.start_s for entry in log for event in pipeline.feed(entry) if isinstance(event, FixationEnd)
    ]

    def last_trial(result):
        return result["trial"] == f"raven-{TRIALS}"

    with serving() as service, service.socket("fixation", "trial") as healthy, flooding(service.ws_url):
        with connect(
            service.ws_url, max_queue=1, max_size=None, proxy=None, ping_interval=None
        ) as connection:
            stalled = Socket(connection)
            stalled.call("subscribe", topics=TOPICS)
            until(lambda: metric(service, "gazestream_clients") == 3)
            before = metric(service, "process_resident_memory_bytes")
            with running("simulate", "raven", "--trials", TRIALS, "--speed", 100) as viewer:
                healthy.wait_for("trial.end", last_trial)
                viewer.wait(60)
            assert metric(service, "process_resident_memory_bytes") - before < 100 * 2**20
            stalled.wait_for("trial.end", last_trial)
            connection.socket.shutdown(socket.SHUT_RDWR)
    for client in (healthy, stalled):
        starts = [fixation["start_s"] for fixation in client.of("fixation.end")]
        assert starts == expected[: len(starts)] and len(starts) > len(expected) - 5
    assert not healthy.of("gap")
    assert stalled.of("gap")[0]["skipped"]["gaze"] > 0 and stalled.of("gap")[0]["lost"] is None


def test_many_fast_trackers_lose_nothing_and_one_that_dies_leaves_the_others_running():
    with serving() as service, ExitStack() as stack:
        trackers = [stack.enter_context(Tracker(f"booth{i}", rate_hz=1000)) for i in range(8)]
        clients = [stack.enter_context(service.socket("gaze", query=f"?stream=booth{i}")) for i in range(8)]
        for client, tracker in zip(clients, trackers, strict=True):
            tracker.connected()
            client.call("trial.start", trial="t", layout=GRID)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda tracker: tracker.look(None, A, B), trackers))
            trackers[0].close()
            list(pool.map(lambda tracker: tracker.look(C, A), trackers[1:]))
        for client, tracker in zip(clients[1:], trackers[1:], strict=True):
            until(lambda c=client, t=tracker: c.call("get", topic="status")["samples"] == t.sent)
            assert client.call("trial.end")["scanpath"] == list("abca")
            assert sum(len(gaze["t_s"]) for gaze in client.of("gaze")) == tracker.sent
        until(lambda: clients[0].call("get", topic="status")["state"] == "lost")


def test_a_client_that_returns_too_late_is_told_what_it_lost(monkeypatch):
    monkeypatch.setattr(broadcast, "MAX_KEPT", 4)
    station = broadcast.Broadcast()
    for kind in ("trial.start", "fixation.end", "fixation.end", "sr", "fixation.end", "sr", "blink"):
        station.publish(kind, b'{"type":"%b"}' % kind.encode())
    missed = station.catch_up(broadcast.Subscription(["trial", "fixation", "analyses"]), since=0)
    assert missed[0].body == b'{"type":"gap","skipped":{"sr":1},"lost":[1,3],"seq":0}'
    assert [message.seq for message in missed[1:]] == [1, 5, 6]


def test_a_queue_past_its_limit_drops_its_oldest_events_but_no_reply_and_says_so(monkeypatch):
    monkeypatch.setattr(outbox, "MAX_QUEUED_BYTES", 100)
    written = []
    shared = Mock(lock=threading.RLock(), closed=False, blocked=False, write=written.append)
    shared.try_send.return_value = False
    queue = outbox.Outbox(shared)
    queue.reply(b"reply")
    for seq in range(1, 21):
        queue.push("fixation", seq, b"<%08d>" % seq)
    shared.on_room()
    gap, rest = json.loads(written[0][2:]), b"".join(written[1:])
    first, last = gap["lost"]
    assert (first, gap["skipped"]) == (1, {"fixation": last})
    assert rest == b"\x81\x05reply" + b"".join(b"<%08d>" % seq for seq in range(last + 1, 21))
