// The operator's dashboard. It only listens: nothing here starts or ends a trial.

import { amount, angle, button, el, oncePerFrame, percent, setText, showFigures } from "/views/dom.js";
import { TrialList } from "/views/trial-list.js";
import { TrialView } from "/views/trial-view.js";
import { History, TYPES } from "./history.js";

const STATES = { live: "Live", stale: "Stale", lost: "No data", disconnected: "Disconnected" };
const HEADLINES = {
  no_gaze: "No gaze",
  recording: "Not recording",
  fault: "Fault",
  disconnected: "No service",
  stream: "Stream",
  clock: "Clock",
  off_layout: "Off the layout",
};
const URGENT = ["no_gaze", "recording", "fault", "disconnected"];
const POLL_MS = 2000;

const query = new URLSearchParams(location.search);
const [picker, state, health, alarms] = ["station", "state", "health", "alarms"].map((id) =>
  document.getElementById(id),
);
const client = new gazestream.Client();
const history = new History();
let chosen = null; // a past trial, or null to follow the station
let listed = null;
let heldBack = null;
let failure = null; // why there is no connection

const redraw = oncePerFrame(draw);
const choose = (trial) => {
  chosen = trial;
  redraw();
};
const back = button("Back to live", () => choose(null));
back.className = "back";
const view = new TrialView([back]);
const list = new TrialList(choose);
document.querySelector("main").append(list.element, ...view.elements);

function draw() {
  const trial = chosen ?? history.open ?? history.past[0] ?? {};
  if (listed !== history.past) list.show((listed = history.past));
  list.mark(trial);
  back.hidden = !chosen;
  view.show(trial, history.meanFor(trial), client.status.screen, sceneNote(trial));
  showGaze();
}

function sceneNote({ name, layout }) {
  if (layout) return layout.aois?.length || layout.sentences?.length ? "" : "This trial has no layout.";
  if (name) return "The service no longer has this trial's fixations. See: gazestream analyze --report";
  if (client.status.state === "disconnected") return "";
  return client.status.samples
    ? "Waiting for a trial."
    : "Waiting for a gaze stream. Start a driver, or: gazestream simulate raven";
}

function showGaze() {
  view.scene.showGaze(chosen ? null : client.gaze);
}

/** Not left to an animation frame, which a tab in the background never gets: its title must still alarm. */
function showStatus() {
  const { status } = client;
  state.dataset.state = status.state;
  setText(state, status.samples === 0 ? "No stream yet" : STATES[status.state]);
  const connected = status.state !== "disconnected";
  showFigures(health, [
    ["Rate", amount(status.rate_hz, 0, " Hz")],
    ["Loss", percent(status.loss, 1)],
    ["Precision", angle(status.precision_deg, status.precision_px)],
    ["Latency", amount(status.latency_s == null ? null : 1000 * status.latency_s, 1, " ms")],
    ["Recording", status.recording ?? (connected && status.samples ? "Off" : "–")],
  ]);
  showAlarms(connected || !failure ? status.alarms : [{ code: "disconnected", message: failure }]);
  document.body.classList.toggle("disconnected", !connected);
  showGaze();
  if (!history.open) redraw();
}

function showAlarms(raised) {
  const headline = ({ code }) => HEADLINES[code] ?? code;
  const isUrgent = ({ code }) => URGENT.includes(code);
  const banners = raised.map((alarm) =>
    el("p", isUrgent(alarm) ? "urgent" : "", el("b", "", headline(alarm)), alarm.message),
  );
  if (alarms.textContent !== banners.map((banner) => banner.textContent).join(""))
    alarms.replaceChildren(...banners);
  const urgent = raised.find(isUrgent);
  document.body.classList.toggle("alarmed", Boolean(urgent));
  document.title = [urgent && `⚠ ${headline(urgent)}`, client.status.stream, "gazestream"]
    .filter(Boolean)
    .join(" · ");
}

/** The answer to a GET or, with a `body`, a POST. Null if it fails: the socket tells the operator of that. */
async function fetchJson(path, body) {
  try {
    const response = await fetch(`${path}?${query}`, body && { method: "POST", body: JSON.stringify(body) });
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}

/** Take in what happened before the page was listening. What is pushed meanwhile is held back until then. */
async function catchUp() {
  if (heldBack) return;
  heldBack = [];
  const topics = ["trial", "fixation", "sr", "relevance"];
  const { messages = [], seq = 0 } = (await fetchJson("/api/subscribe", { topics, since: 0 }))?.result ?? {};
  const results = (await fetchJson("/api/trials"))?.result ?? [];
  const pushed = heldBack.filter((message) => message.seq > seq);
  [heldBack, history.open] = [null, null];
  for (const message of messages) if (TYPES.includes(message.type)) history.take(message);
  history.addResults(results);
  pushed.forEach(take);
  redraw();
}

function take(message) {
  if (heldBack) heldBack.push(message);
  else history.take(message);
  redraw();
}

function goTo(stream) {
  query.set("stream", stream);
  location.replace(`?${query}`);
}

async function showStations() {
  const streams = (await fetchJson("/health"))?.streams;
  if (!streams) return;
  const current = query.get("stream") ?? client.status.stream ?? streams[0]?.name;
  if (streams.length > 1 && !query.has("stream")) return goTo(current);
  const stations = new Map([[current, "lost"], ...streams.map(({ name, state }) => [name, state])]);
  const label = (name, state) =>
    name === current || state === "live" ? name : `${name} (${STATES[state].toLowerCase()})`;
  const options = [...stations].map(
    ([name, state]) => new Option(label(name, state), name, false, name === current),
  );
  picker.hidden = !current;
  if (picker.textContent !== options.map(({ text }) => text).join("")) picker.replaceChildren(...options);
}

for (const type of TYPES) client.on(type, take);
client.on("gaze", showGaze);
client.on("status", showStatus);
client.on("gap", ({ lost }) => lost && catchUp());
client.on("connected", ({ resumed }) => {
  showStatus();
  if (!resumed) catchUp();
});
client.on("disconnected", () => {
  failure = "The service has stopped answering. The page reconnects by itself.";
  showStatus();
});
client.ready().catch((error) => {
  failure = error.message;
  showStatus();
});
picker.addEventListener("change", () => goTo(picker.value));
setInterval(showStations, POLL_MS);
showStations();
draw();
