// The client for experiments in a browser: <script src="/gazestream.js"></script> defines `gazestream`.
// Reading the snapshot never waits, and every promise has a timeout. Messages are as on the wire.
(() => {
  "use strict";

  const FRESH_S = 0.25; // gaze older than this reads as null
  const TICK_MS = 500; // between clock exchanges, and between attempts to reconnect
  const SILENT_TICKS = 6; // a service that says nothing for this long counts as gone
  const DRIFT = 1e-4; // how fast two computers' clocks may part
  const MAX_EVENTS = 10_000;
  const EVENTS = ["fixation.start", "fixation.end", "saccade", "blink"];
  const TOPICS = ["gaze", "fixation", "saccade", "blink", "sr", "relevance", "trial", "status"];
  const RESTARTED = "the service was restarted, which ended any open trial; start a new one";
  const NO_STATUS = { state: "disconnected", screen: {}, alarms: [] };
  const home = document.currentScript.src;
  let pageModule = null; // what needs the DOM; `ready` fetches it, so that one script tag is enough
  const nowS = () => performance.now() / 1000;

  /** `code` is the service's, or one of `unreachable`, `timeout`, `restarted` and `closed`. */
  class ClientError extends Error {
    constructor(message, code = "bad_request") {
      super(message);
      [this.name, this.code] = ["ClientError", code];
    }
  }

  function dom() {
    if (!pageModule) throw new ClientError("await client.ready() before measuring or drawing on the page");
    return pageModule;
  }

  /** Browsers hide why a websocket failed, so name the likely causes. */
  function explain(url) {
    const [secure, blocked] = [url.protocol === "wss:", location.protocol === "file:" || window !== top];
    const causes = [
      `no connection to ${url.origin}. Is \`gazestream serve\` running there?`,
      location.protocol === "https:" && !secure && "An https page needs wss://; see serve --tls-cert.",
      secure && `Open https://${url.host} once to see if its certificate is trusted.`,
      blocked && "Files and frames are often blocked: host the page with serve --experiment DIR.",
      !blocked && url.host !== location.host && `This page needs serve --allow-origin ${location.origin}.`,
      url.searchParams.has("token") ? "Is the token right?" : "If it has a token, add ?token=T.",
    ];
    return causes.filter(Boolean).join(" ");
  }

  /** Keeps the socket open and the clock in step. A request is sent on each new socket until it is answered. */
  class Link {
    connected = false;
    session = null;
    offsetS = 0;
    #bounds = [-Infinity, Infinity, 0];
    #seq = null;
    #socket = null;
    #silentTicks = 0;
    #refusal = null;
    #pending = new Map();
    #numbers = 0;
    #timer = setInterval(() => this.#tick(), TICK_MS);

    constructor(url, timeoutS, deliver) {
      Object.assign(this, { url, timeoutS, deliver });
      this.#open();
    }

    /** `build` makes the message. A `lasting` request stays queued after its promise has timed out. */
    request(build, lasting = false) {
      if (!this.#timer) return Promise.reject(new ClientError("the client is closed", "closed"));
      const id = ++this.#numbers;
      let timer;
      return new Promise((resolve, reject) => {
        this.#pending.set(id, { build, resolve, reject });
        timer = setTimeout(() => {
          if (!lasting) this.#pending.delete(id);
          const silent = `no answer from ${this.url.origin} in ${this.timeoutS} s`;
          const code = this.session ? "timeout" : "unreachable";
          reject(this.#refusal ?? new ClientError(this.connected ? silent : explain(this.url), code));
        }, this.timeoutS * 1000);
        if (this.connected) this.#send({ ...build(), id });
      }).finally(() => clearTimeout(timer));
    }

    close() {
      clearInterval(this.#timer);
      this.#timer = null;
      this.#drop();
      this.#rejectAll(new ClientError("the client is closed", "closed"));
    }

    #open() {
      try {
        this.#socket = new WebSocket(this.url);
      } catch {
        return; // blocked by the browser; requests time out with an explanation
      }
      this.#silentTicks = -SILENT_TICKS; // after many failures, Chromium holds an attempt back for up to 5 s
      this.#socket.onopen = () => {
        this.#askClock();
        this.#send({ type: "get", id: "status", topic: "status" });
        const resume = { since: this.#seq, session: this.session };
        this.#send({ type: "subscribe", id: "subscribe", topics: TOPICS, ...resume });
      };
      this.#socket.onmessage = ({ data }) => this.#take(JSON.parse(data));
      this.#socket.onclose = () => this.#drop();
    }

    #drop() {
      if (this.#socket) Object.assign(this.#socket, { onopen: null, onmessage: null, onclose: null }).close();
      this.#socket = null;
      if (!this.connected) return;
      this.connected = false;
      this.deliver({ type: "disconnected" });
    }

    /** Silence is counted in ticks, since a page that was itself frozen has heard nothing either. */
    #tick() {
      if (!this.#socket) this.#open();
      else if (++this.#silentTicks > SILENT_TICKS) this.#drop();
      else if (this.connected) this.#askClock();
    }

    #send(message) {
      this.#socket.send(JSON.stringify(message));
    }

    #askClock() {
      this.#send({ type: "clock", id: `clock ${nowS()}` }); // the id brings the time of asking back
    }

    #take(message) {
      this.#silentTicks = 0;
      const { type, id, result } = message;
      if (type !== "reply" && type !== "error") {
        this.#seq = Math.max(this.#seq ?? 0, message.seq ?? 0);
        return this.deliver(message);
      }
      const error = type === "error" && new ClientError(message.message, message.code);
      const request = this.#pending.get(id);
      this.#pending.delete(id);
      if (request) return error ? request.reject(error) : request.resolve(result);
      if (error && !this.connected) this.#refusal = error;
      if (error) return;
      if (id === "subscribe") this.#begin(result);
      else if (id === "status" && result.state) this.deliver({ ...result, type: "status" });
      else if (String(id).startsWith("clock ")) this.#synchronise(Number(id.slice(6)), result.t_s);
    }

    #begin({ session, seq }) {
      const resumed = session === this.session;
      if (this.session && !resumed) this.#rejectAll(new ClientError(RESTARTED, "restarted"));
      if (!resumed) [this.session, this.#seq] = [session, seq];
      [this.connected, this.#refusal] = [true, null];
      this.#askClock(); // the first exchange is slow, and so imprecise
      for (const [id, { build }] of this.#pending) this.#send({ ...build(), id });
      this.deliver({ type: "connected", resumed });
    }

    /** Each exchange bounds the offset. Keep the tightest bounds; start afresh if the clock jumped. */
    #synchronise(askedS, t_s) {
      const [now, [oldLow, oldHigh, then]] = [nowS(), this.#bounds];
      const slack = DRIFT * (now - then) + 1e-4; // browsers round their timers
      let [low, high] = [Math.max(oldLow - slack, t_s - now), Math.min(oldHigh + slack, t_s - askedS)];
      if (low > high) [low, high] = [t_s - now, t_s - askedS];
      [this.#bounds, this.offsetS] = [[low, high, now], (low + high) / 2];
    }

    #rejectAll(error) {
      for (const { reject } of this.#pending.values()) reject(error);
      this.#pending.clear();
    }
  }

  /** Starts to connect at once, and from then on reconnects and resumes by itself. */
  class Client {
    #link;
    #handlers = new EventTarget();
    #sample = { takenS: -Infinity, point: null };
    #latest = { fixation: null, sr: null, relevance: null, status: NO_STATUS };
    #events = [];
    #trial = null;

    /** The service is by default the one that served this script, with the page's ?stream= and ?token=. */
    constructor(url = home, { stream, token, timeoutS = 5 } = {}) {
      const given = new URL(url.includes("://") ? url : `ws://${url}`);
      const address = new URL(`${/^(wss|https):/.test(given.protocol) ? "wss" : "ws"}://${given.host}/ws`);
      const page = new URLSearchParams(given.host === new URL(home).host ? location.search : "");
      for (const [key, option] of Object.entries({ stream, token })) {
        const value = option ?? given.searchParams.get(key) ?? page.get(key);
        if (value) address.searchParams.set(key, value);
      }
      this.#link = new Link(address, timeoutS, (message) => this.#take(message));
    }

    /** Resolves to the client once the service answers, or rejects with what to mend. */
    async ready() {
      await this.#link.request(() => ({ type: "clock" }));
      pageModule ??= await import(new URL("/static/client/page.js", home));
      return this;
    }

    /** Disconnect. A trial belongs to the service, so an open one stays open. */
    close() {
      this.#leave(this.#trial);
      this.#link.close();
    }

    /** The newest [x_px, y_px], or null if the eye is lost or the sample is not fresh. */
    get gaze() {
      return this.age < FRESH_S ? this.#sample.point : null;
    }
    /** Seconds since the tracker took the newest sample; infinite before the first. */
    get age() {
      return nowS() - this.#sample.takenS;
    }
    /** The `fixation.start` of the fixation in progress, or null. */
    get fixation() {
      return this.age < FRESH_S ? this.#latest.fixation : null;
    }
    get sr() {
      return this.#ofOpenTrial(this.#latest.sr);
    }
    get relevance() {
      return this.#ofOpenTrial(this.#latest.relevance);
    }

    /** The latest `status`. Its `state` is `live`, `stale`, `lost` or `disconnected`. */
    get status() {
      const { status } = this.#latest;
      return this.#link.connected ? status : { ...NO_STATUS, screen: status.screen };
    }

    /** Every fixation, saccade and blink message since the last call. A `gap` marks any that were lost. */
    events() {
      return this.#events.splice(0);
    }

    /** Call `handler` with each message of a type, or on `connected` or `disconnected`. Returns how to stop. */
    on(type, handler) {
      const listener = ({ detail }) => handler(detail);
      this.#handlers.addEventListener(type, listener);
      return () => this.#handlers.removeEventListener(type, listener);
    }

    /** The service's time now, or at a reading of performance.now(), such as a frame's or an event's. */
    clock(momentMs = performance.now()) {
      return momentMs / 1000 + this.#link.offsetS;
    }

    /** Open a trial. `layout` is a layout, or an element, which is then measured and followed as it moves. */
    async startTrial(name, layout, { participant, item, ...fields } = {}) {
      const trial = { name: String(name), result: null };
      const open = { trial, session: this.#link.session };
      if (layout instanceof Element) {
        const followed = dom().follow(this, layout, {
          onChange: (moved, momentMs) => this.updateLayout(moved, { tS: this.clock(momentMs) }),
          onError: (error) => (open.fault ??= error),
          onLeave: () => this.#abandon(open),
        });
        [layout, fields.screen, open.stop] = [followed.layout, followed.screen, followed.stop];
      }
      const names = { trial: trial.name, participant: participant?.toString(), item: item?.toString() };
      const before = this.#trial;
      this.#trial = open;
      try {
        open.startS = (await this.#command("trial.start", { ...fields, ...names, layout })).t_s;
      } catch (error) {
        if (error.code === "timeout") this.#abandon(open);
        this.#leave(open);
        this.#trial ??= before;
        throw error;
      }
      before?.stop?.();
      open.session = this.#link.session;
      return trial;
    }

    /** Replace the layout without waiting. A refusal is thrown by `endTrial`, once the trial has ended. */
    updateLayout(layout, { tS } = {}) {
      const open = this.#trial;
      if (!open) throw new ClientError("no trial is open; call startTrial first", "no_trial");
      this.#command("layout.update", { tS, layout }, true).catch((error) => (open.fault ??= error));
    }

    /** End the trial and resolve to its result. Fields are `tS`, `reason`, `correct`, `discard` and `labels`. */
    async endTrial(fields = {}) {
      const open = this.#trial;
      if (!open) return this.#command("trial.end", fields);
      let tS = fields.tS ?? this.clock();
      if (tS < open.startS && tS > open.startS - FRESH_S) tS = open.startS; // the offset was refined meanwhile
      this.#leave(open);
      if (open.session && open.session !== this.#link.session) throw new ClientError(RESTARTED, "restarted");
      try {
        open.trial.result = await this.#command("trial.end", { ...fields, tS, trial: open.trial.name }, true);
      } catch (error) {
        if (error.code === "timeout") this.#abandon(open);
        else if (!["restarted", "no_trial", "closed"].includes(error.code)) this.#trial ??= open;
        throw error;
      }
      if (open.fault && !fields.discard) throw open.fault;
      return open.trial.result;
    }

    /** Run `body(trial)` within a trial, and resolve to the result. An exception discards the trial. */
    async trial(name, layout, fields, body) {
      if (!body) [fields, body] = [{}, fields];
      const trial = await this.startTrial(name, layout, fields);
      const isOpen = () => this.#trial?.trial === trial;
      try {
        await body(trial);
        return isOpen() ? await this.endTrial() : trial.result;
      } finally {
        if (isOpen()) this.#abandon(this.#trial);
      }
    }

    /** The layout of the `data-sentence` and `data-aoi` elements in `element`, in the tracker's pixels. */
    measure(element) {
      return dom().measure(this, element);
    }
    /** A position in the tracker's pixels as [clientX, clientY]. */
    toClient(point) {
      return dom().toClient(this, point);
    }
    /** Draw the measured boxes and live gaze over the page. Returns a function that removes them. */
    overlay(element) {
      return dom().overlay(this, element);
    }

    /** Show each point and measure the gaze error there. Later trials report the mean. */
    async validate({ points, show } = {}) {
      const results = [];
      for await (const [x_px, y_px] of dom().targets(this, points, show)) {
        results.push(await this.#command("validation.point", { x_px, y_px, first: !results.length }));
      }
      return results;
    }

    /** Stamped here, so that the time holds however late the command arrives. */
    #command(type, { tS, ...fields }, lasting) {
      const momentMs = performance.now();
      return this.#link.request(() => ({ t_s: (tS ??= this.clock(momentMs)), ...fields, type }), lasting);
    }

    #leave(open) {
      open?.stop?.();
      if (this.#trial === open) this.#trial = null;
    }

    /** Discard a trial as soon as the service can be told, so that it cannot block the next. */
    #abandon(open) {
      this.#leave(open);
      const discard = { type: "trial.end", trial: open.trial.name, discard: true };
      this.#link.request(() => discard, true).catch(() => {}); // it may have ended, or never begun
    }

    #ofOpenTrial(message) {
      const name = this.#trial?.trial.name ?? message?.trial;
      return this.#link.connected && message?.trial === name ? message : null;
    }

    #take(message) {
      const [{ type }, latest] = [message, this.#latest];
      if (type === "gaze") {
        const point = message.x_px.at(-1) === null ? null : [message.x_px.at(-1), message.y_px.at(-1)];
        this.#sample = { takenS: Math.min(nowS(), message.t_s.at(-1) - this.#link.offsetS), point };
      } else if (type in latest) latest[type] = message;
      else if (type.startsWith("trial.") || message.resumed === false) latest.sr = latest.relevance = null;
      else if (EVENTS.includes(type) || message.lost) {
        if (type === "fixation.start") latest.fixation = message;
        else if (type === "fixation.end" || message.lost) latest.fixation = null;
        if (this.#events.push(message) > MAX_EVENTS) this.#events.splice(0, 2, { type: "gap", lost: null });
      }
      this.#handlers.dispatchEvent(new CustomEvent(type, { detail: message }));
    }
  }

  /** AOIs that tile `rect` (left, top, width, height), row by row, named "1", "2" and so on by default. */
  function grid([left, top, width, height], rows, columns, names) {
    names ??= Array.from({ length: rows * columns }, (_, index) => String(index + 1));
    if (!(Math.min(rows, columns) >= 1) || names.length !== rows * columns) {
      throw new ClientError(`a grid of ${rows} by ${columns} cannot take ${names.length} names`);
    }
    const [w, h] = [width / columns, height / rows];
    return names.map((name, n) => ({
      name,
      rect: [left + (n % columns) * w, top + Math.floor(n / columns) * h, w, h],
    }));
  }

  window.gazestream = { Client, ClientError, grid };
})();
