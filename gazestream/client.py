"""The client for experiments. This one file needs only Python 3.8 and `websockets`, so it can be copied.

A background thread keeps the connection and a snapshot of the latest data. Reading the snapshot never
waits, and every call that does wait has a timeout. Positions are screen pixels, origin top left, y down.
"""

from __future__ import annotations

import asyncio
import itertools
import json
import math
import re
import ssl
import threading
import time
import unicodedata
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import websockets
from websockets.exceptions import WebSocketException
from websockets.version import version

if TYPE_CHECKING:
    Json = dict[str, Any]
    Point = tuple[float, float]

FRESH_S = 0.25  # gaze older than this reads as None
SILENT_S = 1.5  # a service that says nothing for this long counts as disconnected
TICK_S = 0.2  # between clock exchanges, and between attempts to reconnect
DRIFT = 1e-4  # how fast two computers' clocks may part
MAX_EVENTS = 10_000
TOPICS = ("gaze", "fixation", "saccade", "blink", "sr", "relevance", "trial", "status")
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # in Japanese and Chinese, each character gets a box
RESTARTED = "the service was restarted, which ended any open trial; start a new one"

_now = time.perf_counter
_json = json.JSONEncoder(check_circular=False, allow_nan=False, default=lambda array: array.tolist()).encode


class ClientError(Exception):
    """`code` is the service's, or one of `unreachable`, `timeout`, `restarted` and `closed`."""

    def __init__(self, message: str, code: str = "bad_request") -> None:
        super().__init__(message)
        self.code = code


class Trial:
    def __init__(self, name: str) -> None:
        self.name, self._start_s, self._session = name, 0.0, ""
        self.result: Json | None = None  # until the trial has ended
        self._updates: deque[_Request] = deque()


