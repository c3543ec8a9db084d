// The study's page: who and what to exclude, by limits that the reader sets.

import { angle, counted, el, panel, percent, setText, showFigures } from "./dom.js";
import { embedded, unpack } from "./packed.js";

const trials = await unpack(embedded.trials);
const hasOnlyPixels = (trial) => trial.accuracy_deg == null && trial.accuracy_px != null;

function limit(label, value, unit, step = 1) {
  const input = Object.assign(el("input"), { type: "number", min: 0, step, value, oninput: draw });
  return {
    element: el("label", "", label, input, unit),
    isPassedBy: (figure) => figure > input.valueAsNumber,
  };
}

const limits = {
  loss: limit("Loss over", 25, "%"),
  degrees: limit("Accuracy worse than", 1, "°", 0.1),
  pixels: limit("or, without degrees,", 40, "px"),
  offLayout: limit("Fixations off the layout over", 30, "%"),
  share: limit("A participant or item with over", 33, "% of its trials out"),
};
limits.pixels.element.hidden = !trials.some(hasOnlyPixels);

/** Why a trial should go: what has left it out already, and the limits that it passes. */
function causesOf(trial) {
  const { excluded, note, loss, accuracy_deg, accuracy_px, off_layout } = trial;
  const inaccurate = hasOnlyPixels(trial)
    ? limits.pixels.isPassedBy(accuracy_px)
    : limits.degrees.isPassedBy(accuracy_deg);
  return [
    excluded && `left out: ${excluded}${note ? ` (${note})` : ""}`,
    limits.loss.isPassedBy(100 * loss) && `loss ${percent(loss)}`,
    inaccurate && `accuracy ${angle(accuracy_deg, accuracy_px)}`,
    limits.offLayout.isPassedBy(100 * off_layout) && `${percent(off_layout)} off the layout`,
  ].filter(Boolean);
}

function median(rows, field) {
  const values = rows.flatMap((row) => row[field] ?? []).sort((a, b) => a - b);
  const middle = (values.length - 1) / 2;
  return values.length ? (values[Math.floor(middle)] + values[Math.ceil(middle)]) / 2 : null;
}

/** The trials of each participant or item, the worst first. Practice counts neither for nor against. */
function groups(field, among) {
  const named = among.filter((trial) => trial[field] != null && trial.excluded !== "practice");
  return [...Map.groupBy(named, (trial) => trial[field])]
    .map(([name, rows]) => {
      const out = rows.filter(({ causes }) => causes.length).length;
      return { name, rows, out, exclude: limits.share.isPassedBy((100 * out) / rows.length) };
    })
    .sort((a, b) => b.out / b.rows.length - a.out / a.rows.length);
}

function linkTo(trial, className, text) {
  const link = el("a", className, text);
  if (trial.report) link.href = trial.report;
  link.title = link.ariaLabel = [trial.participant, `trial ${trial.trial}`, ...trial.causes].join(" · ");
  return link;
}

function table(headings, rows) {
  const line = (tag, cells) => el("tr", "", ...cells.map((cell) => el(tag, "", cell)));
  return el(
    "table",
    "",
    el("thead", "", line("th", headings)),
    el("tbody", "", ...rows.map((row) => line("td", row))),
  );
}

function groupTable(heading, found) {
  const tile = (trial) => linkTo(trial, trial.causes.length ? "out" : "", trial.causes.length ? "×" : "");
  const row = ({ name, rows, out, exclude }) => [
    String(name),
    el("span", exclude ? "verdict exclude" : "verdict", exclude ? "Exclude" : "Keep"),
    `${out} of ${rows.length}`,
    percent(median(rows, "loss"), 1),
    angle(median(rows, "accuracy_deg"), median(rows, "accuracy_px")),
    percent(median(rows, "off_layout")),
    el("div", "tiles", ...rows.map(tile)),
  ];
  return table(
    [heading, "Advice", "Trials out", "Loss", "Accuracy", "Off layout", "Each trial"],
    found.map(row),
  );
}

/** As a shell takes it. Double quotes work everywhere, but leave some signs their meaning. */
function quoted(text) {
  return /["$`\\!%]/.test(text) ? `'${text.replaceAll("'", "'\\''")}'` : `"${text}"`;
}

const body = () => el("div", "rows");
const [people, items, flagged, options] = [body(), body(), body(), el("code")];
const itemPanel = panel("items", "Items", [el("span", "readout", "Among the participants to keep")], items);
const optionPanel = panel(
  "options",
  "To leave these out, add to gazestream analyze",
  [],
  el("p", "", options),
);
const fields = Object.values(limits).map(({ element }) => element);
document
  .querySelector("main")
  .append(
    panel(
      "limits",
      "Limits",
      [],
      el("p", "", "These are starting points. Set those of your analysis plan."),
      el("p", "", ...fields),
    ),
    panel("participants", "Participants", [el("span", "readout", "Medians over trials")], people),
    itemPanel,
    panel("flagged", "Trials out", [], flagged),
    optionPanel,
  );

function draw() {
  for (const trial of trials) trial.causes = causesOf(trial);
  const byParticipant = groups("participant", trials);
  const gone = new Set(byParticipant.filter(({ exclude }) => exclude).map(({ name }) => name));
  // An item is not to blame for a participant who was tracked badly, nor for a single trial.
  const kept = trials.filter(({ participant }) => !gone.has(participant));
  const byItem = groups("item", kept).filter(({ rows }) => rows.length > 1);
  for (const item of byItem) item.exclude &&= item.out > 1;
  people.replaceChildren(groupTable("Participant", byParticipant));
  items.replaceChildren(groupTable("Item", byItem));
  itemPanel.hidden = !byItem.length;

  const out = trials.filter(({ causes, excluded }) => causes.length && excluded !== "practice");
  const row = (trial) => [
    trial.participant,
    linkTo(trial, "", trial.trial),
    trial.item,
    trial.causes.join(", "),
  ];
  flagged.replaceChildren(
    out.length ? table(["Participant", "Trial", "Item", "Why"], out.map(row)) : "None.",
  );

  const ofBadItems = byItem.filter(({ exclude }) => exclude).flatMap(({ rows }) => rows);
  const single = [...out, ...ofBadItems].filter(
    ({ participant, excluded }) => !excluded && !gone.has(participant),
  );
  const names = [
    ...[...gone].map((name) => `${name}/*`),
    ...single.map((t) => `${t.participant}/${t.trial}`),
  ];
  setText(options, [...new Set(names)].map((name) => `--exclude ${quoted(name)}`).join(" "));
  optionPanel.hidden = !names.length;

  showFigures(document.querySelector(".masthead .figures"), [
    ["Participants", String(byParticipant.length)],
    ["Trials", String(trials.length)],
    ["Past a limit or left out", counted(out.length, "trial")],
    ["To exclude", counted(gone.size, "participant")],
  ]);
}
draw();
