"""One tracker's session, subscribers and health. They outlive the stream's and the clients' connections."""

import logging
import math
import threading
from collections import deque
from concurrent.futures import Future

from msgspec.structs import replace
from pylsl import local_clock

from gazestream.core.errors import GazestreamError
from gazestream.core.events import Event, Sr, TrialResult, TrialStarted, to_json
from gazestream.core.inputs import Break, Command, End, Entry, Note, Resume, Source, TrialStart
from gazestream.core.samples import Samples, Screen, to_s, to_us
from gazestream.core.settings import Settings
from gazestream.pipeline.configuration import resolve
from gazestream.pipeline.history import NEVER
from gazestream.pipeline.pipeline import Pipeline
from gazestream.recordings.xdf_writer import Recorder
from gazestream_service.delivery.broadcast import Broadcast
from gazestream_service.delivery.sr_text import SrText
from gazestream_service.options import StationOptions
from gazestream_service.protocol import Alarm, EndTrial, State, Status
from gazestream_service.stations import watchdog
from gazestream_service.stations.journal import SUFFIXES, Journal
from gazestream_service.stations.markers import Markers
from gazestream_service.stations.session import Session
from gazestream_service.stations.sources import Chunk, LiveSource, ReplaySource

log = logging.getLogger("gazestream")

_STATUS_S = 1.0
_MAX_RESULTS = 1000
_MAX_RESULT_BYTES = 32 * 2**20