class Client:
    """Connects at once, or raises ClientError. After that it reconnects and resumes by itself."""

    def __init__(
        self,
        url: str = "ws://127.0.0.1:8765",
        *,
        stream: str | None = None,
        token: str | None = None,
        cafile: str | None = None,
        timeout_s: float = 5.0,
    ) -> None:
        self._trial: Trial | None = None
        query = {key: value for key, value in (("stream", stream), ("token", token)) if value}
        self._link = _Link(url, query, cafile, timeout_s)
        self._seen = self._link.seen

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnect. A trial belongs to the service, so an open one stays open."""
        self._link.close()

    @property
    def gaze(self) -> Point | None:
        """The newest position, or None if the eye is lost or the sample is not fresh."""
        taken_s, point = self._seen.sample
        return point if _now() - taken_s < FRESH_S else None

    @property
    def age(self) -> float:
        """Seconds since the tracker took the newest sample; infinite before the first."""
        return _now() - self._seen.sample[0]

    @property
    def fixation(self) -> Json | None:
        """The `fixation.start` of the fixation in progress, or None."""
        return self._seen.fixation if self.age < FRESH_S else None

    @property
    def sr(self) -> Json | None:
        """The open trial's latest `sr`, or None."""
        return self._of_open_trial(self._seen.sr)

    @property
    def relevance(self) -> Json | None:
        """The open trial's latest `relevance`, or None."""
        return self._of_open_trial(self._seen.relevance)

    @property
    def status(self) -> Json:
        """The latest `status`. Its `state` is `live`, `stale`, `lost` or `disconnected`."""
        if self._link.connected:
            return self._seen.status
        unknown = dict.fromkeys(self._seen.status)
        return {**unknown, "state": "disconnected", "screen": self._seen.status["screen"], "alarms": []}

    def events(self) -> list[Json]:
        """Every fixation, saccade and blink message since the last call. A `gap` marks any that were lost."""
        queue = self._seen.events
        events = [queue.popleft() for _ in range(len(queue))]
        return events if len(events) <= MAX_EVENTS else [{"type": "gap", "lost": None}, *events[1:]]

    def clock(self, moment_s: float | None = None, timer: Callable[[], float] | None = None) -> float:
        """The service's time now, or at a moment that was read from `timer`. It never waits."""
        if moment_s is None:
            return _now() + self._seen.offset_s
        if timer is None:
            raise ClientError("name the timer that the moment came from, as in clock(t, time.perf_counter)")
        return moment_s - timer() + self.clock()

    def start_trial(self, name: str | int, layout: Json, *, t_s: float | None = None, **fields: Any) -> Trial:
        """Open a trial, now or at `t_s`. `fields` are `participant`, `item` and `practice`."""
        trial = Trial(str(name))
        fields.update(
            {key: str(fields[key]) for key in ("participant", "item") if fields.get(key) is not None}
        )
        request = self._command("trial.start", t_s, trial=trial.name, layout=layout, **fields)
        try:
            trial._start_s = self._link.wait(request)["t_s"]
        except BaseException:
            if not request.answered.is_set():
                self._abandon(trial)
            raise
        trial._session = self._seen.session
        self._trial = trial
        return trial

    def update_layout(self, layout: Json, *, t_s: float | None = None) -> None:
        """Replace the layout without waiting. A refusal is raised by the next update or by `end_trial`."""
        trial = self._open_trial()
        while trial._updates and trial._updates[0].is_over:
            self._link.wait(trial._updates.popleft())
        trial._updates.append(self._command("layout.update", t_s, layout=layout))

    def end_trial(self, *, t_s: float | None = None, **fields: Any) -> Json:
        """End the trial and return its result. `fields` are `reason`, `correct`, `discard` and `labels`."""
        if self._trial is None:
            return self._link.wait(self._command("trial.end", t_s, **fields))
        trial = self._open_trial()
        if t_s is None:  # a finer clock offset must not put the end of a very short trial before its start
            t_s = trial._start_s if 0 < trial._start_s - self.clock() < 1 else self.clock()
        try:
            while trial._updates and not fields.get("discard"):
                self._link.wait(trial._updates.popleft())
            result = self._link.wait(self._command("trial.end", t_s, trial=trial.name, **fields))
        except ClientError as error:
            if error.code in ("timeout", "restarted", "no_trial"):
                self._abandon(trial)
            raise
        trial.result, self._trial = result, None
        return result

    @contextmanager
    def trial(self, name: str | int, layout: Json, **fields: Any) -> Iterator[Trial]:
        """A trial that ends with the block, unless `end_trial` came first. An exception discards it."""
        trial = self.start_trial(name, layout, **fields)
        try:
            yield trial
            if self._trial is trial:
                self.end_trial()
        finally:
            if self._trial is trial:
                self._abandon(trial).answered.wait(SILENT_S if self._link.connected else 0)

    def validate(
        self, show: Callable[[float, float], object], points: Sequence[Point] | None = None
    ) -> list[Json]:
        """Call `show(x_px, y_px)` for each point, and measure the gaze error, which enters `quality`."""
        if points is None:
            if not (size_px := self.status["screen"].get("size_px")):
                raise ClientError("the stream does not give its screen size; pass `points` to validate")
            shares = ((0.5, 0.5), (0.2, 0.2), (0.8, 0.2), (0.8, 0.8), (0.2, 0.8))
            points = [(x * size_px[0], y * size_px[1]) for x, y in shares]
        results: list[Json] = []
        for x_px, y_px in points:
            show(x_px, y_px)
            time.sleep(1.3)  # the service measures the last half second, by when the eye has settled
            request = self._command("validation.point", None, x_px=x_px, y_px=y_px, first=not results)
            results.append(self._link.wait(request))
        return results

    def _command(self, kind: str, t_s: float | None, **fields: Any) -> _Request:
        """Stamped here, so that the time holds however late the command arrives."""
        return self._link.submit(kind, t_s=self.clock() if t_s is None else t_s, **fields)

    def _open_trial(self) -> Trial:
        if (trial := self._trial) is None:
            raise ClientError("no trial is open; call start_trial first", "no_trial")
        if trial._session != self._seen.session:
            self._abandon(trial)
            raise ClientError(RESTARTED, "restarted")
        return trial

    def _abandon(self, trial: Trial) -> _Request:
        """Discard a trial as soon as the service can be told, so that it cannot block the next."""
        if self._trial is trial:
            self._trial = None
        return self._link.submit("trial.end", trial=trial.name, discard=True)

    def _of_open_trial(self, message: Json | None) -> Json | None:
        trial = self._trial
        if message is None or not self._link.connected or (trial and trial.name != message["trial"]):
            return None
        return message


