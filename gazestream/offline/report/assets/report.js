// The report's page. Trials are unpacked when chosen, so a thousand open as fast as one.

import { amount, counted, el, percent, setText, showFigures } from "./dom.js";
import { TrialList } from "./trial-list.js";
import { TrialView } from "./trial-view.js";

const report = JSON.parse(document.getElementById("report").textContent);

/** One of the report's parts: JSON, deflated, in base 64. */
async function unpack(index) {
  if (index == null) return null;
  const bytes = Uint8Array.from(atob(report.parts[index]), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

async function load(entry) {
  const [{ result, fixations, layouts }, mean] = await Promise.all([
    unpack(entry.details),
    unpack(entry.mean),
  ]);
  const unpacked = await Promise.all(layouts.map(([, part]) => unpack(part)));
  for (const fixation of fixations) {
    fixation.layout =
      unpacked[
        Math.max(
          0,
          layouts.findLastIndex(([t_s]) => t_s <= fixation.start_s),
        )
      ];
  }
  return { ...result, name: result.trial, result, fixations, layout: unpacked[0], mean };
}

const slider = Object.assign(el("input"), { type: "range", ariaLabel: "Fixations shown", disabled: true });
const position = el("span", "readout position");
const view = new TrialView([slider, position]);
const list = new TrialList(choose);
let [chosen, shown] = [null, null];

async function choose(entry) {
  chosen = entry;
  list.mark(entry);
  const trial = await load(entry);
  if (entry !== chosen) return;
  shown = trial;
  const count = trial.fixations.length;
  Object.assign(slider, { max: count, value: count, disabled: !count });
  showUpToSlider();
}

function showUpToSlider() {
  const fixations = shown.fixations.slice(0, slider.valueAsNumber);
  const latest = fixations.at(-1);
  setText(position, amount(latest ? latest.end_s - shown.start_s : 0, 1, " s"));
  view.show({ ...shown, fixations, layout: latest?.layout ?? shown.layout }, shown.mean, report.screen);
}

slider.addEventListener("input", showUpToSlider);
document.querySelector("main").append(list.element, ...view.elements);
const { samples, lost_samples, rate_hz } = report.summary;
showFigures(document.querySelector(".masthead .figures"), [
  ["Trials", String(report.trials.length)],
  ["Left out", String(report.trials.filter(({ result }) => result.excluded).length)],
  ["Rate", amount(rate_hz, 0, " Hz")],
  ["Lost samples", percent(samples ? lost_samples / samples : null, 1)],
  ["Detector", report.detector],
]);
list.show(report.trials);
if (report.trials.length) choose(report.trials[0]);
else {
  const note = `${counted(report.fixations, "fixation")} but no trials. Give --layout to analyse it as one trial.`;
  view.show({}, null, report.screen, note);
}
