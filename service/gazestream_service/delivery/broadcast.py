"""Numbers a station's messages, hands them to its subscribers, and keeps them for those who return."""

import secrets
from collections import Counter, defaultdict, deque
from collections.abc import Collection

from msgspec import Struct

from gazestream.core.events import Gaze, to_json
from gazestream.core.samples import Floats, Ints
from gazestream_service.delivery.link import frame
from gazestream_service.delivery.outbox import COLLAPSING, Outbox
from gazestream_service.protocol import Gap

SESSION = secrets.token_hex(8)
"""Tells clients when the service has restarted, and its numbering with it."""
MAX_KEPT = 50_000
MAX_KEPT_BYTES = 16 * 2**20


class Message(Struct, gc=False):
    """`body` is emptied once a newer message makes it needless."""

    topic: str
    seq: int
    body: bytes


class Broadcast:
    """The caller holds the station's lock."""

    def __init__(self) -> None:
        self.seq = self.trial_seq = 0
        self.topics: dict[Outbox, Collection[str]] = {}
        self.latest: dict[str, Message] = {}
        self._open_trial: list[Message] = []
        self._listeners: dict[str, list[Outbox]] = defaultdict(list)
        self._kept: deque[Message] = deque()
        self._kept_bytes = 0

    def subscribe(self, outbox: Outbox, topics: Collection[str]) -> None:
        self.topics[outbox] = topics
        if not topics:
            del self.topics[outbox]
        self._listeners.clear()
        for subscriber, its_topics in self.topics.items():
            for topic in set(its_topics):
                self._listeners[topic].append(subscriber)

    def gaze(self, t_us: Ints, x_px: Floats, y_px: Floats) -> None:
        if listeners := self._listeners.get("gaze"):
            data = frame(to_json(Gaze([t / 1e6 for t in t_us.tolist()], x_px.tolist(), y_px.tolist())))
            for outbox in listeners:
                outbox.push("gaze", 0, data)

    def publish(self, kind: str, body: bytes, urgent: bool = False) -> bytes:
        """Number and push a message's JSON, if `urgent` whatever the topics. Returns it as sent."""
        topic = "trial" if kind == "layout.update" else kind.partition(".")[0]
        self.seq += 1
        message = Message(topic, self.seq, b'%b,"seq":%d}' % (body[:-1], self.seq))
        if listeners := self.topics if urgent else self._listeners.get(topic):
            data = frame(message.body)
            for outbox in listeners:
                outbox.push(topic, self.seq, data)

        if kind == "trial.start":
            self.trial_seq = self.seq
        if topic == "trial":
            self._open_trial[kind == "layout.update" :] = [] if kind == "trial.end" else [message]
        if topic in COLLAPSING:
            if topic in self.latest:
                self.latest[topic].body = b""
        else:
            self._kept_bytes += len(message.body)
        self.latest[topic] = message
        self._kept.append(message)
        while len(self._kept) > MAX_KEPT or self._kept_bytes > MAX_KEPT_BYTES:
            oldest = self._kept.popleft()
            self._kept_bytes -= 0 if oldest.topic in COLLAPSING else len(oldest.body)
        return message.body

    def catch_up(self, topics: Collection[str], since: int | None) -> list[Message]:
        """What a subscriber has missed: all after `since` or, without it, how the open trial stands."""
        context = self._open_trial if "trial" in topics else []
        if since is None or since > self.seq:
            return list(context)
        oldest = self._kept[0].seq if self._kept else self.seq + 1
        missed = [message for message in context if since < message.seq < oldest]
        missed += (message for message in self._kept if message.seq > since and message.topic in topics)
        skipped = Counter(message.topic for message in missed if not message.body)
        lost = (since + 1, oldest - 1) if oldest > since + 1 else None
        gap = [Message("gap", since, to_json(Gap(dict(skipped), lost, since)))] if skipped or lost else []
        return gap + [message for message in missed if message.body]