class _Snapshot:
    """What the service has said. Each field is replaced whole, so the experiment reads it without a lock."""

    def __init__(self) -> None:
        self.session, self.seq, self.offset_s = "", 0, 0.0
        self.sample: tuple[float, Point | None] = (-math.inf, None)
        self.fixation: Json | None = None
        self.sr: Json | None = None
        self.relevance: Json | None = None
        self.status: Json = {"state": "lost", "screen": {}, "alarms": []}
        self.events: deque[Json] = deque(maxlen=MAX_EVENTS + 1)
        self._bounds = (-math.inf, math.inf, 0.0)

    def begin(self, session: str, seq: int) -> None:
        self.session, self.seq = session, seq
        self.fixation = self.sr = self.relevance = None

    def take(self, message: Json) -> None:
        kind = message["type"]
        self.seq = max(self.seq, message.get("seq", 0))
        if kind == "gaze":
            t_s, x_px, y_px = (message[column][-1] for column in ("t_s", "x_px", "y_px"))
            self.sample = (min(_now(), t_s - self.offset_s), None if x_px is None else (x_px, y_px))
        elif kind in ("sr", "relevance", "status"):
            setattr(self, kind, message)
        elif kind in ("trial.start", "trial.end"):
            self.sr = self.relevance = None
        elif kind in ("fixation.start", "fixation.end", "saccade", "blink") or message.get("lost"):
            self.events.append(message)
            if kind not in ("saccade", "blink"):
                self.fixation = message if kind == "fixation.start" else None

    def synchronise(self, asked_s: float, t_s: float) -> None:
        """Each exchange bounds the clock offset. Keep the tightest, or start afresh if the clock jumped."""
        now_s = _now()
        low_s, high_s, then_s = self._bounds
        slack_s = DRIFT * (now_s - then_s)
        low_s, high_s = max(low_s - slack_s, t_s - now_s), min(high_s + slack_s, t_s - asked_s)
        if low_s > high_s:
            low_s, high_s = t_s - now_s, t_s - asked_s
        self._bounds, self.offset_s = (low_s, high_s, now_s), (low_s + high_s) / 2


class _Request:
    def __init__(self, number: int, text: str, timeout_s: float) -> None:
        self.number, self.text, self.deadline_s = number, text, _now() + timeout_s
        self.answer: Json = {}
        self.answered = threading.Event()

    @property
    def is_over(self) -> bool:
        return self.answered.is_set() or _now() > self.deadline_s

    def settle(self, **answer: Any) -> None:
        self.answer = answer
        self.answered.set()