class Station:
    """Every method is called with `lock` held. `name` is None until the first stream is found."""

    def __init__(self, name: str | None, options: StationOptions, journal: Journal) -> None:
        self.name = name
        self.options = options
        self.lock = threading.RLock()
        self.broadcast = Broadcast()
        self.source: LiveSource | None = None
        self.session: Session | None = None
        self.problems: dict[str, Alarm] = {}
        self.results: deque[tuple[str, bytes]] = deque()
        self.client_trial: TrialStart | None = None
        """The latest trial that a client started. Once there is one, a replay's own trials are ignored."""
        self.last_end: tuple[str, EndTrial, Future[bytes]] | None = None
        """The latest trial that a client ended, the request and the result, in case it is asked again."""
        self.real = False
        """Whether the latest stream was a tracker's, which is expected back, rather than a replay."""
        self.closing: list[threading.Thread] = []
        self._journal = journal
        self._simulated = False
        self._markers: Markers | None = None
        self._watchdog = watchdog.Watchdog()
        self._sr_text = SrText()
        self._arrived_s = -math.inf
        self._result_bytes = 0
        self._told: tuple[State, list[Alarm]] = "lost", []
        self._told_s = -math.inf

    @property
    def open_trial(self) -> TrialStart | None:
        return self.session.pipeline.agenda.trial if self.session else None

    @property
    def screen(self) -> Screen:
        return self.session.pipeline.screen if self.session else self.options.screen

    def now_us(self, now_s: float) -> int:
        if self.source:
            return self.source.now_us(now_s)
        newest_us = self.session.pipeline.history.newest_us if self.session else NEVER
        return max(to_us(now_s), newest_us) if self.real or newest_us == NEVER else newest_us

    def age_s(self, now_s: float) -> float | None:
        """Since the newest sample was taken or, for a replay, since it came."""
        arrived_s = self.source.arrived_s if self.source else -math.inf
        if (arrived_s := max(arrived_s, self._arrived_s)) == -math.inf:
            return None
        return max(now_s - arrived_s, 0.0) + (self._latency_s() or 0.0)

    def state(self, now_s: float) -> State:
        if self.source is None:
            return "lost"
        return "live" if now_s - self.source.arrived_s < watchdog.STALE_S else "stale"

    # Sessions

    def ensure_session(self, recorded: Settings | None = None) -> Session:
        if self.session is None:
            settings = resolve(recorded, self.options.choices)
            pipeline = Pipeline(settings)
            pipeline.on_gaze = self.broadcast.gaze
            folder = self.options.record
            recorder = Recorder(folder, lambda: self.name, settings, self.lock) if folder else None
            self.session = Session(pipeline, recorder, self._publish)
            self.session.note(Source(self.options.screen))
            self._watchdog.reset()
        return self.session

    def end_session(self) -> None:
        if session := self.session:
            session.note(End())
            self.session = self.client_trial = None
            if session.recorder:
                self.closing = [thread for thread in self.closing if thread.is_alive()]
                self.closing.append(session.recorder.close())

    def command(self, command: Command, until_s: float = math.inf) -> Future[bytes]:
        """Carry out a client's command."""
        session = self.ensure_session()
        answer = session.note(command, until_s)
        if isinstance(command, TrialStart):
            self.client_trial = command
            if (participant := command.participant) is not None and participant not in session.participants:
                session.participants.add(participant)
                if past := self._journal.past(participant, self._simulated):
                    log.info(
                        "%s: participant %r carries on from %d earlier trials", self, participant, len(past)
                    )
                    session.note(Resume(participant, past))
        return answer

    # The stream

    def connect(self, source: LiveSource) -> None:
        """A tracker carries the session on. A replay has one of its own, unless a client's trial is open."""
        replay = source if isinstance(source, ReplaySource) else None
        simulated = bool(replay) or "simulated" in source.description.facts
        new_clock = bool(replay) or not self.real
        if (replay or simulated != self._simulated) and not self.open_trial:
            self.end_session()
        session = self.ensure_session(replay.settings if replay else None)
        if new_clock and (replay or session.pipeline.history.count):
            session.note(Break(new_clock=True))
        session.note(Source(source.channels.screen))
        if session.recorder:
            session.recorder.connect(source.description, len(source.channels.eyes))
        if self.options.markers and not self._markers:
            self._markers = Markers(source.description.name)
        self.source, self.real, self._simulated = source, not replay, simulated
        self.problems.pop("stream", None)

    def disconnect(self) -> None:
        if self.source and self.session:
            self._arrived_s = max(self._arrived_s, self.source.arrived_s)
            if self.real or (self.client_trial and self.open_trial):
                self.session.note(Break())
            else:
                self.end_session()
        self.source = None

    def take(self, chunk: Chunk | None, entries: list[Entry]) -> None:
        session = self.session
        assert session
        try:
            for entry in entries:
                if isinstance(entry, Samples):
                    session.samples(entry)
                else:
                    self._scripted(session, entry)
        finally:
            if chunk and session.recorder:
                session.recorder.raw(*chunk)

    def _scripted(self, session: Session, note: Note) -> None:
        if isinstance(note, End) or (self.client_trial and isinstance(note, Command)):
            return
        if isinstance(note, Source):
            note = replace(note, screen=note.screen.overridden_by(self.options.screen))
        try:
            session.note(note)
        except GazestreamError as error:
            log.warning("%s: a command of the replay was refused: %s", self, error)

    # Telling

    def _publish(self, event: Event) -> bytes:
        body = self._sr_text.encode(event) if isinstance(event, Sr) else to_json(event)
        self._push(str(event.__struct_config__.tag), body)
        if self._markers:
            now_s = local_clock()
            self._markers.push(event, 0.0 if self.real else now_s - to_s(self.now_us(now_s)))
        if isinstance(event, TrialStarted):
            log.info("%s: trial %r started", self, event.trial)
        elif isinstance(event, TrialResult):
            self._keep(event, body)
        return body

    def _push(self, kind: str, body: bytes, urgent: bool = False) -> None:
        sent = self.broadcast.publish(kind, body, urgent)
        if self.session and self.session.recorder:
            self.session.recorder.event(local_clock(), sent)

    def _keep(self, result: TrialResult, body: bytes) -> None:
        quality = result.quality
        remark = f"; left out of means ({result.excluded})" if result.excluded else ""
        lost = f", {quality.loss:.0%} lost" if quality.loss is not None else ""
        log.info("%s: trial %r ended: %d fixations%s%s", self, result.trial, quality.fixations, lost, remark)
        self.results.append((result.trial, body))
        self._result_bytes += len(body)
        while len(self.results) > _MAX_RESULTS or (
            self._result_bytes > _MAX_RESULT_BYTES and len(self.results) > 1
        ):
            self._result_bytes -= len(self.results.popleft()[1])
        if self.client_trial and self.client_trial.participant == result.participant:
            self._journal.add(body, self._simulated)
            if self.session and self.session.recorder:
                self.session.recorder.beside(SUFFIXES[self._simulated], body)

    def tick(self, now_s: float) -> None:
        """Called about ten times a second."""
        if self.session:
            self.session.expire(now_s)
            self._watchdog.observe(self.session.pipeline, self.state(now_s), now_s)
        news = self.state(now_s), self._alarms(now_s)
        if news != self._told or now_s - self._told_s >= _STATUS_S:
            raised = [alarm for alarm in news[1] if alarm not in self._told[1]]
            for alarm in raised:
                log.warning("%s: %s", self, alarm.message)
            urgent = any(alarm.code in ("recording", "fault") for alarm in raised)
            self._told, self._told_s = news, now_s
            self._push("status", to_json(self.status(now_s)), urgent)

    def status(self, now_s: float) -> Status:
        session, state, trial = self.session, self.state(now_s), self.open_trial
        rate_hz, loss = self._watchdog.rate_and_loss() if state == "live" else (None, None)
        precision_px = watchdog.precision_px(session.pipeline) if session and state == "live" else None
        path = session.recorder.path if session and session.recorder else None
        return Status(
            stream=self.name,
            state=state,
            rate_hz=rate_hz,
            loss=loss,
            age_s=self.age_s(now_s),
            latency_s=self._latency_s(),
            precision_px=precision_px,
            precision_deg=self.screen.degrees(precision_px),
            samples=int(session.pipeline.history.totals().samples) if session else 0,
            trial=trial.trial if trial else None,
            screen=self.screen,
            recording=path.name if path else None,
            alarms=self._alarms(now_s),
        )

    def _latency_s(self) -> float | None:
        return self.source.latency_s if self.source else None

    def _alarms(self, now_s: float) -> list[Alarm]:
        alarms = list(self.problems.values())
        if self.source and (warning := self.source.clock.warning(now_s)):
            alarms.append(Alarm("clock", warning))
        if self.session:
            alarms += self._watchdog.trial_alarms(self.session.pipeline, self.state(now_s), now_s)
            if self.session.recorder and self.session.recorder.problem:
                alarms.append(Alarm("recording", f"Not recording: {self.session.recorder.problem}."))
        return alarms

    def __str__(self) -> str:
        return repr(self.name)[1:-1] if self.name else "(no stream yet)"