class _Link:
    """The background thread. A request is sent again on each new connection until it is answered."""

    def __init__(self, url: str, query: Json, cafile: str | None, timeout_s: float) -> None:
        parts = urlsplit(url if "://" in url else f"ws://{url}")
        secure = parts.scheme in ("wss", "https")
        self._address = f"{'wss' if secure else 'ws'}://{parts.netloc}"
        self._url = f"{self._address}/ws?{urlencode({**dict(parse_qsl(parts.query)), **query})}"
        self._options: Json = {"max_size": None, "write_limit": 2**30, "compression": None}
        if secure:
            self._options["ssl"] = ssl.create_default_context(cafile=cafile)
        if int(version.split(".")[0]) >= 15:
            self._options["proxy"] = None  # a web proxy cannot reach the service, and must not see gaze
        self.seen, self._timeout_s = _Snapshot(), timeout_s
        self._heard_s, self._subscribed, self._fault = -math.inf, False, "it is silent"
        self._numbers = itertools.count(1)
        self._pending: dict[int, _Request] = {}
        self._greeting = _Request(0, "", timeout_s)
        self._loop = asyncio.SelectorEventLoop()
        self._task = self._loop.create_task(self._keep_connected())
        self._thread = threading.Thread(target=self._run, name="gazestream", daemon=True)
        self._thread.start()
        try:
            self.wait(self._greeting)
        except BaseException:
            self.close()
            raise

    @property
    def connected(self) -> bool:
        return self._subscribed and _now() - self._heard_s < SILENT_S

    def submit(self, kind: str, **fields: Any) -> _Request:
        if self._task.done():
            raise ClientError("the client is closed", "closed")
        number = next(self._numbers)
        try:
            text = _json({**fields, "type": kind, "id": number})
        except (AttributeError, ValueError) as error:
            raise ClientError(f"{kind} takes only text, finite numbers, lists and dicts: {error}") from None
        request = self._pending[number] = _Request(number, text, self._timeout_s)
        self._loop.call_soon_threadsafe(self._wake.set)
        return request

    def wait(self, request: _Request) -> Json:
        if not request.answered.wait(max(request.deadline_s - _now(), 0)):
            self._pending.pop(request.number, None)
            raise ClientError(
                f"no answer from {self._address} in {self._timeout_s} s: {self._fault}", "timeout"
            )
        if "code" in request.answer:
            raise ClientError(request.answer["message"], request.answer["code"])
        return dict(request.answer["result"] or {})

    def close(self) -> None:
        with suppress(RuntimeError):  # closed already
            self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join(SILENT_S)

    def _run(self) -> None:
        with closing(self._loop), suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._task)

    async def _keep_connected(self) -> None:
        self._wake = asyncio.Event()
        while True:
            try:
                await self._listen(await websockets.connect(self._url, open_timeout=3, **self._options))
            except (OSError, EOFError, ValueError, WebSocketException, asyncio.TimeoutError) as error:
                self._fault = str(error)
            if not self._greeting.answered.is_set():
                hint = "Is `gazestream serve` running there, and are the token and stream right?"
                self._greeting.settle(code="unreachable", message=f"{self._address}: {self._fault}. {hint}")
            await asyncio.sleep(TICK_S)

    async def _listen(self, socket: Any) -> None:
        self._heard_s = _now()
        speaking = asyncio.ensure_future(self._speak(socket))
        try:
            async for text in socket:
                self._heard_s = _now()
                if not text.startswith('{"type":"layout.update"'):  # of no use here, and slow to decode
                    self._take(json.loads(text))
        finally:
            self._subscribed = False
            speaking.cancel()
            socket.transport.abort()
            await asyncio.gather(speaking, socket.wait_closed(), return_exceptions=True)

    async def _speak(self, socket: Any) -> None:
        async def ask(kind: str, key: object, **fields: Any) -> None:
            await socket.send(json.dumps({"type": kind, "id": key, **fields}))

        await ask("clock", asked_s := _now())  # the id brings the time of asking back
        await ask("get", "status", topic="status")
        await ask("subscribe", "subscribe", topics=TOPICS, since=self.seen.seq, session=self.seen.session)
        sent = 0
        while _now() - self._heard_s < 2 * SILENT_S:
            self._wake.clear()
            for request in list(self._pending.values()) if self._subscribed else ():
                if request.number > sent:
                    sent = request.number
                    await socket.send(request.text)
            if _now() - asked_s >= TICK_S:
                await ask("clock", asked_s := _now())
            tick = self._loop.call_later(TICK_S, self._wake.set)
            await self._wake.wait()
            tick.cancel()
        socket.transport.abort()

    def _take(self, message: Json) -> None:
        key, result = message.get("id"), message.get("result")
        if message["type"] not in ("reply", "error"):
            self.seen.take(message)
        elif isinstance(key, int) and (request := self._pending.pop(key, None)):
            request.settle(**message)
        elif isinstance(key, float) and result:
            self.seen.synchronise(key, result["t_s"])
        elif key == "status" and result:
            self.seen.status = {**self.seen.status, **result}
        elif key == "subscribe":
            if result and result["session"] != self.seen.session:
                self.seen.begin(result["session"], result["seq"])
                while self._pending:
                    self._pending.popitem()[1].settle(code="restarted", message=RESTARTED)
            self._subscribed, self._fault = bool(result), "it is silent"
            self._wake.set()
            self._greeting.settle(**message)


def grid(rect: Sequence[float], rows: int, columns: int, names: Sequence[str] | None = None) -> list[Json]:
    """AOIs that tile `rect` (left, top, width, height), row by row, named "1", "2" and so on by default."""
    names = [str(n + 1) for n in range(rows * columns)] if names is None else names
    if min(rows, columns) < 1 or len(names) != rows * columns:
        raise ClientError(f"a grid of {rows} by {columns} cannot take {len(names)} names")
    left, top, width, height = rect[0], rect[1], rect[2] / columns, rect[3] / rows
    return [
        {"name": name, "rect": [left + n % columns * width, top + n // columns * height, width, height]}
        for n, name in enumerate(names)
    ]


class PsychoPyView:
    """Converts between a PsychoPy window (origin at its centre, y up, any units) and the tracker's screen."""

    def __init__(self, win: Any, client: Client) -> None:
        self._win, self._client = win, client
        self._vector = import_module("psychopy.layout").Vector

    def flip(self) -> float:
        """Flip the window, and return the time of the flip on the service's clock."""
        return self._client.clock(self._win.flip(), import_module("psychopy.logging").defaultClock.getTime)

    def to_screen(self, pos: Sequence[float], units: str | None = None) -> Point:
        x, y = self._vector(tuple(pos), units or self._win.units, self._win).pix
        centre_x, centre_y, scale = self._frame()
        return float((centre_x + x) * scale), float((centre_y - y) * scale)

    def from_screen(self, point: Point, units: str | None = None) -> Point:
        centre_x, centre_y, scale = self._frame()
        pos = self._vector((point[0] / scale - centre_x, centre_y - point[1] / scale), "pix", self._win)
        x, y = getattr(pos, units or self._win.units)
        return float(x), float(y)

    def aoi(self, name: str, stimulus: Any) -> Json:
        """The upright rectangle around a shape, image or text box."""
        corners = getattr(stimulus, "box", stimulus).verticesPix
        return {"name": name, "rect": _rect(self._frame(), corners[:, 0], corners[:, 1])}

    def words(self, box: Any) -> list[Json]:
        """The words of an upright TextBox2 in reading order, as wide as their ink and as high as the font."""
        if box.ori or box.flipHoriz or box.flipVert:
            raise ClientError("words cannot be measured in a rotated or flipped TextBox2")
        text, font, glyphs = box.visibleText, box.glFont, list(box.verticesPix.reshape(-1, 4, 2))
        for hyphen in reversed(box._renderChars):  # drawn where a long word is broken, but not in the text
            del glyphs[hyphen["i"]]
        baselines = [glyph[0, 1] - font[char].offset[1] for char, glyph in zip(text, glyphs)]
        lines = [round((baselines[0] - baseline) / font.height) for baseline in baselines]
        leftwards, frame, found = box.languageStyle.lower() != "ltr", self._frame(), []
        for match in re.finditer(f"[{UNSPACED}]|[^\\s{UNSPACED}]+", text):
            for line, part in itertools.groupby(range(*match.span()), lines.__getitem__):
                chars = list(part)
                xs, baseline = [x for n in chars for x in glyphs[n][:, 0]], baselines[lines.index(line)]
                rect = _rect(frame, xs, (baseline + font.ascender, baseline + font.descender))
                word = text[chars[0] : chars[-1] + 1]
                if leftwards:  # PsychoPy keeps such text in the order in which it is drawn
                    word = import_module("bidi.algorithm").get_display(word)
                found.append(((line, -xs[0] if leftwards else xs[0]), {"text": word, "rect": rect}))
        return [word for _, word in sorted(found, key=lambda pair: pair[0])]

    def sentences(self, box: Any, texts: Mapping[str, str]) -> list[Json]:
        """Share the words of a TextBox2 among named sentences, which together make up its text."""
        words, sentences = deque(self.words(box)), []
        for name, text in texts.items():
            left, own = len(_letters(text)), []
            while words and left > 0:
                own.append(words.popleft())
                left -= len(_letters(own[-1]["text"]))
            sentences.append({"name": name, "words": own})
            if left or (words and len(sentences) == len(texts)):
                raise ClientError(f"sentence {name!r} differs from the box's text; give it without markup")
        return sentences

    def _frame(self) -> tuple[float, float, float]:
        """The window's centre on its screen in PsychoPy's `pix`, and the tracker's pixels to one `pix`."""
        win = self._win
        if win.viewOri or win.viewScale is not None or win.viewPos is not None:
            raise ClientError("a window with viewPos, viewScale or viewOri cannot be mapped to the screen")
        (width, height), left, top = win.clientSize, 0, 0
        size = (width, height)
        if not win._isFullScr:
            screen, (left, top) = win.winHandle.screen, win.winHandle.get_location()
            size, left, top = (screen.width, screen.height), left - screen.x, top - screen.y
        tracked = self._client.status["screen"].get("size_px")
        for scale in (win.getContentScaleFactor(), 1.0):  # on Retina, trackers count pixels or points
            if not tracked or math.dist(tracked, (size[0] * scale, size[1] * scale)) < 2:
                return left + width / 2, top + height / 2, scale
        sizes = f"PsychoPy's screen is {size[0]}x{size[1]} but the tracker's is {tracked[0]:g}x{tracked[1]:g}"
        raise ClientError(f"{sizes}; use the same resolution on both", "screen_mismatch")


def _rect(frame: tuple[float, float, float], xs: Sequence[float], ys: Sequence[float]) -> list[float]:
    left, top, scale = frame[0] + min(xs), frame[1] - max(ys), frame[2]
    return [float(value * scale) for value in (left, top, max(xs) - min(xs), max(ys) - min(ys))]


def _letters(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).split())
